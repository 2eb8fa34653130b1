"""The commands that runs have left running on this worker.

A command lasts while its run is on this worker, and through a wait of a bounded length: a server is of no use if each
approval ends it. The journal knows which commands the model takes to be running, and it is told of those that are lost.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

from jazz_workers.store.runs.run_index import Runs
from jazz_workers.tools.builtin.shell.process import Process

MAX_WAIT_S = 30 * 60
LOOK_EVERY_S = 0.5


class BackgroundCommands:
    def __init__(self) -> None:
        self._by_run: dict[str, dict[str, Process]] = {}
        self._driven_at: dict[str, float] = {}  # when each of those runs was last seen on this worker

    def of(self, run_id: str) -> Mapping[str, Process]:
        return self._by_run.get(run_id, {})

    def keep(self, run_id: str, call_id: str, process: Process) -> None:
        """Any thread may call this."""
        self._driven_at[run_id] = time.monotonic()
        self._by_run.setdefault(run_id, {})[call_id] = process

    def end(self, run_id: str) -> None:
        self._driven_at.pop(run_id, None)
        for process in list(self._by_run.pop(run_id, {}).values()):
            process.kill()

    async def watch_forever(self, runs: Runs, lease_id: Callable[[], str]) -> None:
        """End the commands of each run that has finished, gone to another worker, or waited too long."""
        try:
            while True:
                await asyncio.sleep(LOOK_EVERY_S)
                if run_ids := list(self._by_run):
                    await self._look_at(runs, lease_id(), run_ids)
        finally:
            for run_id in list(self._by_run):
                self.end(run_id)

    async def _look_at(self, runs: Runs, worker: str, run_ids: list[str]) -> None:
        owners = {
            header.run_id: header.fields.get("owner") for header in await runs.in_redis(run_ids) if not header.finished
        }
        for run_id in run_ids:
            if owners.get(run_id) == worker and run_id in self._by_run:
                self._driven_at[run_id] = time.monotonic()
            is_waiting_or_ours = run_id in owners and owners[run_id] in (None, worker)
            if not is_waiting_or_ours or time.monotonic() - self._driven_at.get(run_id, 0) > MAX_WAIT_S:
                self.end(run_id)
