"""Giving a run what was said before it in its conversation.

That is the conversation's snapshot and the turns after it. Without a snapshot, it is the turns back to the last cut.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from jazz_workers.core.agent.lineage import continue_from, lost_turn, reaches_last_cut
from jazz_workers.core.agent.snapshot import whole_cycles
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.run.state import RunState
from jazz_workers.errors import RunNotFound
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.runs.journal_reader import JournalReader, Loaded, from_snapshot
from jazz_workers.store.runs.scripts import ConversationReply, ReadBlob, ReadConversation, RecallConversation

log = logging.getLogger(__name__)

TURNS_AT_ONCE = 16


class Past(NamedTuple):
    """What a run's writer needs to know of its past in order to take the conversation's next snapshot."""

    folded_bytes: int = 0  # of the journals that were read
    deletions: int = 0  # how many of its turns had been deleted by then


class History:
    def __init__(self, db: Database, archive: Archive, journals: JournalReader) -> None:
        self._db = db
        self._archive = archive
        self._journals = journals

    async def load_earlier_turns(self, run: RunState, *, whole: bool = False) -> Past | None:
        """Put a conversation's earlier turns into the transcript of its run. Returns None for a run that is no turn.

        With `whole`, no snapshot is used, so no result is cut short.
        """
        conversation = run.created.conversation_id
        if run.created.parent_id or not conversation or not isinstance(run, AgentState):
            return None
        head = await self._read(conversation, run.created.run_id)
        is_archived = await self._recall(conversation, head)
        base = None if whole else await self._snapshot(run, conversation, head["has_snapshot"], is_archived)
        earlier: list[Loaded] = []
        async for ids in self._turns_before(conversation, run.created.run_id, head["turns"], is_archived):
            if base and (base_id := base.state.created.run_id) in ids:
                later = await self._load_all(ids[ids.index(base_id) + 1 :], run, whole)
                earlier[:0] = [await self._caught_up(base), *later]
                break
            earlier[:0] = await self._load_all(ids, run, whole)
            if reaches_last_cut(_states_of(earlier)):
                break
        continue_from(run, _states_of(earlier))
        return Past(sum(turn.folded_bytes for turn in earlier), int(head["fields"].get("deletions", 0)))

    async def _read(self, conversation: str, before: str) -> ConversationReply:
        return await self._db.script(ReadConversation(conversation=conversation, count=TURNS_AT_ONCE, before=before))

    async def _recall(self, conversation: str, head: ConversationReply) -> bool:
        """Return whether the archive has some of a conversation. The first turn to ask brings back its grants."""
        fields = head["fields"]
        may_be_there = head["has_archive"] or self._archive.exists  # A new Redis knows nothing of an old archive.
        if "recalled" in fields or not (cold := await self._archive.open() if may_be_there else None):
            return "is_archived" in fields
        is_archived = await cold.conversations.exists(conversation)
        bounded_by = await cold.conversations.bounded_by(conversation) if is_archived else None
        call = RecallConversation(conversation=conversation, is_archived=is_archived, bounded_by=bounded_by, grants={})
        if not (is_archived and await cold.grants.of_scopes(conversation)):
            await self._db.script(call)
            return is_archived
        async with cold.writing():  # Otherwise we might bring back a grant that is just being revoked.
            call.grants = (await cold.grants.of_scopes(conversation)).get(conversation, {})
            await self._db.script(call)
        return True

    async def _snapshot(self, run: RunState, conversation: str, in_redis: bool, is_archived: bool) -> Loaded | None:
        data = (await self._db.large_read(ReadBlob(conversation=conversation))).get("blob") if in_redis else None
        if data is None and is_archived and (cold := await self._archive.open()):
            data = await cold.conversations.snapshot(conversation)
        loaded = from_snapshot(data)
        return loaded if loaded and _has_enough_for(run, loaded) else None

    async def _turns_before(
        self, conversation: str, run_id: str, latest: Sequence[str], is_archived: bool
    ) -> AsyncGenerator[list[str]]:
        """Yield the ids of the turns before a run, in batches from the latest back. Each batch is oldest first."""
        ids = list(latest)
        while ids:
            yield ids
            run_id = ids[0]
            reply = await self._read(conversation, run_id)
            ids = list(reply["turns"])
            is_archived = is_archived or "is_archived" in reply["fields"]
        cold = await self._archive.open() if is_archived else None
        while cold and (ids := await cold.conversations.turn_ids(conversation, before=run_id, count=TURNS_AT_ONCE)):
            yield ids
            run_id = ids[0]

    async def _load_all(self, ids: Sequence[str], run: AgentState, whole: bool) -> list[Loaded]:
        return await asyncio.gather(*(self._load(run_id, run, whole) for run_id in ids))

    async def _load(self, run_id: str, run: AgentState, whole: bool) -> Loaded:
        try:
            loaded = await self._journals.load(run_id, use_snapshot=not whole)
            if loaded.snapshot_bytes and not _has_enough_for(run, loaded):
                loaded = await self._journals.load(run_id, use_snapshot=False)
        except RunNotFound as error:
            log.warning("a conversation goes on without an earlier turn: run=%s %s", run.created.run_id, error)
            return Loaded(lost_turn(run))
        loaded.folded_bytes += loaded.snapshot_bytes
        return loaded

    async def _caught_up(self, base: Loaded) -> Loaded:
        """The turn of the snapshot may have been resumed since."""
        try:
            return await self._journals.catch_up(base)
        except RunNotFound as error:
            log.warning("a conversation goes on from its snapshot: %s", error)
            return base


def _states_of(turns: Sequence[Loaded]) -> list[AgentState]:
    return [turn.state for turn in turns if isinstance(turn.state, AgentState)]


def _has_enough_for(run: RunState, earlier: Loaded) -> bool:
    """Return whether a snapshot has kept the whole text of every result that this run's agent shows."""
    return whole_cycles(earlier.state.created.agent) >= whole_cycles(run.created.agent)
