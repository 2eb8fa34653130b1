"""Sorts the Slack SDK's errors into those that are worth another try and those that are final."""

import contextlib
from collections.abc import Iterator
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError

from jazz_workers import TryLater, Undeliverable

_TEMPORARY_CODES = {
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "team_added_to_org",
    "ratelimited",
    "rate_limited",
    "org_login_required",
    "migration_in_progress",
}
#: A letter that meets one of these is kept, because the operator can put the token right.
BAD_TOKEN_CODES = {
    "invalid_auth",
    "not_authed",
    "token_expired",
    "token_revoked",
    "account_inactive",
    "not_allowed_token_type",
}
#: What the usual final refusals mean for the person in the chat.
_IN_WORDS = {
    "missing_scope": "the Slack app lacks a permission, which `jazz-workers doctor` names for its owner",
    "not_in_channel": "I am not in that channel, so invite me there",
    "channel_not_found": "I cannot see that channel, so invite me there",
    "is_archived": "that channel is archived",
    "restricted_action": "this workspace's settings do not let me post there",
}


@contextlib.contextmanager
def translate_errors() -> Iterator[None]:
    """Raise `TryLater` or `Undeliverable` in place of an error from a call to Slack."""
    try:
        yield
    except SlackApiError as error:
        raise _error_for(error.response) from error
    except (SlackRequestError, aiohttp.ClientError, TimeoutError) as error:
        raise TryLater(f"Slack gave no usable reply ({type(error).__name__})") from error


def header_of(response: Any, name: str) -> str:
    """Return a header by its lower-case name, or an empty text if the response lacks it."""
    return str({key.lower(): value for key, value in response.headers.items()}.get(name, ""))


def _error_for(response: Any) -> TryLater | Undeliverable:
    """The response is the SDK's own, or aiohttp's if the SDK could not parse its body."""
    status = getattr(response, "status_code", None) or response.status
    if status == 429:
        seconds = header_of(response, "retry-after")
        return TryLater("Slack asks us to wait", int(seconds) if seconds.isdigit() else None)
    body = getattr(response, "data", None)
    code = body.get("error") if isinstance(body, dict) else None
    if status >= 500 or code is None or code in _TEMPORARY_CODES | BAD_TOKEN_CODES:
        reason = code or f"HTTP {status}"
        return TryLater(f"Slack: {reason}")
    return Undeliverable(_IN_WORDS.get(code) or f"Slack says: {code.replace('_', ' ')}")
