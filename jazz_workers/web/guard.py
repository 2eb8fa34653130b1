"""What every request passes first: who has sent it, the bounds on its body, and headers that keep a browser safe."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jazz_workers.errors import JazzError, RedisUnavailable
from jazz_workers.web.auth import Authenticator, has_token, unauthorized
from jazz_workers.web.body_limits import SENDER, BodyLimits
from jazz_workers.web.failures import IS_OPERATOR, Refusal, handle_error, route_path

#: Where a request's scope has its `Identity`.
IDENTITY = "jazz.identity"
CHECK_TOKEN_EVERY_S = 1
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


class Guard:
    def __init__(self, app: ASGIApp, authenticator: Authenticator, metrics_tokens: list[str | None]) -> None:
        self._app = app
        self._authenticator = authenticator
        self._metrics_tokens = metrics_tokens
        # They are counted apart, so that slow uploads hold up no one who is trusted more than their sender.
        self._for_operator = BodyLimits(app)
        self._for_tenants = BodyLimits(app)
        self._for_strangers = BodyLimits(app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)  # It has no body, which is read only once the sender is known.
        try:
            app = await self._app_for(request)
        except (Refusal, JazzError, HTTPException) as refusal:
            app = await handle_error(request, refusal)
        await app(scope, receive, send_with_headers)

    async def _app_for(self, request: Request) -> ASGIApp:
        area = route_path(request).lstrip("/").partition("/")[0]
        if area == "metrics":
            if not any(has_token(request.headers, token) for token in self._metrics_tokens):
                raise unauthorized()
            request.scope[IS_OPERATOR] = True
            return self._for_operator
        if area != "v1":
            return self._for_strangers
        identity = await self._authenticator.identify(request)
        request.scope[IDENTITY] = identity
        if identity.caller is None:
            request.scope[IS_OPERATOR] = True
            return self._for_operator
        request.scope[SENDER] = identity.caller.tenant
        return (
            _until_revoked(self._for_tenants, identity.is_still_good) if identity.is_still_good else self._for_tenants
        )


def _until_revoked(app: ASGIApp, is_still_good: Callable[[], Awaitable[object]]) -> ASGIApp:
    """Cut a stream or a wait short once its token has expired or has been revoked."""

    async def is_revoked() -> bool:
        with contextlib.suppress(RedisUnavailable):  # Nothing new can be read meanwhile either.
            return not await is_still_good()
        return False

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        last: Message = {}

        async def send_and_note(message: Message) -> None:
            nonlocal last
            last = message
            await send(message)

        answering = asyncio.ensure_future(app(scope, receive, send_and_note))
        try:
            while not (await asyncio.wait([answering], timeout=CHECK_TOKEN_EVERY_S))[0]:
                if await is_revoked():
                    break
        finally:
            answering.cancel()
        await asyncio.wait([answering])
        if not answering.cancelled():
            answering.result()
        elif not last:
            await (await handle_error(Request(scope), unauthorized()))(scope, receive, send)
        elif last["type"] == "http.response.start" or last.get("more_body"):
            await send({"type": "http.response.body"})

    return watched
