"""What Flower and Prometheus are shown of the fleet."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import session_of
from jazz_workers.core.api_models import FleetInfo, RunSummary
from jazz_workers.core.chats import BRIDGES
from jazz_workers.store.metrics import gauges
from jazz_workers.store.metrics.gauges import LATENCY_BOUNDS as LATENCY_BOUNDS
from jazz_workers.store.metrics.gauges import Gauges as Gauges
from jazz_workers.store.runs.header import Header

if TYPE_CHECKING:
    from celery import Celery


class RunSnapshot:
    """A run at one moment. It is cheap to make, so that thousands can be compared every second."""

    def __init__(self, header: Header, holders: Mapping[str, str]) -> None:
        self._header = header
        self.run_id = header.run_id
        self.root_id = header.fields["root_id"]
        self.status = header.fields["status"]
        #: The worker that has it, or that ended it. A worker of format 1 leaves no name behind.
        self.worker = header.last_worker if header.finished else holders.get(header.run_id)
        #: This differs between two snapshots of a run if the run has changed between them.
        self.version = (self.status, self.worker, header.position, header.number("cost_nanousd"))

    def summary(self) -> RunSummary:
        return self._header.summary()


async def celery_app(client: AsyncClient) -> "Celery":
    """Return the app through which this fleet's workers answer Celery's monitors."""
    from jazz_workers.celery import monitor_app

    session = await session_of(client)
    return monitor_app(session.db.address, session.settings.namespace)


async def latest_run_ids(client: AsyncClient, count: int) -> list[str]:
    """Return the ids of the newest runs, sub-agents included."""
    session = await session_of(client)
    return await session.runs.latest_ids(count)


async def snapshots(client: AsyncClient, run_ids: Collection[str]) -> list[RunSnapshot]:
    """Read those of these runs that are in Redis, and all that workers hold, oldest first."""
    session = await session_of(client)
    holders = await session.leases.holders()
    return [RunSnapshot(header, holders) for header in await session.runs.in_redis(sorted({*run_ids, *holders}))]


async def archived_snapshots(client: AsyncClient, run_ids: Collection[str]) -> list[RunSnapshot]:
    """Read runs that Redis does not have. One that has been deleted is left out."""
    session = await session_of(client)
    return [RunSnapshot(header, {}) for header in await session.runs.headers(sorted(run_ids))]


async def read_gauges(client: AsyncClient, fleet: FleetInfo) -> Gauges:
    session = await session_of(client)
    return await gauges.gauges(session.db, {*BRIDGES, *(bridge.service for bridge in fleet.bridges)})
