"""What Flower and Prometheus are shown of the fleet, and the one command that Flower may give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import session_of
from jazz_workers.core.api_models import FleetInfo, RunSummary
from jazz_workers.core.chats import BRIDGES
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.store.metrics import gauges
from jazz_workers.store.metrics.gauges import LATENCY_BOUNDS as LATENCY_BOUNDS
from jazz_workers.store.metrics.gauges import Gauges as Gauges
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.header import Header


class RunVersion(NamedTuple):
    """This differs between two snapshots of a run if the run has changed between them."""

    status: str
    position: int
    cost_nanousd: int


class RunSnapshot:
    """A run at one moment. It is cheap to make, so that thousands can be compared every second."""

    def __init__(self, header: Header, worker_names: Mapping[str, str]) -> None:
        self._header = header
        self.run_id = header.run_id
        self.root_id = header.fields["root_id"]
        self.worker = worker_names.get(header.fields.get("owner", ""))
        self.version = RunVersion(header.fields["status"], header.position, header.number("cost_nanousd"))

    def summary(self) -> RunSummary:
        return self._header.summary()


async def latest_run_ids(client: AsyncClient, count: int) -> list[str]:
    """Return the ids of the newest runs, sub-agents included."""
    session = await session_of(client)
    return await session.runs.latest_ids(count)


async def snapshots(client: AsyncClient, run_ids: Sequence[str]) -> list[RunSnapshot]:
    """Read these runs. One that has expired is left out."""
    session = await session_of(client)
    headers = await session.runs.headers(run_ids)
    worker_names = await session.leases.names()
    return [RunSnapshot(header, worker_names) for header in headers]


async def cancel_if_unfinished(client: AsyncClient, run_id: str) -> None:
    session = await session_of(client)
    await cancellation.cancel(session.runs, session.journals, run_id, OPERATOR)


async def read_gauges(client: AsyncClient, fleet: FleetInfo) -> Gauges:
    session = await session_of(client)
    return await gauges.gauges(session.db, {*BRIDGES, *(bridge.service for bridge in fleet.bridges)})
