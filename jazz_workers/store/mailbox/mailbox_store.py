"""The letters of one chat service, and the little that its bridges remember."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jazz_workers.core.chats import is_webhook
from jazz_workers.core.schedule.durations import DAY_MS
from jazz_workers.store.mailbox.scripts import (
    AnnounceBridge,
    CountOnce,
    FinishLetter,
    HoldLetter,
    Lock,
    PostLetter,
    TakeLetters,
)
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.header import Header

HOLD_MS = 10_000
KEEP_KEYS_MS = 7 * DAY_MS  # longer than any service sends a message again
KEEP_VALUES_MS = 400 * DAY_MS
#: The service whose letters go to URLs.
WEBHOOKS = "https"


def outgoing_lane(root: Header) -> tuple[str, str]:
    """Return the service and the lane of the letters of a run that is delivered. `_run_letters.lua` does the same."""
    if is_webhook(root.fields["deliver"]):
        return WEBHOOKS, f"out|{root.run_id}"
    service, _, chat = root.fields["deliver"].partition(":")
    return service, f"out|{chat}"


@dataclass(frozen=True)
class Taken:
    """A letter, and the hold on its lane."""

    token: str
    lane: str
    stored: str
    notes: str
    faults: int  # tries in a row that raised
    delays: int  # tries in a row that asked for another
    doing: str | None = None

    @property
    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self.stored.partition("|")[2])
        return content


class Mail:
    def __init__(self, db: Database, service: str) -> None:
        self._db = db
        self._service = service
        self.channel = db.key(Key.new_mail, service)

    async def post(self, lane: str, letter: str, key: str) -> bool:
        """Add a letter to a lane. Returns False if one with this key has been posted before."""
        call = PostLetter(service=self._service, lane=lane, letter=letter, key=key, keep_ms=KEEP_KEYS_MS)
        return (await self._db.durable_script(call))["status"] == "posted"

    async def take(self, count: int, hold_ms: int = HOLD_MS) -> tuple[list[Taken], int | None]:
        """Take the first letter of up to `count` lanes. Also returns the milliseconds until another is due."""
        token = secrets.token_hex(8)
        reply = await self._db.script(TakeLetters(service=self._service, count=count, token=token, hold_ms=hold_ms))
        return [Taken(token, **found) for found in reply["taken"]], reply.get("next_in_ms")

    async def hold(self, taken: Taken, notes: str | None = None) -> bool:
        """Go on holding a letter's lane, and perhaps save its notes. Returns False if another bridge has the lane."""
        call = HoldLetter(
            service=self._service,
            lane=taken.lane,
            token=taken.token,
            hold_ms=HOLD_MS,
            subject=taken.content["subject"],
            notes=notes,
            keep_ms=KEEP_VALUES_MS,
        )
        return (await self._db.script(call))["status"] == "held"

    async def behind(self, taken: Taken, count: int) -> list[dict[str, Any]]:
        """Return up to `count` of the letters that wait behind this one in its lane."""
        stored = await self._db.read("ZRANGE", self._db.key(Key.letters, self._service, taken.lane), 1, count)
        return [json.loads(each.partition(b"|")[2]) for each in stored]

    async def finish(
        self, taken: Taken, rest_s: float, again: Literal["faults", "delays"] | None = None, error: str | None = None
    ) -> None:
        """Let go of a lane, which then rests for a while. With `again`, its letter stays for another try."""
        call = FinishLetter(
            service=self._service,
            lane=taken.lane,
            token=taken.token,
            stored=taken.stored,
            rest_ms=round(rest_s * 1000),
            again=again,
            error=error,
        )
        await self._db.script(call)

    async def count_once(self, name: str, member: str, limit: int, keep_ms: int) -> bool:
        """Return whether a member is among the first `limit` that were counted under a name."""
        call = CountOnce(service=self._service, name=name, member=member, limit=limit, keep_ms=keep_ms)
        return (await self._db.script(call))["status"] == "within"

    async def lock(self, name: str, token: str, hold_ms: int = HOLD_MS) -> bool:
        """Take or keep a lock, or with a `hold_ms` of 0, give it up. Returns False if another token has it."""
        call = Lock(service=self._service, name=name, token=token, hold_ms=hold_ms)
        return (await self._db.script(call))["status"] == "held"

    async def remember(self, name: str, value: str) -> None:
        await self._db.ask(
            lambda redis: redis.set(self._db.key(Key.remembered, self._service, name), value, px=KEEP_VALUES_MS)
        )

    async def recall(self, name: str) -> bytes | None:
        key = self._db.key(Key.remembered, self._service, name)
        value: bytes | None = await self._db.ask(lambda redis: redis.getex(key, px=KEEP_VALUES_MS))
        return value

    async def announce(self, bridge: str, fields: Mapping[str, str | int], *, is_report: bool, hold_ms: int) -> None:
        fields = {**fields, "service": self._service}
        await self._db.script(AnnounceBridge(bridge=bridge, fields=fields, is_report=is_report, hold_ms=hold_ms))
