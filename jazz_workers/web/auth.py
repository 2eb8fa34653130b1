"""What every request passes first: the token, the bounds on its body, and headers that keep a browser safe.

There are no cookies. A page of another site can therefore send nothing that we would take for the operator's.
"""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jazz_workers.config.own_secrets import own_secret
from jazz_workers.config.settings import Settings
from jazz_workers.errors import ConfigError
from jazz_workers.web.body_limits import BodyLimits
from jazz_workers.web.failures import failure

MIN_TOKEN_CHARS = 16
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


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


class Guard:
    def __init__(self, app: ASGIApp, token: str, metrics_token: str | None) -> None:
        self._app = app
        # They are counted apart, so that strangers with slow uploads cannot hold up those who have a token.
        self._with_token = BodyLimits(app)
        self._without_token = BodyLimits(app)
        #: The tokens that open a path, by its first part. The other paths need none of ours.
        self._tokens = {"v1": [token], "metrics": [token, metrics_token or token]}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        given = bearer(Headers(scope=scope)).encode()
        wanted = self._tokens.get(scope["path"].lstrip("/").partition("/")[0])
        app: ASGIApp
        if not wanted:
            app = self._without_token
        elif any(hmac.compare_digest(given, token.encode()) for token in wanted):
            app = self._with_token
        else:
            app = failure(
                401, "unauthorized", "send the token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
            )
        await app(scope, receive, send_with_headers)
