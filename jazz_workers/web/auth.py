"""Finding out who has sent a request: the operator, the holder of a token or a JWT, or a user of the application."""

import hmac
import inspect
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request

from jazz_workers.client.admin import callers
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.config.own_secrets import own_secret
from jazz_workers.config.settings import Settings
from jazz_workers.errors import ConfigError, InputError
from jazz_workers.web.caller import Caller
from jazz_workers.web.failures import Refusal
from jazz_workers.web.jwts import Jwts

MIN_TOKEN_CHARS = 16
Authenticate = Callable[[Request], Caller | Awaitable[Caller | None] | None]


@dataclass(frozen=True)
class Identity:
    caller: Caller | None  # It is None for the operator.
    #: For a stored token: its id, and the means to learn whether it is still good.
    token_id: str | None = None
    is_still_good: Callable[[], Awaitable[object]] | None = None


def bearer(headers: Headers) -> str:
    """Return the token of the `Authorization` header, or an empty text."""
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def token_in(settings: Settings, variable: str) -> str | None:
    """Return the token in an environment variable, or None if that is not set."""
    token = settings.env.get(variable, "").strip()
    if token and not (len(token) >= MIN_TOKEN_CHARS and token.isascii() and token.isprintable()):
        raise ConfigError(
            f"{variable} must have at least {MIN_TOKEN_CHARS} ASCII characters; try `openssl rand -hex 24`"
        )
    return token or None


def own_token(settings: Settings) -> str:
    """Return the token that is kept in our state folder, making it the first time."""
    path = settings.state_dir() / "api-token"
    token = own_secret(path)
    if len(token) < MIN_TOKEN_CHARS:
        raise ConfigError(f"{path} is too short for a token; delete it, and a new one is made")
    return token


def has_token(headers: Headers, token: str | None) -> bool:
    return token is not None and hmac.compare_digest(bearer(headers).encode(), token.encode())


def unauthorized() -> Refusal:
    return Refusal(401, "unauthorized", "send a token that is still good as `Authorization: Bearer TOKEN`")


class Authenticator:
    """With `authenticate`, that function alone says who a caller is."""

    def __init__(self, client: AsyncClient, operator_token: str | None, authenticate: Authenticate | None) -> None:
        settings = settings_of(client)
        self._client = client
        self._section = settings.file.serve
        self._operator_token = operator_token
        self._authenticate = authenticate
        self._jwts = Jwts(self._section.jwt, settings.env) if self._section.jwt else None

    async def identify(self, request: Request) -> Identity:
        """Raises `Refusal` for a stranger, and for a caller who has passed its rate."""
        if has_token(request.headers, self._operator_token):
            return Identity(None)
        identity = await (self._signed_in(request) if self._authenticate else self._by_token(bearer(request.headers)))
        assert identity.caller
        caller = identity.caller
        rate = caller.requests_per_minute or self._section.requests_per_minute
        counted_as = identity.token_id or f"{caller.tenant} {caller.principal or ''}"
        if (wait_ms := await callers.count_request(self._client, counted_as, rate)) is not None:
            wait_s = max(1, math.ceil(wait_ms / 1000))
            message = f"this caller may make {rate:,} requests a minute; try again in {wait_s} s"
            raise Refusal(429, "rate_limited", message, {"Retry-After": str(wait_s)})
        return identity

    async def _by_token(self, secret: str) -> Identity:
        if self._jwts and secret.count(".") == 2:
            return Identity(await self._jwts.caller_of(secret))
        look_up = partial(callers.token_with_secret, self._client, secret)
        if not (token := secret.startswith("jazz_") and await look_up()):
            raise unauthorized()
        rate = token.requests_per_minute
        caller = Caller(token.tenant, token.principal, can=token.can, context=token.context, requests_per_minute=rate)
        return Identity(caller, token.id, look_up)

    async def _signed_in(self, request: Request) -> Identity:
        assert self._authenticate
        if self._may_be_forged(request):
            raise Refusal(403, "not_permitted", "a page of another origin sent this; list it in [serve] cors_origins")
        try:
            found = await run_in_threadpool(self._authenticate, request)
            caller = await found if inspect.isawaitable(found) else found
        except InputError as error:  # The mistake is the application's, so its log must have it.
            raise ConfigError(f"authenticate has failed: {error}") from error
        if not isinstance(caller, Caller | None):
            raise TypeError(f"authenticate must return a Caller or None, and returned a {type(caller).__name__}")
        if caller is None:
            raise Refusal(401, "unauthorized", "sign in first")
        return Identity(caller)

    def _may_be_forged(self, request: Request) -> bool:
        """The application may sign users in by a cookie, which a browser also sends for another site's form."""
        headers = request.headers
        origin = headers.get("Origin")
        if request.method in ("GET", "HEAD") or bearer(headers) or origin in set(self._section.cors_origins) - {"*"}:
            return False
        if site := headers.get("Sec-Fetch-Site"):
            return site not in ("same-origin", "none")
        return origin is not None and origin.partition("://")[2] != headers.get("Host")
