"""Posting the endings, approvals and questions of the runs that are delivered to a URL.

Each is a letter that was stored in the same write as the thing that it tells of. It is sent at least once, and every
try has the same id. The addresses and the secrets come from this worker's own settings.
"""

import asyncio
import contextlib
import hashlib
import json
import logging
from datetime import UTC, datetime
from typing import Any

import aiohttp
from standardwebhooks import Webhook

from jazz_workers.config.endpoints import endpoint_for, standard_keys
from jazz_workers.config.proxies import proxy_for
from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import moment
from jazz_workers.core.text import excerpt
from jazz_workers.errors import (
    ApprovalNotFound,
    ConfigError,
    InputError,
    RedisUnavailable,
    RunNotFound,
    TryLater,
    Undeliverable,
)
from jazz_workers.store.mailbox.mailbox_store import WEBHOOKS, Mail, Taken
from jazz_workers.store.redis.pubsub import Subscriber
from jazz_workers.store.runs.header import Header
from jazz_workers.store.stores import Stores

log = logging.getLogger(__name__)

MAX_AT_ONCE = 64
TIMEOUT_S = 15
#: A letter is held for longer than its request can take. If its worker dies, another has it after this long.
HOLD_MS = 20_000
LOOK_EVERY_S = 1
FINISH_ON_CLOSE_S = 3
#: The pauses between tries, which add up to about three days.
PAUSES_S = (1, 5, 30, 120, 600, 1800, 3600, 7200, *[21_600] * 11)
MAX_RETRY_AFTER_S = 21_600


class WebhookSender:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings = settings
        self._stores = stores
        self._mail = Mail(stores.db, WEBHOOKS)
        self._busy: set[asyncio.Task[None]] = set()
        self._news = asyncio.Event()
        self._is_closing = False
        for section in settings.file.deliver.values():
            standard_keys(settings, section.secret_env)  # A worker that could not sign must not start.

    async def send_until_closed(self) -> None:
        if not self._settings.file.deliver:
            return
        subscriber = Subscriber(self._stores.db)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(subscriber.close)
            http = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
            await stack.enter_async_context(subscriber.listen(self._mail.channel, lambda _: self._news.set()))
            stack.callback(lambda: [task.cancel() for task in self._busy])
            while True:
                self._news.clear()
                is_last_look = self._is_closing and not self._busy
                pause_s = await self._take(http)
                if is_last_look and not self._busy:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(pause_s):
                        await self._news.wait()

    async def close(self, sending: asyncio.Task[None]) -> None:
        """Take a moment for what is due, such as the ending of the run for which a private worker was started."""
        self._is_closing = True
        self._news.set()
        await asyncio.wait([sending], timeout=FINISH_ON_CLOSE_S)

    async def _take(self, http: aiohttp.ClientSession) -> float:
        """Begin to send the letters that are due. Returns the seconds after which to look again."""
        if len(self._busy) >= MAX_AT_ONCE:
            return LOOK_EVERY_S
        try:
            letters, next_in_ms = await self._mail.take(MAX_AT_ONCE - len(self._busy), HOLD_MS)
        except Exception:
            log.exception("the webhooks that are due cannot be read")
            return LOOK_EVERY_S
        for taken in letters:
            task = asyncio.create_task(self._try_once(http, taken))
            self._busy.add(task)
            task.add_done_callback(self._busy.discard)
            task.add_done_callback(lambda _: self._news.set())
        return LOOK_EVERY_S if next_in_ms is None else min(max(next_in_ms / 1000, 0), LOOK_EVERY_S)

    async def _try_once(self, http: aiohttp.ClientSession, taken: Taken) -> None:
        try:
            await self._post(http, taken)
        except (RunNotFound, ApprovalNotFound):  # It has been deleted, so there is nothing to tell of.
            await self._mail.finish(taken, 0)
        except Exception as error:
            is_foreseen = isinstance(error, TryLater | Undeliverable | InputError | ConfigError | RedisUnavailable)
            reason = excerpt(self._settings.redact(str(error) if is_foreseen else repr(error)), 300)
            log.warning("a webhook failed: run=%s %s", taken.content.get("run_id"), reason, exc_info=not is_foreseen)
            if isinstance(error, Undeliverable) or taken.delays >= len(PAUSES_S):
                return await self._mail.finish(taken, 0, None, reason)
            asked_s = error.seconds if isinstance(error, TryLater) else None
            await self._mail.finish(taken, max(PAUSES_S[taken.delays], asked_s or 0), "delays", reason)
        else:
            await self._mail.finish(taken, 0)

    async def _post(self, http: aiohttp.ClientSession, taken: Taken) -> None:
        if "at" not in taken.content:
            raise Undeliverable("the run was driven by an older release, which sent no webhooks")
        root = await self._stores.runs.header(taken.content["run_id"])
        url, section = endpoint_for(self._settings, root.fields["deliver"])
        body = json.dumps(await self._event(taken.content, root))
        message_id = f"msg_{hashlib.sha256(taken.stored.encode()).hexdigest()[:32]}"
        now = datetime.now(UTC)
        keys = standard_keys(self._settings, section.secret_env)
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "jazz-workers",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(Webhook(key).sign(message_id, now, body) for key in keys),
        }
        proxy = proxy_for(str(url), self._settings.env)
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                http.post(url, data=body, headers=headers, allow_redirects=False, proxy=proxy) as response,
            ):
                _check_response(response)
        except TimeoutError:
            raise TryLater(f"{url.host} did not answer within {TIMEOUT_S} s") from None
        except aiohttp.ClientError as error:
            raise TryLater(f"{url.host} cannot be reached: {error}") from None

    async def _event(self, letter: dict[str, Any], root: Header) -> dict[str, Any]:
        """Describe what has happened. The run and the approval in it are as they are at this try."""
        run = root.summary().as_json()
        del run["delivery"]
        told = letter["data"]
        if letter["kind"] == "ended":  # The run may have been resumed since.
            kind = f"run.{told['status']}"
            ending = {name: told.get(name) for name in ("status", "answer", "error", "errorCode")}
            data = {"run": run | ending | {"ok": told["status"] == "succeeded"}}
        else:
            approval = await self._stores.approvals.get(told["approvalId"])
            kind = f"{'question' if approval.is_question else 'approval'}.{'closed' if letter.get('last') else 'asked'}"
            data = {"run": run, "approval": approval.as_json()}
        return {"type": kind, "timestamp": moment(letter["at"]).isoformat(), "data": data}


def _check_response(response: aiohttp.ClientResponse) -> None:
    if 200 <= response.status < 300:
        return
    said = f"{response.url.host} answered {response.status}"
    if response.status == 410:
        raise Undeliverable(f"{said}, so it is not tried again")
    if 300 <= response.status < 400:
        raise TryLater(f"{said}, and a redirect is not followed")
    asked = response.headers.get("Retry-After", "")
    raise TryLater(said, min(int(asked), MAX_RETRY_AFTER_S) if asked.isdecimal() and len(asked) < 10 else None)
