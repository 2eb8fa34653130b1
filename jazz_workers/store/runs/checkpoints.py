"""Packing a journal and taking snapshots, which its writer does from what it has in memory.

Neither changes what the journal says, so either may be skipped or lost at any time.
"""

import logging

from jazz_workers.core.agent import snapshot
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.programs import snapshot_of
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.script import Blob
from jazz_workers.store.runs import pages
from jazz_workers.store.runs.history import Past
from jazz_workers.store.runs.journal_reader import Loaded
from jazz_workers.store.runs.scripts import Checkpoint, PackedPage

log = logging.getLogger(__name__)

#: Journals of less than this are as quick to fold as a snapshot is to read.
MIN_WORTH_BYTES = 32 * 1024
#: While a run goes on, a snapshot is due after this much, or after a share of the last one's size if that is more.
#: So what snapshots write stays in proportion to what the run writes.
DUE_AFTER_BYTES = 128 * 1024
DUE_AFTER_SHARE = 0.25


class Checkpoints:
    def __init__(self, db: Database, loaded: Loaded, past: Past | None) -> None:
        self._db = db
        self.loaded = loaded
        self._past = past
        self._own_bytes = loaded.snapshot_bytes + loaded.folded_bytes
        self._commit = ""
        self._is_packed = loaded.state.created.format > 1  # An older client reads format 1 from the stream.

    def note(self, commit: str, rows: list[pages.Row]) -> None:
        """Take note of a commit that was written."""
        size = sum(len(row.text) for row in rows)
        self._commit = commit
        self._own_bytes += size
        self.loaded.folded_bytes += size
        if self._is_packed:
            self.loaded.unpacked += rows

    async def save_if_due(self) -> None:
        """Call this only when the state has been given all that `note` has."""
        loaded = self.loaded
        state = loaded.state
        if not (state.ended or loaded.folded_bytes >= max(DUE_AFTER_BYTES, loaded.snapshot_bytes * DUE_AFTER_SHARE)):
            return
        try:
            await self._save()
        except Exception:  # The run does not depend on it.
            log.exception("the journal was not packed: run=%s", state.created.run_id)
        loaded.folded_bytes = 0

    async def _save(self) -> None:
        loaded = self.loaded
        state = loaded.state
        agent = state if isinstance(state, AgentState) else None
        own = snapshot_of(state) if self._own_bytes >= MIN_WORTH_BYTES else None
        past = self._past if state.ended else None
        is_past_due = past and past.folded_bytes + self._own_bytes >= MIN_WORTH_BYTES
        unpacked = loaded.unpacked if self._is_packed else []
        after = state.position - len(unpacked)
        call = Checkpoint(
            run=state.created.run_id,
            commit=self._commit,
            after=after,
            pages=[PackedPage(last=page.last, blob=Blob(pages.pack(page))) for page in pages.split(after, unpacked)],
            snapshot=Blob(pages.compress(own)) if own else None,
            past=Blob(pages.compress(snapshot.of_conversation(agent))) if agent and is_past_due else None,
            deletions=past.deletions if past else 0,
        )
        if (unpacked or own or is_past_due) and (await self._db.script(call))["status"] == "ok":
            loaded.snapshot_bytes = len(own or b"")
            loaded.unpacked = []
