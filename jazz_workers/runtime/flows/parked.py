"""The long flows that a worker has parked lately, with their code still suspended.

If one comes back to this worker, only the new entries are read and replayed. So a flow that waits a thousand times
costs in proportion to that, and not to its square. It is a cache: any worker can take any flow from its journal.
"""

import time
from typing import TYPE_CHECKING, NamedTuple

from jazz_workers.core.flow.state import FlowState
from jazz_workers.store.runs.journal_reader import JournalReader, Loaded

if TYPE_CHECKING:
    from jazz_workers.runtime.flows.replay import Replay

#: A shorter flow is replayed at each wake, which costs little and shows at once if its code is not repeatable.
MIN_STEPS = 50
MAX_STEPS_IN_ALL = 200_000
MAX_BYTES_IN_ALL = 64 * 2**20
KEEP_S = 600


class _Parked(NamedTuple):
    loaded: Loaded
    replay: "Replay"
    parked_ms: int  # the time of its last entry
    steps: int
    size: int
    kept_until: float


class ParkedFlows:
    def __init__(self) -> None:
        self._by_run: dict[str, _Parked] = {}  # the oldest first
        self._claimed: dict[str, Replay] = {}

    def keep(self, loaded: Loaded, replay: "Replay", parked_ms: int) -> None:
        run = loaded.state
        assert isinstance(run, FlowState)
        if run.size < MIN_STEPS:
            return replay.close()
        size = loaded.snapshot_bytes + loaded.folded_bytes
        self._by_run[run.created.run_id] = _Parked(loaded, replay, parked_ms, run.size, size, time.monotonic() + KEEP_S)
        return self.tidy()

    async def catch_up(self, journals: JournalReader, run_id: str) -> Loaded | None:
        """Bring a kept flow's state up to date. Its replay is then to be had from `take_replay`."""
        parked = self._by_run.pop(run_id, None)
        if parked is None:
            return None
        self._claimed[run_id] = parked.replay
        position = parked.loaded.state.position
        last = [(record.at_ms, record.entry.kind) for record in await journals.read(run_id, position - 1, position)]
        is_same_journal = last == [(parked.parked_ms, "parked")]  # A failover may have lost its end.
        return await journals.catch_up(parked.loaded) if is_same_journal else None

    def take_replay(self, run_id: str) -> "Replay | None":
        return self._claimed.pop(run_id, None)

    def tidy(self) -> None:
        """Forget those that are old, and the oldest of the others if they are too many."""
        steps = sum(parked.steps for parked in self._by_run.values())
        size = sum(parked.size for parked in self._by_run.values())
        for run_id, parked in list(self._by_run.items()):
            if steps <= MAX_STEPS_IN_ALL and size <= MAX_BYTES_IN_ALL and time.monotonic() < parked.kept_until:
                return
            steps -= parked.steps
            size -= parked.size
            self._by_run.pop(run_id).replay.close()
