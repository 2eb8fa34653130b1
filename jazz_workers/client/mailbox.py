"""`Mailbox`: all that a chat bridge must not lose, kept in Redis so that any number of bridges can share the work."""

import asyncio
import contextlib
import json
import logging
import os
import re
import secrets
import socket
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NoReturn

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of
from jazz_workers.client.validation import SERVICE_NAME, check_address
from jazz_workers.core.chats import is_no_reply
from jazz_workers.core.text import MAX_PROMPT_BYTES, excerpt
from jazz_workers.errors import InputError, RedisUnavailable, TryLater, Undeliverable
from jazz_workers.store.mailbox.files import read_file
from jazz_workers.store.mailbox.mailbox_store import HOLD_MS, KEEP_VALUES_MS, Mail, Taken

log = logging.getLogger(__name__)

MAX_LETTERS_AT_ONCE = 32
RENEW_EVERY_S = HOLD_MS / 4000
LOOK_EVERY_S = 1
MAX_PAUSE_S = 60
MAX_WAIT_S = 86_400
MAX_FAULTS = 5
MAX_FOLLOWING = 100
FINISH_ON_CLOSE_S = 5
MAX_NAME_CHARS = 256
_COULD_NOT_READ = "I could not read that message. Send it again, and if that fails too, tell this bot's owner."
MAX_VALUE_BYTES = 2 * MAX_PROMPT_BYTES


@dataclass(frozen=True)
class Letter:
    """Something for a bridge to do in one chat. A crash or a failure brings it again, with its `notes`."""

    chat: str
    kind: Literal["received", "text", "progress", "approval", "expiring", "file", "ended"]
    run_id: str | None
    data: dict[str, Any]
    #: Shared by the letters of one approval, and by a run's `progress` and `ended`.
    notes: dict[str, Any]
    _keep: Callable[[dict[str, Any]], Awaitable[None]] = field(repr=False)
    _look_behind: Callable[[], Awaitable[list[dict[str, Any]]]] | None = field(default=None, repr=False)

    async def save(self, **notes: Any) -> None:
        """Store how far you have got, such as which message you have sent. A later try gets these notes."""
        self.notes.update(notes)
        await self._keep(self.notes)

    async def following(self) -> list[dict[str, Any]]:
        """Return the `data` of up to 100 letters that wait behind this one. Each still comes in its turn."""
        return [letter.get("data", {}) for letter in await self._look_behind()] if self._look_behind else []


Handler = Callable[[Letter], Coroutine[Any, Any, float | None]]


class _Lost(Exception):
    """Our hold on a letter or a lease has lapsed, and another bridge may have taken it over."""


