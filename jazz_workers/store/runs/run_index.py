"""Runs as their hashes and lists describe them, wherever they lie. Nothing here reads a journal or scans all runs.

Redis is always asked before the archive. A move writes there before it deletes here, so nothing is missed that way.
"""

import re
from collections.abc import Sequence

from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError, RunNotFound
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.run_ids import ID_LENGTH
from jazz_workers.store.runs.scripts import MoveToQueue, ReadConversation

TURNS_AT_ONCE = 1000
MAX_NAMED = 4


class Runs:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive

    async def header(self, run_id: str) -> Header:
        found = await self.headers([run_id])
        if not found:
            raise no_such_run(run_id)
        return found[0]

    async def headers(self, ids: Sequence[str]) -> list[Header]:
        """Read the headers of those of these runs that still exist."""
        found = {header.run_id: header for header in await self.in_redis(ids)}
        if (missing := [run_id for run_id in ids if run_id not in found]) and (cold := await self._archive.open()):
            found |= {header.run_id: header for header in await cold.runs.headers(missing)}
        return [found[run_id] for run_id in ids if run_id in found]

    async def in_redis(self, ids: Sequence[str]) -> list[Header]:
        hashes = await self._db.hashes([self._db.key(Key.run, run_id) for run_id in ids])
        return [Header(run_id, fields) for run_id, fields in zip(ids, hashes, strict=True) if "status" in fields]

    async def resolve(self, prefix: str, *, may_have_expired: bool = False) -> str:
        """Return the id of the one run whose id begins with `prefix`."""
        wanted = check_prefix(prefix)
        if len(wanted) == ID_LENGTH:
            return wanted if may_have_expired else (await self.header(wanted)).run_id
        found = set(await self._newest(f"[{wanted}~", f"[{wanted}", MAX_NAMED))
        if cold := await self._archive.open():
            found.update(await cold.runs.ids_that_begin(wanted, MAX_NAMED))
        return the_only(wanted, found)

    async def latest_ids(self, count: int) -> list[str]:
        """Return the ids of the newest runs in Redis, sub-agents included."""
        return await self._newest("+", "-", count)

    async def child_ids(self, run_id: str) -> list[str]:
        """Return the children that Redis lists."""
        return [id_.decode() for id_ in await self._db.read("LRANGE", self._db.key(Key.children, run_id), 0, -1)]

    async def children(self, run_id: str) -> list[Header]:
        ids = await self.child_ids(run_id)
        if not ids and not await self.in_redis([run_id]) and (cold := await self._archive.open()):
            ids = list((await cold.runs.lists(run_id))["children"])
        return await self.headers(ids)

    async def turn_ids(self, conversation: str) -> list[str]:
        """Return the ids of a conversation's runs in Redis, oldest first."""
        ids: list[str] = []
        while True:
            call = ReadConversation(conversation=conversation, count=TURNS_AT_ONCE, before=ids[0] if ids else None)
            earlier = (await self._db.script(call))["turns"]
            ids[:0] = earlier
            if len(earlier) < TURNS_AT_ONCE:
                return ids

    async def turns(self, conversation: str) -> list[Header]:
        ids = await self.turn_ids(conversation)
        if "\0" not in conversation and (cold := await self._archive.open()):
            ids = list(dict.fromkeys([*await cold.conversations.turn_ids(conversation), *ids]))
        return await self.headers(ids)

    async def unfinished_in(self, conversation: str) -> list[Header]:
        """Return a conversation's active run, and then those that wait for their turn."""
        reply = await self._db.script(ReadConversation(conversation=conversation, count=0, with_backlog=True))
        return await self.in_redis([*filter(None, [reply["fields"].get("active")]), *reply["backlog"]])

    async def active_in(self, conversation: str) -> Header | None:
        active = (await self._db.script(ReadConversation(conversation=conversation, count=0)))["fields"].get("active")
        return next(iter(await self.in_redis([active])), None) if active else None

    async def timers(self, group: str) -> list[Header]:
        """Return the reminders or wake triggers of one group, the soonest first."""
        ids = await self._db.ask(lambda redis: redis.zrange(self._db.key(Key.timers, group), 0, -1))
        return await self.in_redis([id_.decode() for id_ in ids])

    async def move(self, run_id: str, source: str, target: str) -> bool:
        """Move a run and its family to another queue. Returns False if someone else has moved it first."""
        reply = await self._db.script(MoveToQueue(run=run_id, source=source, target=target))
        return reply["status"] == "moved"

    async def _newest(self, high: str, low: str, limit: int) -> list[str]:
        index = self._db.key(Key.runs)
        return [id_.decode() for id_ in await self._db.ask(lambda r: r.zrevrangebylex(index, high, low, 0, limit))]


def no_such_run(run_id: str) -> RunNotFound:
    return RunNotFound(f"there is no run {run_id}; it may have expired")


def check_prefix(prefix: str) -> str:
    """Return a run's id, or the beginning of one, in upper case."""
    wanted = str(prefix).strip().upper()
    if not re.fullmatch(f"[0-9A-Z]{{1,{ID_LENGTH}}}", wanted):
        raise InputError(f"{excerpt(str(prefix), 40)!r} is not a run id, nor the beginning of one")
    return wanted


def the_only(prefix: str, found: set[str]) -> str:
    """Return the id that was found for a prefix. Raises if there is none, or more than one."""
    if not found:
        raise RunNotFound(f"no run's id begins with {prefix}")
    if len(found) > 1:
        named = ", ".join(sorted(found, reverse=True)[:MAX_NAMED])
        raise InputError(f"more than one run begins with {prefix}: {named}")
    return found.pop()
