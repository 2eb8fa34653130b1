"""Routines and recurring reminders: the schedules that someone has made from a chat."""

import hashlib
from datetime import datetime
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from jazz_workers.config.settings import Settings
from jazz_workers.core.chats import channel_of
from jazz_workers.core.journal import entries as e
from jazz_workers.core.labels import count
from jazz_workers.core.schedule.cron import Schedule, rule_in_words, times_after
from jazz_workers.core.schedule.time_parsing import in_words
from jazz_workers.errors import InputError
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.schedules.schedule_store import Schedules, Stored

MIN_INTERVAL_MS = 60_000
CATCH_UP_MS = 6 * 3_600_000  # A morning's briefing is of little use in the evening.


class Routine(NamedTuple):
    id: str
    principal: str
    text: str
    when: str  # its rule, for people
    next: str
    is_reminder: bool
    last_run_id: str | None


class Routines:
    """The routines of one principal."""

    def __init__(self, db: Database, settings: Settings, principal: str) -> None:
        self._db = db
        self._settings = settings
        self._principal = principal
        self._schedules = Schedules(db)

    async def check(self, rule: str, zone: ZoneInfo, name: str | None = None) -> None:
        """Raise unless there can be one more routine, with this rule."""
        first_ms, second_ms = islice(times_after(rule, zone.key, 0), 2)
        if second_ms - first_ms < MIN_INTERVAL_MS:
            raise InputError("the shortest interval is every minute")
        limit = self._settings.file.time.max_routines
        if len(set(await self.ids()) - {name}) >= limit:
            have = f"{count(limit, 'routine')} or recurring reminders"
            raise InputError(f"you already have {have}, which is the limit: cancel one first")

    async def add(self, rule: str, zone: ZoneInfo, request: str, run: e.Created, key: str) -> Routine:
        """Have `run` started at a rule's times. The same key gives the same routine."""
        name = f"routine-{hashlib.sha256(f'{self._principal} {key}'.encode()).hexdigest()[:16]}"
        await self.check(rule, zone, name)
        pattern = run.model_copy(update={"run_id": "", "root_id": "", "routine": name, "format": e.FORMAT})
        schedule = Schedule(
            name=name,
            rule=rule,
            timezone=zone.key,
            catch_up_ms=CATCH_UP_MS,
            may_overlap=False,
            run=pattern,
            request=request,
        )
        return _routine(Stored(schedule, await self._schedules.put(schedule), None, None))

    async def of(self, chat: str) -> list[Routine]:
        return [routine for routine in await routines_in(self._db, chat) if routine.principal == self._principal]

    async def ids(self) -> list[str]:
        return [name.decode() for name in await self._db.read("SMEMBERS", self._db.key(Key.routines, self._principal))]

    async def cancel(self, routine_id: str) -> None:
        """Remove a routine with its grants and its history. The caller checks that it is one of this principal's."""
        await self._schedules.remove(routine_id)


async def routines_in(db: Database, chat: str) -> list[Routine]:
    """List everyone's routines that go to any part of a chat's channel, the soonest first."""
    names = await db.read("SMEMBERS", db.key(Key.routines_in, str(channel_of(chat))))
    stored = filter(None, [await Schedules(db).get(name.decode()) for name in names])
    return [_routine(each) for each in sorted(stored, key=lambda each: each.next_ms)]


def _routine(stored: Stored) -> Routine:
    schedule = stored.schedule
    return Routine(
        id=schedule.name,
        principal=schedule.run.principal,
        text=schedule.request or "",
        when=rule_in_words(schedule.rule, schedule.timezone),
        next=in_words(datetime.fromtimestamp(stored.next_ms // 1000, ZoneInfo(schedule.timezone))),
        is_reminder=schedule.run.run_kind == "reminder",
        last_run_id=stored.last_run_id,
    )
