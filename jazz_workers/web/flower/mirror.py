"""Keeping Flower's state equal to the store. Each look costs the same, however many runs are parked or have ended."""

import asyncio
import contextlib
import time
from itertools import islice

from jazz_workers.client.admin import monitoring
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.finding import MAX_LIST_LIMIT
from jazz_workers.core.api_models import UNFINISHED
from jazz_workers.errors import ArchiveUnavailable
from jazz_workers.web.flower.state import CURRENT_FOR_S, MAX_RUNS, FleetState

ARCHIVE_TIMEOUT_S = 1
MAX_NEW_PER_LOOK = 1000
#: Each look reads every run that has a worker, and takes this many of the others in turn. One that has succeeded can
#: only be deleted.
READ_PER_LOOK = {"running": MAX_RUNS, "queued": 1000, "waiting": 300, "failed": 100, "cancelled": 100, "succeeded": 20}


class Mirror:
    def __init__(self, client: AsyncClient, state: FleetState) -> None:
        self._client = client
        self._state = state
        self._versions: dict[str, object] = {}  # of the runs that Flower has, when it was last told of them
        self._turns: dict[str, dict[str, None]] = {status: {} for status in READ_PER_LOOK}  # each an ordered set
        self._looked_at = time.monotonic()

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._looked_at < CURRENT_FOR_S

    async def begin(self) -> None:
        """Look for the first time, also at the unfinished runs that are not among the newest."""
        page = await self._client.runs(UNFINISHED, limit=MAX_LIST_LIMIT)
        await self._read({run.run_id for run in page})
        while page.next_before and len(self._versions) < MAX_RUNS - MAX_NEW_PER_LOOK:
            page = await self._client.runs(UNFINISHED, limit=MAX_LIST_LIMIT, before=page.next_before)
            await self._read({run.run_id for run in page})
        await self.look()

    async def look(self) -> None:
        self._state.show_workers((await self._client.fleet()).workers)
        latest = await monitoring.latest_run_ids(self._client, MAX_NEW_PER_LOOK)
        in_turn = (islice(self._turns[status], count) for status, count in READ_PER_LOOK.items())
        await self._read(set(latest).difference(self._versions).union(*in_turn))
        self._looked_at = time.monotonic()

    async def queues(self, names: object) -> list[dict[str, object]]:
        """Answer Flower's page of the broker, where the hints in Celery's lists would be no count of runs."""
        queues = (await self._client.fleet()).queues
        return [
            {"name": q.name, "messages": q.queued, "messages_ready": q.queued, "consumers": q.workers} for q in queues
        ]

    async def _read(self, run_ids: set[str]) -> None:
        runs = await monitoring.snapshots(self._client, run_ids)
        with contextlib.suppress(ArchiveUnavailable, TimeoutError):  # Those that it has then stay as they were.
            async with asyncio.timeout(ARCHIVE_TIMEOUT_S):
                runs += await monitoring.archived_snapshots(self._client, run_ids.difference(_ids(runs)))
            for deleted in run_ids.difference(_ids(runs)):
                self._forget(deleted)
        for run in runs:
            self._leave_turns(run.run_id)
            self._turns[run.status][run.run_id] = None
            if run.run_id not in self._versions and len(self._versions) >= MAX_RUNS:
                self._forget(self._least_needed())
            if self._versions.get(run.run_id) != run.version:
                self._versions[run.run_id] = run.version
                self._state.show_run(run)

    def _least_needed(self) -> str:
        """Return the run that Flower has known for longest, and one that has finished if it has any."""
        has_finished = (run_id for run_id in self._versions if self._state.tasks.data[run_id].ready)
        return next(has_finished, next(iter(self._versions)))

    def _forget(self, run_id: str) -> None:
        self._leave_turns(run_id)
        if self._versions.pop(run_id, None):
            self._state.forget_run(run_id)

    def _leave_turns(self, run_id: str) -> None:
        for turns in self._turns.values():
            turns.pop(run_id, None)


def _ids(runs: list[monitoring.RunSnapshot]) -> set[str]:
    return {run.run_id for run in runs}
