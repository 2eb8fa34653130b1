"""The keywords for a tenant's budget and its tokens, and their checks."""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Any, TypedDict, TypeVar, get_args

from pydantic import BeforeValidator, Field, ValidationError

from jazz_workers.client.names import Id, check_keywords
from jazz_workers.client.scope import Scope
from jazz_workers.client.session import Session
from jazz_workers.config.field_types import Count, Dollars, KeepMs, Names, duration_as_text
from jazz_workers.config.sections import explain_error
from jazz_workers.core.api_models import Token
from jazz_workers.core.billing.money import to_nanousd
from jazz_workers.core.choices import Right
from jazz_workers.core.value import Value
from jazz_workers.errors import InputError
from jazz_workers.store.tenants.scripts import Limit
from jazz_workers.store.tenants.tokens import Tokens

V = TypeVar("V", bound=Value)
MAX_CONTEXT_CHARS = 16_000


class BudgetOptions(TypedDict, total=False):
    """The keywords of `set_budget`."""

    usd_per_day: float | None
    usd_per_month: float | None
    #: How many of its runs may be queued or running. The others wait.
    runs_at_once: int | None


class TokenOptions(TypedDict, total=False):
    """The keywords of `create_token`."""

    #: The token then sees only this principal's things.
    principal: Id | None
    can: str | Sequence[str]
    #: A duration, or `forever`.
    expires: str | float | timedelta
    #: The `context` of the runs that it starts.
    context: Any
    requests_per_minute: int | None


def _as_duration(given: object) -> object:
    return "forever" if str(given).strip().lower() == "never" else duration_as_text(given)


class _Budget(Value):
    usd_per_day: Dollars | None = None
    usd_per_month: Dollars | None = None
    runs_at_once: Count | None = None


class _Token(Value):
    principal: Any = None
    can: Names = ("run", "read")
    expires: Annotated[KeepMs, BeforeValidator(_as_duration)] = Field("90d", validate_default=True)
    context: Any = None
    requests_per_minute: Count | None = None


def check_budget(given: BudgetOptions) -> dict[Limit, int | None]:
    """Return the limits that are named, as the store takes them."""
    budget = _checked(_Budget, given)
    limits: dict[str, tuple[Limit, int | None]] = {
        "usd_per_day": ("day", _at_least_a_nanousd(budget.usd_per_day)),
        "usd_per_month": ("month", _at_least_a_nanousd(budget.usd_per_month)),
        "runs_at_once": ("runs", budget.runs_at_once),
    }
    return dict(limits[name] for name in given)


def check_rights(given: Sequence[str]) -> list[Right]:
    wanted = {str(name).strip().lower() for name in given}
    rights: list[Right] = [right for right in get_args(Right) if right in wanted]
    if not rights or wanted.difference(rights):
        raise InputError(
            f"can: choose one or more of {', '.join(get_args(Right))}, not {', '.join(sorted(wanted))!r:.80}"
        )
    return rights


async def create_token(session: Session, scope: Scope, given: TokenOptions) -> Token:
    from jazz_workers.config.typed_options import storable_json

    token = _checked(_Token, given)
    tenant = scope.tenant or scope.whole_tenant("a token")
    owner = scope.narrowed(tenant, scope.principal if token.principal is None else token.principal)
    if len(context := storable_json(session.settings, "context", token.context)) > MAX_CONTEXT_CHARS:
        raise InputError(f"context: a token's may have {MAX_CONTEXT_CHARS:,} characters of JSON")
    rights = check_rights(token.can)
    return await Tokens(session.db).create(owner, rights, json.loads(context), token.requests_per_minute, token.expires)


def _checked(model: type[V], given: Mapping[str, object]) -> V:
    check_keywords(given, model.model_fields)
    try:
        return model.model_validate(given)
    except ValidationError as invalid:
        raise InputError(explain_error(invalid.errors()[0])) from None


def _at_least_a_nanousd(usd: float | None) -> int | None:
    return None if usd is None else max(1, to_nanousd(usd))
