"""Reminders and wake triggers. Each is a run that is created now and is due later."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import Reminder
from jazz_workers.core.journal import entries as e
from jazz_workers.core.labels import count
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.schedule.time_parsing import find_zone, in_words
from jazz_workers.errors import InputError
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.journal_store import Arrival, JournalStore, Timer
from jazz_workers.store.runs.run_ids import new_run_id
from jazz_workers.store.runs.run_index import Runs

MAX_REMINDER_CHARS = 2000


class Timers:
    """The reminders, wake triggers and time zone of one principal."""

    def __init__(self, db: Database, runs: Runs, journals: JournalStore, settings: Settings, principal: str) -> None:
        self._db = db
        self._settings = settings
        self._principal = principal
        self._journals = journals
        self._runs = runs

    async def zone(self) -> ZoneInfo:
        name = await self._db.ask(lambda redis: redis.hget(self._db.key(Key.zones), self._principal))
        return ZoneInfo(name.decode() if name else self._settings.timezone)

    async def set_zone(self, name: str) -> None:
        zone = find_zone(name)
        await self._db.ask(lambda redis: redis.hset(self._db.key(Key.zones), self._principal, zone.key))

    async def now(self) -> datetime:
        """Return the time on Redis's clock in the principal's zone, rounded up to a second."""
        seconds = math.ceil(await server.now_ms(self._db) / 1000)
        return datetime.fromtimestamp(seconds, await self.zone())

    async def remind(self, at: datetime, text: str, chat: str, queue: str, key: str | None) -> Reminder:
        if not 0 < len(text.strip()) <= MAX_REMINDER_CHARS:
            raise InputError(f"a reminder needs a text of up to {MAX_REMINDER_CHARS:,} characters, after its time")
        run_id = new_run_id()
        agent = e.Agent(name="reminder", instructions="", queue=queue)
        created = e.Created(
            run_id=run_id,
            root_id=run_id,
            principal=self._principal,
            prompt=text.strip(),
            agent=agent,
            workspace="/",
            deliver=chat,
            run_kind="reminder",
            format=e.FORMAT,
        )
        limit = self._settings.file.time.max_reminders
        too_many = f"you already have {count(limit, 'reminder')} in this chat, which is the limit: cancel one first"
        return await self._create(created, at, Timer(_to_ms(at), self._in_chat(chat), limit, too_many), key)

    async def wake(self, at: datetime, prompt: str, setter: e.Created, key: str) -> Reminder:
        """Set a wake trigger. Its run has the agent, policy, limits and approvers of the run that sets it."""
        run_id = new_run_id()
        bounds = self._settings.file.time
        if setter.wakes >= bounds.max_wakes_in_a_row:
            raise InputError(f"{setter.wakes} wake triggers in a row are the limit; the user must write first")
        own = {"run_id": run_id, "root_id": run_id, "prompt": prompt, "wakes": setter.wakes + 1}
        created = setter.model_copy(update=own | {"images": (), "stream": False, "traceparent": None})
        limit = bounds.max_wake_triggers
        too_many = f"this conversation has {count(limit, 'wake trigger')}, which is the limit: cancel one first"
        return await self._create(
            created, at, Timer(_to_ms(at), wake_group(str(setter.conversation_id)), limit, too_many), key
        )

    async def reminders(self, chat: str) -> list[Reminder]:
        # A colon may stand in a chat and in a principal, so two pairs of them can have one group.
        return [each for each in await self._list(self._in_chat(chat)) if each.principal == self._principal]

    async def wake_triggers(self, conversation: str) -> list[Reminder]:
        return [each for each in await self._list(wake_group(conversation)) if each.principal == self._principal]

    async def cancel(self, run_id: str) -> None:
        """Cancel a timer in this principal's name. The caller checks that it is one of theirs."""
        await cancellation.cancel(self._runs, self._journals, run_id, self._principal)

    def _in_chat(self, chat: str) -> str:
        return f"reminder:{chat}:{self._principal}"

    async def _create(self, created: e.Created, at: datetime, timer: Timer, key: str | None) -> Reminder:
        max_ahead_ms = self._settings.file.time.max_ahead_ms
        if timer.at_ms - await server.now_ms(self._db) > max_ahead_ms:
            raise InputError(f"{in_words(at)} is more than {format_duration(max_ahead_ms)} ahead")
        run_id = await self._journals.create(created, Arrival(created.agent.queue, urgent=True, key=key, timer=timer))
        # If this call is a repeat, `30m` means a later time by now. The first call's time is the one that holds.
        starts_ms = (await self._runs.header(run_id)).number("starts_at") or timer.at_ms
        return _reminder(run_id, created, datetime.fromtimestamp(starts_ms / 1000, at.tzinfo))

    async def _list(self, group: str) -> list[Reminder]:
        zone = await self.zone()
        found = []
        for header in await self._runs.timers(group):
            if (at_ms := header.number("starts_at")) and not header.is_newer:
                created = (await self._journals.load(header.run_id, 1)).state.created
                found.append(_reminder(header.run_id, created, datetime.fromtimestamp(at_ms / 1000, zone)))
        return found


def wake_group(conversation: str) -> str:
    return f"wake:{conversation}"


def _to_ms(at: datetime) -> int:
    return round(at.timestamp() * 1000)


def _reminder(run_id: str, created: e.Created, at: datetime) -> Reminder:
    return Reminder(run_id=run_id, text=created.prompt, at=at, when=in_words(at), principal=created.principal)
