"""The owner's hold on a run: its journal, and the state folded from it.

The state changes only after Redis has accepted the entries, with one exception. A *staged* entry is folded at once, and
goes to Redis with the next commit. So a reply shares its commit with the intent that follows from it, and a result with
the start of the next attempt. That puts off no checkpoint, by one rule: whoever is about to await anything other than a
commit calls `flush` first.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from jazz_workers.core.context.offload import without_body
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.state import RunState
from jazz_workers.errors import RedisFull
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.store.runs.checkpoints import Checkpoints
from jazz_workers.store.runs.journal_store import MAX_CLOCK_SKEW_MS, Fence, JournalStore, Receipt, Staged

if TYPE_CHECKING:
    from jazz_workers.runtime.tracing import Tracer


log = logging.getLogger(__name__)


def log_if_failed(run_id: str, ending: e.Ended) -> None:
    if ending.status == "failed":
        log.error("run failed: run=%s code=%s %s", run_id, ending.error_code, ending.error)


class JournalWriter:
    """The one writer of a claimed run. Every write raises `Fenced` if the claim is gone."""

    def __init__(
        self, journals: JournalStore, fence: Fence, state: RunState, checkpoints: Checkpoints, tracer: "Tracer | None"
    ) -> None:
        self.fence = fence
        self.state = state
        self.loaded = checkpoints.loaded
        self.last_entry: tuple[int, e.Entry] | None = None  # with its time
        #: False once an entry has let go of the run.
        self.held = True
        #: What the inbox held when it was last seen.
        self.unread: Sequence[e.Entry] = ()
        #: Whether a permit or money has been offered since the driver last looked.
        self.has_offer = False
        #: The longest wait among the ready runs of this run's queue.
        self.others_waited_ms = 0
        #: The model to which no budget and no limit applied at the last admission.
        self.unrestricted_model: str | None = None
        self._journals = journals
        self._checkpoints = checkpoints
        self._tracer = tracer
        #: Whether Redis's clock has been set during this claim. `now_ms` then goes on by the old one.
        self.clock_was_set = False
        #: How many entries from the inbox have been recorded.
        self.news_count = 0
        self._clock_offset_ms: float | None = None
        self._staged: Staged | None = None
        #: The staged results of side effects that Redis has not acknowledged.
        self.unrecorded_effects: list[e.Entry] = []

    @classmethod
    async def open(cls, services: Services, run_id: str, token: str) -> "JournalWriter":
        journals = services.journals
        loaded = await services.parked_flows.catch_up(journals, run_id) or await journals.load(run_id)
        state = loaded.state
        past = await journals.history.load_earlier_turns(state)
        fence = Fence(run_id, state.position, token, state.created.format)
        journal = cls(journals, fence, state, journals.checkpoints(loaded, past), services.tracer)
        await journal.check_inbox()
        return journal

    @property
    def now_ms(self) -> int:
        """The time on Redis's clock, which every time in the journal uses."""
        return int(time.monotonic() * 1000 + (self._clock_offset_ms or 0))

    async def check_inbox(self) -> None:
        self.unread = await self._journals.inbox(self.fence.run_id)

    def stage(self, entry: e.Entry, *, is_side_effect: bool = False) -> None:
        """Fold an entry now, and leave its writing to the next commit. It must stay valid even if news has come."""
        self._staged = self._staged or Staged(self.now_ms, [])
        self._staged.entries.append(entry)
        if is_side_effect:
            self.unrecorded_effects.append(entry)
        self._fold(entry, self._staged.at_ms)

    async def flush(self) -> None:
        """Write the staged entries, if there are any."""
        if self._staged:
            await self._commit(Plan(()))

    async def record(self, *facts: e.Entry, bodies: Mapping[str, str] | None = None) -> None:
        """Write what has happened, after whatever the inbox is known to hold."""
        await self._commit(Plan((*self.unread, *facts), bodies or {}), consumed=len(self.unread))

    async def decide(self, plan: Plan) -> bool:
        """Write a plan, unless the inbox has news that it did not take into account. Returns whether it was written."""
        return await self._commit(plan, decision=plan.is_decision)

    async def _commit(self, plan: Plan, *, consumed: int = 0, decision: bool = False) -> bool:
        entries, bodies, children, unadmitted = plan
        staged = self._staged
        sent_ms = None if self._clock_offset_ms is None else self.now_ms
        commit = partial(
            self._journals.commit,
            self.fence,
            staged=staged,
            consumed=consumed,
            decision=decision,
            children=children,
            run_name=self.state.created.name,
            writer_now_ms=sent_ms,
        )
        try:
            receipt = await commit(entries, bodies=bodies, unadmitted=unadmitted)
        except RedisFull:  # The run can do without the whole text of a long result.
            entries = tuple(map(without_body, entries))
            receipt = await commit(entries)
        self._staged = None  # Not before now: if this commit raises, a `flush` can still save them.
        self.unrecorded_effects.clear()
        self._apply(entries, receipt)
        self._follow_clock(sent_ms, receipt.now_ms)
        self.news_count += consumed
        if receipt.written or staged:
            self._checkpoints.note(receipt.commit_id, receipt.rows)
            has_intent = any(isinstance(entry, e.ToolStarted) for entry in entries)
            if not has_intent:  # Nothing delays a call after its intent.
                await self._checkpoints.save_if_due()
        return receipt.written

    def _apply(self, entries: Sequence[e.Entry], receipt: Receipt) -> None:
        if receipt.written:
            for entry in entries:
                self._fold(entry, receipt.at_ms)
        else:
            self.unrestricted_model = None  # The refusal may mean that a budget or a pause applies now.
        self.fence = receipt.fence
        self.unread = [e.decode(item) for item in receipt.unread]
        self.others_waited_ms = receipt.others_waited_ms

    def _follow_clock(self, sent_ms: int | None, redis_ms: int) -> None:
        """Redis read its clock between our sending and now. If it was far outside that span, it has been set.

        Otherwise ours is moved only as far as that span demands, so a reply that we get to late does not set it back.
        """
        if sent_ms is None or self._clock_offset_ms is None:
            self._clock_offset_ms = redis_ms - time.monotonic() * 1000
            return
        error_ms = max(0, redis_ms - self.now_ms) or min(0, redis_ms - sent_ms)
        if abs(error_ms) > MAX_CLOCK_SKEW_MS:
            self.clock_was_set = True
        else:
            self._clock_offset_ms += error_ms

    def _fold(self, entry: e.Entry, at_ms: int) -> None:
        if self._tracer:
            self._tracer.record(self.state, entry, at_ms)
        if isinstance(entry, e.Ended):
            log_if_failed(self.fence.run_id, entry)
        self.state.apply(entry, at_ms)
        self.last_entry = (at_ms, entry)
        self.has_offer |= isinstance(entry, e.Offered)
        self.held = not isinstance(entry, e.Released | e.Parked | e.Ended)
