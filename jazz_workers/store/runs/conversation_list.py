"""Listing conversations, wherever they lie."""

import asyncio

from jazz_workers.core.api_models import Conversation, moment
from jazz_workers.core.tenants import Owner
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.run_index import Runs
from jazz_workers.store.runs.scripts import ReadConversation


async def conversations_before(
    db: Database, archive: Archive, runs: Runs, owner: Owner, at_ms: int, limit: int
) -> list[Conversation]:
    """List an owner's conversations that were last used before a time, the most recent first.

    The time is all that a caller has to go on from, so a page runs over rather than end within a millisecond.
    """
    found: list[Conversation] = []
    while len(found) < limit and (times := await _next_times(db, archive, owner, at_ms, limit - len(found))):
        used = await _used_within(db, archive, owner, times[-1], at_ms)
        newest_first = sorted(used.items(), key=lambda each: each[::-1], reverse=True)
        found += filter(None, await asyncio.gather(*(_describe(db, archive, runs, *each) for each in newest_first)))
        at_ms = times[-1]
    return found


def _index_of(db: Database, owner: Owner) -> str:
    return db.key(Key.conversations_of, owner.name) if owner.name else db.key(Key.recent_conversations)


async def _next_times(db: Database, archive: Archive, owner: Owner, before_ms: int, count: int) -> list[int]:
    """Return the latest times before this one at which a conversation was last used."""
    index = _index_of(db, owner)
    scored = await db.ask(
        lambda redis: redis.zrevrangebyscore(index, f"({before_ms}", "-inf", 0, count, withscores=True)
    )
    cold = await archive.open()
    archived = await cold.conversations.used_before(before_ms, count, owner=owner) if cold else {}
    return sorted([*(int(score) for _, score in scored), *archived.values()], reverse=True)[:count]


async def _used_within(db: Database, archive: Archive, owner: Owner, from_ms: int, before_ms: int) -> dict[str, int]:
    index = _index_of(db, owner)
    scored = await db.ask(lambda redis: redis.zrangebyscore(index, from_ms, f"({before_ms}", withscores=True))
    used = {name.decode(): int(score) for name, score in scored}
    cold = await archive.open()
    if cold and (archived := await cold.conversations.used_before(before_ms, from_ms=from_ms, owner=owner)):
        # One that is also in Redis counts by its time there.
        in_redis = await db.ask(lambda redis: redis.zmscore(index, list(archived)))
        used |= {name: archived[name] for name, score in zip(archived, in_redis, strict=True) if score is None}
    return used


async def _describe(db: Database, archive: Archive, runs: Runs, conversation: str, used_ms: int) -> Conversation | None:
    ids = list((await db.script(ReadConversation(conversation=conversation, count=1)))["turns"])
    if not ids and (cold := await archive.open()):
        ids = await cold.conversations.turn_ids(conversation, count=1)
    for latest in await runs.headers(ids):
        its = latest.summary().model_dump(include={"agent", "principal", "tenant", "title"})
        return Conversation(id=conversation, updated_at=moment(used_ms), **its)
    return None
