"""Reminders and wake triggers. Each is a run that is created now and is due later."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import Reminder
from jazz_workers.core.chats import WAKE_NOTICE, channel_of, origin_of
from jazz_workers.core.journal import entries as e
from jazz_workers.core.labels import count
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.schedule.reminder_requests import MAX_REMINDER_CHARS, TEXT_LIMIT
from jazz_workers.core.schedule.time_parsing import find_zone, in_words
from jazz_workers.core.tenants import unqualified
from jazz_workers.errors import InputError
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.journal_store import Arrival, JournalStore, Timer
from jazz_workers.store.runs.run_ids import new_run_id
from jazz_workers.store.runs.run_index import Runs


class Timers:
    """The reminders and wake triggers of one principal, and the time zone of that person."""

    def __init__(self, db: Database, runs: Runs, journals: JournalStore, settings: Settings, principal: str) -> None:
        self._db = db
        self._settings = settings
        self._principal = principal
        self._journals = journals
        self._runs = runs

    async def zone(self) -> ZoneInfo:
        return ZoneInfo(await self.own_zone() or self._settings.timezone)

    async def own_zone(self) -> str | None:
        names = await self._db.read("HMGET", self._db.key(Key.zones), *self._settings.principals_of(self._principal))
        return next((name.decode() for name in names if name), None)

    async def set_zone(self, name: str) -> None:
        zone = find_zone(name)
        for principal in self._settings.principals_of(self._principal):
            await self._db.write("HSET", self._db.key(Key.zones), principal, zone.key)

    async def now(self) -> datetime:
        """Return the time on Redis's clock in the principal's zone, rounded up to a second."""
        seconds = math.ceil(await server.now_ms(self._db) / 1000)
        return datetime.fromtimestamp(seconds, await self.zone())

    async def remind(self, at: datetime, text: str, chat: str, queue: str, key: str | None) -> Reminder:
        created = reminder_run(self._principal, text, chat, queue)
        limit = self._settings.file.time.max_reminders
        too_many = f"you already have {count(limit, 'reminder')} in this chat, which is the limit: cancel one first"
        return await self._create(created, at, Timer(_to_ms(at), self._in_chat(chat), limit, too_many), key)

    async def check_wake(self, at: datetime, setter: e.Created) -> None:
        """Raise unless a run may set a wake trigger for this time. Call it before `wake`."""
        await self._check_ahead(at)
        if setter.wakes >= self._settings.file.time.max_wakes_in_a_row:
            raise InputError(f"{setter.wakes} wake triggers in a row are the limit; the user must write first")
        timer = self._wake_timer(at, setter)
        if len(await self._runs.timers(timer.group)) >= timer.max_in_group:
            raise InputError(timer.too_many)

    async def wake(self, at: datetime, prompt: str, setter: e.Created, key: str) -> Reminder:
        """Set a wake trigger. Its run has the agent, policy, limits and approvers of the run that sets it."""
        run_id = new_run_id()
        own = {"run_id": run_id, "root_id": run_id, "prompt": WAKE_NOTICE + prompt, "wakes": setter.wakes + 1}
        created = setter.model_copy(update=own | {"images": (), "stream": False, "traceparent": None})
        return await self._create(created, at, self._wake_timer(at, setter), key)

    async def reminders(self, chat: str, *, whole_channel: bool = False) -> list[Reminder]:
        """With `whole_channel`, those of the chat's other topics or threads are listed too."""
        of_format_1 = f"reminder:{chat}:{self._principal}"
        return await self._list({self._in_chat(chat), of_format_1}, None if whole_channel else chat)

    async def wake_triggers(self, conversation: str, chat: str | None) -> list[Reminder]:
        """List those of a conversation, and those that any other conversation of its channel has set."""
        return await self._list(wake_groups(conversation, chat))

    async def cancel(self, run_id: str) -> None:
        """Cancel a timer in this principal's name. The caller checks that it is one of theirs."""
        await cancellation.cancel(self._runs, self._journals, run_id, unqualified(self._principal))

    def _in_chat(self, chat: str) -> str:
        return f"reminder:{channel_of(chat) or chat}:{self._principal}"

    def _wake_timer(self, at: datetime, setter: e.Created) -> Timer:
        """A chat's wake triggers are grouped by its channel, where they can be found after /new too."""
        origin = origin_of(setter)
        limit = self._settings.file.time.max_wake_triggers
        place = "chat" if origin else "conversation"
        too_many = f"this {place} has {count(limit, 'wake trigger')}, which is the limit: cancel one first"
        return Timer(_to_ms(at), f"wake:{origin or setter.conversation_id}", limit, too_many)

    async def _check_ahead(self, at: datetime) -> None:
        max_ahead_ms = self._settings.file.time.max_ahead_ms
        if _to_ms(at) - await server.now_ms(self._db) > max_ahead_ms:
            raise InputError(f"{in_words(at)} is more than {format_duration(max_ahead_ms)} ahead")

    async def _create(self, created: e.Created, at: datetime, timer: Timer, key: str | None) -> Reminder:
        await self._check_ahead(at)
        run_id = await self._journals.create(created, Arrival(created.agent.queue, urgent=True, key=key, timer=timer))
        # If this call is a repeat, `30m` means a later time by now. The first call's time is the one that holds.
        starts_ms = (await self._runs.header(run_id)).number("starts_at") or timer.at_ms
        return _reminder(run_id, created, datetime.fromtimestamp(starts_ms / 1000, at.tzinfo))

    async def _list(self, groups: set[str], only_chat: str | None = None) -> list[Reminder]:
        zone = await self.zone()
        found = []
        for header in [header for group in groups for header in await self._runs.timers(group)]:
            if (at_ms := header.number("starts_at")) and not header.is_newer:
                created = await self._journals.created(header.run_id)
                # A group may be shared: a channel's wake triggers, or two pairs of a chat and a principal with colons.
                if created.principal == self._principal and only_chat in (None, created.deliver):
                    found.append(_reminder(header.run_id, created, datetime.fromtimestamp(at_ms / 1000, zone)))
        return sorted(found, key=lambda reminder: reminder.at)


def reminder_run(principal: str, text: str, chat: str, queue: str) -> e.Created:
    if not 0 < len(text.strip()) <= MAX_REMINDER_CHARS:
        raise InputError(TEXT_LIMIT)
    run_id = new_run_id()
    return e.Created(
        run_id=run_id,
        root_id=run_id,
        principal=principal,
        prompt=text.strip(),
        agent=e.Agent(name="reminder", instructions="", queue=queue),
        workspace="/",
        deliver=chat,
        run_kind="reminder",
        format=e.FORMAT,
    )


def wake_groups(conversation: str, chat: str | None) -> set[str]:
    """Return the groups in which a conversation's wake triggers may be."""
    return {f"wake:{conversation}", f"wake:{channel_of(chat) or conversation}"}


def _to_ms(at: datetime) -> int:
    return round(at.timestamp() * 1000)


def _reminder(run_id: str, created: e.Created, at: datetime) -> Reminder:
    text = created.prompt.removeprefix(WAKE_NOTICE)
    return Reminder(run_id=run_id, text=text, at=at, when=in_words(at), principal=created.principal_name)
