"""Bounds on the body of a request, which hold before anything parses it.

Size alone bounds too little. Two bytes of JSON make a value, and each wrong value costs pydantic a kilobyte to report.
"""

import asyncio
import contextlib
import json
import re
from weakref import WeakValueDictionary

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jazz_workers.web.failures import handle_error

MAX_BODY_BYTES = 4 * 2**20
MAX_BODY_VALUES = 20_000
#: A body above this size waits for its turn, so that approvals and other small requests never queue behind uploads.
SMALL_BODY_BYTES = 16 * 2**10
MAX_LARGE_BODIES = 8
MAX_LARGE_BODIES_OF_A_SENDER = 2
BODY_TIMEOUT_S = 60
#: Where a request's scope says whose it is, if senders are to be kept from holding each other up.
SENDER = "jazz.sender"
_TURN = "jazz.turn"
_TOO_LARGE = f"a request's body may have up to {MAX_BODY_BYTES >> 20} MB"
#: A string, which is skipped, or a character that begins a value. The closing quote is optional to keep this linear.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([,\[{])', re.DOTALL)


async def give_up_turn(request: Request) -> None:
    """Let the next large body in. A route calls this when it has dealt with its own, and has long to wait."""
    await request.scope[_TURN].aclose()


class BodyLimits:
    """Middleware that reads each body within the bounds, and only then lets the app have it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._large_bodies = asyncio.Semaphore(MAX_LARGE_BODIES)
        self._of_sender = WeakValueDictionary[str, asyncio.Semaphore]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        async with contextlib.AsyncExitStack() as until_answered:
            scope[_TURN] = until_answered
            try:
                unread: list[Message] = [{"type": "http.request", "body": await self._read(request, until_answered)}]
            except ClientDisconnect:  # There is no one to answer.
                return None
            except HTTPException as refusal:
                return await (await handle_error(request, refusal))(scope, receive, send)

            async def receive_again() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, receive_again, send)

    async def _read(self, request: Request, until_answered: contextlib.AsyncExitStack) -> bytes:
        if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S) as timeout:
                async for chunk in request.stream():
                    if len(body) <= SMALL_BODY_BYTES < len(body) + len(chunk):
                        timeout.reschedule(None)  # The wait for its turn is not the sender's fault.
                        await self._await_turn(request, until_answered)
                        timeout.reschedule(asyncio.get_running_loop().time() + BODY_TIMEOUT_S)
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise HTTPException(413, _TOO_LARGE)
        except TimeoutError:
            raise HTTPException(408, f"a request's body must arrive within {BODY_TIMEOUT_S} s") from None
        _check_values(body)
        return bytes(body)

    async def _await_turn(self, request: Request, until_answered: contextlib.AsyncExitStack) -> None:
        if sender := request.scope.get(SENDER):
            own = self._of_sender.setdefault(sender, asyncio.Semaphore(MAX_LARGE_BODIES_OF_A_SENDER))
            await until_answered.enter_async_context(own)
        await until_answered.enter_async_context(self._large_bodies)


def _check_values(body: bytearray) -> None:
    values = 0
    strings = 0
    for token in _TOKEN.finditer(body.decode(json.detect_encoding(body), "replace")):
        if token[1]:
            values += 1
        else:
            strings += 1
        if values > MAX_BODY_VALUES or strings > 2 * MAX_BODY_VALUES:  # A value may have a key as well.
            raise HTTPException(400, f"a request's body may have up to {MAX_BODY_VALUES:,} JSON values")
