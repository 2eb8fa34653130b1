"""The two ways in which updates reach us from Telegram: long polling and a webhook.

Either way, an update is confirmed to Telegram only after the relay has stored it.
"""

import asyncio
import hmac
import logging
import math
import time
from collections.abc import Awaitable
from functools import partial
from typing import Any, NoReturn, TypeVar

from aiogram import Bot, types
from aiogram.methods import TelegramMethod
from aiohttp import web

from jazz_bridges.http_listener import Listener, listening
from jazz_bridges.relay import HEALTH_CHECK_EVERY_S
from jazz_bridges.retries import retry_forever
from jazz_bridges.telegram.credentials import who_am_i
from jazz_bridges.telegram.errors import translate_errors
from jazz_bridges.telegram.updates import UPDATE_KINDS, UpdateHandler
from jazz_workers import ConfigError, Mailbox, RedisUnavailable, TryLater, Undeliverable

log = logging.getLogger(__name__)
T = TypeVar("T")

LONG_POLL_S = 25
TRY_TO_POLL_EVERY_S = 1
WEBHOOK_PATH = "/telegram"
MAX_WEBHOOK_ERROR_AGE_S = 300


class _GetRawUpdates(TelegramMethod[list[dict[str, Any]]]):
    """Gets updates unparsed. aiogram's own method fails for the whole batch if it cannot parse one of them."""

    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None
    timeout: int
    allowed_updates: list[str]


class Transport:
    def __init__(self, bot: Bot, box: Mailbox, updates: UpdateHandler, bot_name: str) -> None:
        self._bot = bot
        self._box = box
        self._updates = updates
        self._bot_name = bot_name
        self._offset: int | None = None

    async def poll(self, delete_webhook: bool) -> NoReturn:
        """Poll whenever no other bridge does. Telegram allows one poller, so the others stand by for its lease."""
        if delete_webhook:
            await retry_forever(self._box, lambda: _call(self._bot.delete_webhook()))
        checked_at = -math.inf
        while True:
            await retry_forever(self._box, lambda: self._box.alone(f"poll:{self._bot.id}", self._poll_forever))
            if time.monotonic() - checked_at >= HEALTH_CHECK_EVERY_S:
                await retry_forever(self._box, lambda: who_am_i(self._bot))
                await self._box.report(f"{self._bot_name} sends messages, and stands by to take over polling")
                checked_at = time.monotonic()
            await asyncio.sleep(TRY_TO_POLL_EVERY_S)

    async def take_webhook(self, listener: Listener, secret: str, url: str | None) -> NoReturn:
        """Listen for updates. If there is a `url`, Telegram is first told to send them there."""
        async with listening(listener, WEBHOOK_PATH, partial(self._handle_request, secret)):
            if url:
                await retry_forever(self._box, lambda: self._set_webhook(url, secret))
            while True:
                await self._report_webhook_health()
                await asyncio.sleep(HEALTH_CHECK_EVERY_S)

    async def _poll_forever(self) -> NoReturn:
        log.info("polling as %s", self._bot_name)
        self._offset = None
        wait_s = 0  # The first poll returns at once, so that the bridge shows as healthy without delay.
        while True:
            await retry_forever(self._box, partial(self._poll_once, wait_s))
            await self._box.report(f"{self._bot_name} polls")
            wait_s = LONG_POLL_S

    async def _poll_once(self, wait_s: int) -> None:
        """Get one batch of updates, and hand them to the relay.

        An offset confirms all updates before it, so it moves only past those that are stored. It is never kept beyond
        the next poll: Telegram holds what is unconfirmed, and after a quiet week its ids may begin anywhere.
        """
        request = _GetRawUpdates(offset=self._offset, timeout=wait_s, allowed_updates=UPDATE_KINDS)
        batch = await _call(self._bot(request, request_timeout=LONG_POLL_S + 10))
        self._offset = None
        for update in batch:
            await self._updates.handle(update)
            self._offset = update["update_id"] + 1

    async def _handle_request(self, secret: str, request: web.Request) -> web.Response:
        given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
            return web.Response(status=401)
        try:
            await self._updates.handle(await request.json())
        except ValueError as error:
            log.warning("a request that is not an update was refused: %s", type(error).__name__)
            return web.Response(status=400)
        except RedisUnavailable as error:
            log.warning("an update was refused, and Telegram will send it again: %s", error)
            return web.Response(status=503)
        return web.Response()

    async def _set_webhook(self, url: str, secret: str) -> None:
        """Telegram may use only one connection, so that messages keep their order."""
        await _call(self._bot.set_webhook(url, secret_token=secret, allowed_updates=UPDATE_KINDS, max_connections=1))

    async def _report_webhook_health(self) -> None:
        webhook = await retry_forever(self._box, lambda: _call(self._bot.get_webhook_info()))
        if not webhook.url:
            await self._box.report("Telegram has no webhook: set [telegram] webhook_url", healthy=False)
        elif problem := recent_webhook_problem(webhook):
            await self._box.report(problem, healthy=False)
        else:
            await self._box.report(f"{self._bot_name} takes a webhook")


async def unconfirmed_updates(bot: Bot) -> list[dict[str, Any]]:
    return await _call(bot(_GetRawUpdates(offset=None, timeout=0, allowed_updates=UPDATE_KINDS)))


def recent_webhook_problem(webhook: types.WebhookInfo) -> str | None:
    """Say why Telegram has lately failed to deliver updates, if any are still waiting."""
    if not (webhook.last_error_date and webhook.pending_update_count):
        return None
    if time.time() - webhook.last_error_date.timestamp() >= MAX_WEBHOOK_ERROR_AGE_S:
        return None
    return f"Telegram cannot reach the webhook: {webhook.last_error_message}"


async def _call(call: Awaitable[T]) -> T:
    """Await a call that the bridge cannot do without. A final refusal becomes a `ConfigError`, which stops it."""
    try:
        with translate_errors():
            return await call
    except (TryLater, Undeliverable) as error:
        if "webhook is active" in str(error):
            raise ConfigError("this bot has a webhook: serve it with --port, or poll with --delete-webhook") from None
        if "Failed to resolve host" in str(error):  # Telegram answers so while its own resolver fails, too.
            raise TryLater(f"Telegram cannot look up the host of webhook_url: {error}") from None
        if isinstance(error, Undeliverable):
            raise ConfigError(f"Telegram refuses: {error}") from None
        raise
