"""Schedules. Each waits in its queue's due index, and whichever sweeper finds it there fires it."""

import json
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from jazz_workers.core.chats import channel_of
from jazz_workers.core.journal import compact
from jazz_workers.core.journal import entries as e
from jazz_workers.core.schedule.cron import Schedule, tick, times_after, with_placeholders
from jazz_workers.core.schedule.durations import MAX_DURATION_MS
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.effects import run_fields
from jazz_workers.store.runs.run_ids import new_run_id
from jazz_workers.store.schedules.scripts import FireSchedule, PutSchedule, RemoveSchedule


class Stored(NamedTuple):
    schedule: Schedule
    next_ms: int
    last_run_id: str | None
    last_ms: int | None


class Schedules:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def put(self, schedule: Schedule) -> int:
        """Store a schedule in place of any of the same name, and return its next time."""
        reply = await self._db.durable_script(
            PutSchedule(
                name=schedule.name,
                definition=schedule.model_dump_json(exclude_none=True),
                timing=f"{schedule.rule} {schedule.timezone}",
                queue=schedule.run.agent.queue,
                owner=schedule.run.principal if schedule.run.routine else None,
                channel=str(channel_of(schedule.run.deliver)) if schedule.run.routine else None,
                next_at=next(times_after(schedule.rule, schedule.timezone, await server.now_ms(self._db))),
            )
        )
        return reply["next_at"]

    async def remove(self, name: str) -> bool:
        return (await self._db.script(RemoveSchedule(name=name)))["status"] == "removed"

    async def get(self, name: str) -> Stored | None:
        [fields] = await self._db.hashes([self._db.key(Key.schedule, name)])
        return _stored(fields) if _is_readable(fields) else None

    async def all(self) -> dict[str, Stored]:
        names = sorted(map(bytes.decode, await self._db.ask(lambda redis: redis.smembers(self._db.key(Key.schedules)))))
        found = await self._db.hashes([self._db.key(Key.schedule, name) for name in names])
        return {name: _stored(fields) for name, fields in zip(names, found, strict=True) if _is_readable(fields)}

    async def history(self, name: str, limit: int) -> list[dict[str, Any]]:
        """Return a workflow's history, newest first. Each row has `at`, and either `run` or `skipped`."""
        rows = await self._db.ask(lambda redis: redis.lrange(self._db.key(Key.history, name), 0, limit - 1))
        return list(map(json.loads, rows))

    async def fire(self, name: str, now_ms: int) -> None:
        """Start the run of a schedule that is due, or record why it is skipped, and set its next time."""
        [fields] = await self._db.hashes([self._db.key(Key.schedule, name)])
        if not _is_readable(fields) or int(fields["next_at"]) > now_ms:
            return
        schedule, due_ms, _, last_ms = _stored(fields)
        at_ms, next_ms, missed, too_late = tick(schedule, due_ms, now_ms)
        run_id = new_run_id()
        zone = ZoneInfo(schedule.timezone)
        last = datetime.fromtimestamp(last_ms / 1000, zone) if last_ms else None
        prompt = with_placeholders(
            schedule.run.prompt, schedule.rule, datetime.fromtimestamp(now_ms / 1000, zone), last
        )
        created = schedule.run.model_copy(update={"run_id": run_id, "root_id": run_id, "prompt": prompt})
        encoded = compact.encode(created, created.format)
        await self._db.script(
            FireSchedule(
                name=name,
                definition=fields["definition"],
                due_at=due_ms,
                at=at_ms,
                next_at=next_ms or now_ms + MAX_DURATION_MS,
                missed=missed,
                too_late=too_late,
                may_overlap=schedule.may_overlap,
                overlap_reason="run %s was still going",
                run=run_id,
                entry=encoded.text,
                shared=encoded.shared,
                fields=run_fields(created),
            )
        )


def _is_readable(fields: dict[str, str]) -> bool:
    """Return whether the schedule exists in a format that we read. One of a newer format is left to other workers."""
    return bool(fields) and json.loads(fields["definition"])["format"] <= e.FORMAT


def _stored(fields: dict[str, str]) -> Stored:
    schedule = Schedule.model_validate_json(fields["definition"])
    last_ms = int(fields.get("last_at", 0))
    return Stored(schedule, int(fields["next_at"]), fields.get("last_run"), last_ms or None)
