"""Reads and checks the Slack app's tokens, its signing secret and its scopes."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from slack_sdk.web.async_client import AsyncWebClient

from jazz_bridges.options import Options
from jazz_bridges.slack.errors import BAD_TOKEN_CODES, header_of, translate_errors
from jazz_workers import ConfigError, TryLater, Undeliverable

#: `bridges/slack-manifest.yaml` asks for the same ones.
SCOPES = (
    "app_mentions:read",
    "channels:history",
    "groups:history",
    "im:history",
    "mpim:history",
    "im:write",
    "chat:write",
    "files:read",
    "files:write",
    "users:read",
    "usergroups:read",
)


class _Secret(NamedTuple):
    prefix: str
    description: str


_SECRETS = {
    "SLACK_BOT_TOKEN": _Secret("xoxb-", "the app's Bot User OAuth Token, which begins with xoxb-"),
    "SLACK_APP_TOKEN": _Secret(
        "xapp-", "an app-level token with connections:write, which begins with xapp-; or use --port"
    ),
    "SLACK_SIGNING_SECRET": _Secret("", "the app's Signing Secret, without which anyone could post to that port"),
}


def read_secret(env: Mapping[str, str], name: str) -> str:
    value = env.get(name, "").strip()
    secret = _SECRETS[name]
    if not (value and value.startswith(secret.prefix) and value.isascii() and value.isprintable()):
        raise ConfigError(f"set {name} to {secret.description}")
    return value


def web_client(options: Options, env: Mapping[str, str]) -> AsyncWebClient:
    """Return a client that never retries. A retry after a lost reply would post twice without our knowing."""
    base_url = f"{options.api_base or 'https://slack.com/api'}/"
    client = AsyncWebClient(read_secret(env, "SLACK_BOT_TOKEN"), base_url, retry_handlers=[])
    client.proxy = unless_exempt(client.proxy, base_url)
    return client


def unless_exempt(proxy: str | None, url: str) -> str | None:
    """Return the proxy that the SDK took from the environment, or None for a host in `NO_PROXY`, which it ignores."""
    return None if proxy and proxy_bypass(urlsplit(url).netloc) else proxy


async def who_am_i(api: AsyncWebClient) -> Any:
    """Ask Slack which bot and team the token belongs to. Raises `ConfigError` if it refuses the token."""
    with _blame_refusal_on("SLACK_BOT_TOKEN"):
        return await api.auth_test()


def check_scopes(me: Any) -> None:
    """Raise `ConfigError` unless the reply of `who_am_i` shows every scope that the bridge needs."""
    granted = header_of(me, "x-oauth-scopes").replace(",", " ").split()
    missing = [scope for scope in SCOPES if scope not in granted]
    if missing:
        raise ConfigError(f"the app lacks the scopes {', '.join(missing)}: add them, and install it again")


async def socket_url(api: AsyncWebClient, app_token: str) -> str:
    """Ask Slack for the address of a new socket. Raises `ConfigError` if it refuses the token."""
    with _blame_refusal_on("SLACK_APP_TOKEN"):
        opened = await api.apps_connections_open(app_token=app_token)
    return str(opened["url"])


@contextlib.contextmanager
def _blame_refusal_on(name: str) -> Iterator[None]:
    try:
        with translate_errors():
            yield
    except (TryLater, Undeliverable) as error:
        if isinstance(error, Undeliverable) or any(code in str(error) for code in BAD_TOKEN_CODES):
            raise ConfigError(f"{name} is refused ({error}): set it to {_SECRETS[name].description}") from None
        raise
