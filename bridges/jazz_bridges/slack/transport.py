"""The two ways in which events reach us from Slack: Socket Mode, and the Events API over HTTP."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import NoReturn

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from jazz_bridges.http_listener import Listener, listening
from jazz_bridges.relay import HEALTH_CHECK_EVERY_S
from jazz_bridges.retries import retry_forever
from jazz_bridges.slack.credentials import socket_url, unless_exempt, who_am_i
from jazz_bridges.slack.errors import translate_errors
from jazz_workers import Mailbox

log = logging.getLogger(__name__)

EVENTS_PATH = "/slack/events"
PING_EVERY_S = 5
CHECK_SOCKET_EVERY_S = 1
CONNECT_TIMEOUT_S = 10
MAX_DOWNTIME_S = 5  # A socket that the SDK has not reconnected by then is replaced.


async def listen_over_http(app: AsyncApp, box: Mailbox, listener: Listener) -> NoReturn:
    async def handle(request: web.Request) -> web.Response:
        try:
            response = await app.async_dispatch(await to_bolt_request(request))
            return await to_aiohttp_response(response)
        except (ValueError, AttributeError) as error:
            log.warning("a request whose body Bolt cannot parse was refused: %s", type(error).__name__)
            return web.Response(status=400)

    async with listening(listener, EVENTS_PATH, handle):
        while True:
            await retry_forever(box, lambda: who_am_i(app.client))
            await box.report("takes events")
            await asyncio.sleep(HEALTH_CHECK_EVERY_S)


async def listen_over_socket(app: AsyncApp, box: Mailbox, app_token: str) -> NoReturn:
    while True:
        await retry_forever(box, lambda: _hold_socket(app, box, app_token))


async def _hold_socket(app: AsyncApp, box: Mailbox, app_token: str) -> None:
    """Open a socket, and return once it has stayed down for too long.

    The SDK pings and reconnects by itself, but it would try a dead address for ever.
    """
    async with open_socket(app, app_token) as handler:
        log.info("connected to Slack")
        last_live_at = time.monotonic()
        while time.monotonic() - last_live_at < MAX_DOWNTIME_S:
            if await handler.client.is_connected():
                last_live_at = time.monotonic()
                await box.report("has a live socket")
            else:
                await box.report("has lost its socket", healthy=False)
            await asyncio.sleep(CHECK_SOCKET_EVERY_S)


@contextlib.asynccontextmanager
async def open_socket(app: AsyncApp, app_token: str) -> AsyncIterator[AsyncSocketModeHandler]:
    url = await socket_url(app.client, app_token)
    handler = AsyncSocketModeHandler(app, app_token, logger=app.logger, ping_interval=PING_EVERY_S)
    handler.client.wss_uri = url
    handler.client.proxy = unless_exempt(handler.client.proxy, url)
    try:
        with translate_errors():
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                await handler.connect_async()  # type: ignore[no-untyped-call]
        yield handler
    finally:
        await handler.close_async()  # type: ignore[no-untyped-call]