class Mailbox:
    """The letters of one service, such as `telegram`. A run's letters come here if its `deliver` names it."""

    def __init__(self, client: AsyncClient, service: str) -> None:
        if not re.fullmatch(SERVICE_NAME, service):
            raise InputError(f"a service's name is up to 32 lower-case letters, digits, _ or -, not {service!r}")
        self.service = service
        self._connection = connection_of(client)
        self._id = secrets.token_hex(8)
        self._redact = self._connection.settings.redact
        self._health = {"name": f"{socket.gethostname()}-{os.getpid()}", "healthy": "0", "detail": "starting"}

    async def receive(self, chat: str, data: Mapping[str, Any], *, key: str) -> bool:
        """Store a message, which `serve` gets as a `received` letter. Acknowledge it to the service only after this.

        Returns False if a message with this key has come in the last week.
        """
        return await self._post("in", chat, "received", data, key)

    async def send(self, chat: str, text: str, *, key: str | None = None) -> bool:
        """Store a `text` letter behind those that wait for that chat.

        Returns False if its key was used in the last week.
        """
        return await self._post("out", chat, "text", {"text": text}, key or secrets.token_hex(8))

    async def serve(self, handle: Handler) -> NoReturn:
        """Give each letter to `handle` until cancelled: in order and one at a time for each chat and direction.

        The handler may return how many seconds that chat is to rest, or raise `TryLater` or `Undeliverable`.
        """
        mail = await self._mail()
        session = await self._connection.session()
        wake = asyncio.Event()
        busy: set[asyncio.Task[None]] = set()
        announcing = asyncio.create_task(self._announce_forever(mail))
        try:
            async with session.subscriber.listen(mail.channel, lambda _: wake.set()):
                while True:
                    wake.clear()
                    letters, next_in_s = await self._take(mail, MAX_LETTERS_AT_ONCE - len(busy))
                    for taken in letters:
                        task = asyncio.create_task(self._handle_letter(mail, taken, handle))
                        busy.add(task)
                        task.add_done_callback(busy.discard)
                        task.add_done_callback(lambda _: wake.set())
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(next_in_s):
                            await wake.wait()
        finally:
            await _wind_down(busy)
            announcing.cancel()
            with contextlib.suppress(RedisUnavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await mail.announce(self._id, {}, is_report=False, hold_ms=0)

    async def alone(self, name: str, work: Callable[[], Coroutine[Any, Any, Any]]) -> bool:
        """Do `work` under a lease of 10 s. Returns False if another bridge has that lease, or takes it over."""
        lock = partial((await self._mail()).lock, _check_name(name), secrets.token_hex(8))
        if not await lock():
            return False
        try:
            await _while_held(lock, work())
        except _Lost:
            return False
        finally:
            with contextlib.suppress(RedisUnavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await lock(0)
        return True

    async def report(self, detail: str, *, healthy: bool = True) -> None:
        """Set what `fleet` shows of this bridge. A healthy report counts for 90 s."""
        self._health |= {"healthy": str(int(healthy)), "detail": self._one_line(detail)}
        with contextlib.suppress(RedisUnavailable):
            await (await self._mail()).announce(self._id, self._health, is_report=True, hold_ms=HOLD_MS)

    async def among_first(self, name: str, member: str, *, limit: int, seconds: float) -> bool:
        """Count for a rate limit: return whether `member` is one of the first `limit` under `name`.

        The count is forgotten after `seconds`.
        """
        keep_ms = min(max(round(seconds * 1000), 1), KEEP_VALUES_MS)
        return await (await self._mail()).count_once(f"count:{_check_name(name)}", _check_name(member), limit, keep_ms)

    async def remember(self, name: str, value: Any) -> None:
        """Store any JSON value under a name. It is kept for 400 days from its last use."""
        await (await self._mail()).remember(_check_name(name), self._encode(value))

    async def recall(self, name: str) -> Any:
        """Return the value that was remembered under a name, or None."""
        return json.loads(await (await self._mail()).recall(_check_name(name)) or "null")

    async def _mail(self) -> Mail:
        return Mail((await self._connection.session()).db, self.service)

    async def _post(self, direction: str, chat: str, kind: str, data: Mapping[str, Any], key: str) -> bool:
        check_address(f"{self.service}:{chat}")
        subject = f"{direction}:{_check_name(key)}"
        letter = self._encode({"kind": kind, "subject": subject, "last": True, "data": dict(data)})
        return await (await self._mail()).post(f"{direction}|{chat}", letter, subject)

    async def _take(self, mail: Mail, count: int) -> tuple[list[Taken], float]:
        """Take up to `count` letters. Returns them, and the seconds after which to look again."""
        if count <= 0:
            return [], LOOK_EVERY_S
        try:
            letters, next_in_ms = await mail.take(count)
        except RedisUnavailable:
            return [], LOOK_EVERY_S
        return letters, LOOK_EVERY_S if next_in_ms is None else _clamp(next_in_ms / 1000, LOOK_EVERY_S)

    async def _handle_letter(self, mail: Mail, taken: Taken, handle: Handler) -> None:
        async def keep(notes: dict[str, Any]) -> None:
            if not await mail.hold(taken, self._encode(notes)):
                raise _Lost

        content = taken.content
        chat = taken.lane.partition("|")[2]
        data = content.get("data", {"doing": taken.doing})
        look_behind = partial(mail.behind, taken, MAX_FOLLOWING)
        letter = Letter(chat, content["kind"], content.get("run_id"), data, json.loads(taken.notes), keep, look_behind)
        try:
            try:
                rest_s = await _while_held(partial(mail.hold, taken), self._hand_over(letter, content, handle))
            except (_Lost, RedisUnavailable):
                raise
            except Exception as error:
                await self._retry_or_give_up(mail, taken, letter, error)
            else:
                await mail.finish(taken, _clamp(rest_s or 0, MAX_WAIT_S))
        except (_Lost, RedisUnavailable):
            log.warning("the hold on a letter has lapsed, so it will come again: chat=%s kind=%s", chat, letter.kind)

    async def _hand_over(self, letter: Letter, stored: Mapping[str, Any], handle: Handler) -> float | None:
        if letter.kind == "file":
            session = await self._connection.session()
            letter.data["content"] = await read_file(session.db, self.service, stored["subject"])
        if letter.kind == "ended" and is_no_reply(letter.data.get("answer") or ""):
            letter.data["answer"] = ""
            # A bridge has a status message to clear away if there are notes, and checks each routine's maker.
            if letter.data["status"] == "succeeded" and not (letter.notes or "routine" in letter.data):
                return None
        return await handle(letter)

    async def _retry_or_give_up(self, mail: Mail, taken: Taken, letter: Letter, error: Exception) -> None:
        is_foreseen = isinstance(error, TryLater | Undeliverable)
        reason = self._one_line(str(error) if is_foreseen else f"{type(error).__name__}: {error}")
        log.warning(
            "letter failed: chat=%s kind=%s %s",
            letter.chat,
            letter.kind,
            reason,
            exc_info=None if is_foreseen else error,
        )
        if isinstance(error, TryLater):
            pause_s = min(2**taken.delays, MAX_PAUSE_S) if error.seconds is None else error.seconds
            await mail.finish(taken, _clamp(pause_s, MAX_WAIT_S), "delays", reason)
        elif is_foreseen or taken.faults + 1 >= MAX_FAULTS:
            if letter.kind == "received":
                await self.send(letter.chat, _COULD_NOT_READ)
            await mail.finish(taken, 0, None, reason)
        else:
            await mail.finish(taken, 2**taken.faults, "faults", reason)

    async def _announce_forever(self, mail: Mail) -> NoReturn:
        while True:
            with contextlib.suppress(RedisUnavailable):
                await mail.announce(self._id, self._health, is_report=False, hold_ms=HOLD_MS)
            await asyncio.sleep(RENEW_EVERY_S)

    def _encode(self, value: Any) -> str:
        text = self._redact(json.dumps(value, ensure_ascii=False, allow_nan=False))
        if len(text.encode()) > MAX_VALUE_BYTES:
            raise InputError(f"that is larger than the limit of {MAX_VALUE_BYTES >> 20} MB")
        return text

    def _one_line(self, text: str) -> str:
        return excerpt(self._redact(text), 300)


async def _while_held(renew: Callable[[], Awaitable[bool]], work: Coroutine[Any, Any, float | None]) -> float | None:
    """Do the work, and renew its hold meanwhile. It is cancelled if a renewal is refused or takes too long."""
    task = asyncio.create_task(work)
    try:
        while True:
            await asyncio.wait([task], timeout=RENEW_EVERY_S)
            if task.done():
                return task.result()
            try:
                async with asyncio.timeout(HOLD_MS / 1000 - 2 * RENEW_EVERY_S):
                    is_held = await renew()
            except TimeoutError:
                is_held = False
            if not is_held:
                raise _Lost
    finally:
        task.cancel()


async def _wind_down(busy: set[asyncio.Task[None]]) -> None:
    """A letter that is cut short may be sent twice, so those in hand get a moment to finish."""
    if busy:
        _, unfinished = await asyncio.wait(set(busy), timeout=FINISH_ON_CLOSE_S)
        for task in unfinished:
            task.cancel()


def _clamp(seconds: float, maximum: float) -> float:
    return min(max(seconds, 0), maximum)


def _check_name(name: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise InputError(
            f"a key or a name is 1 to {MAX_NAME_CHARS} printable characters, not {excerpt(repr(name), 60)}"
        )
    return name
