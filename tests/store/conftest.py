import pytest

from jazz_workers.config.jazz_toml import ConfigFile
from jazz_workers.core.journal import entries as e
from jazz_workers.store.runs.journal_store import Arrival, Fence
from jazz_workers.store.runs.run_ids import new_run_id
from jazz_workers.store.stores import Stores
from jazz_workers.store.workers.leases import Identity, Leases


class Store:
    """The store on a real Redis, with no worker. Hints are collected instead of sent."""

    def __init__(self, fleet):
        self.keys, self.hints = fleet.store, []
        self.db = fleet.store.database(self._collect)
        stores = Stores(self.db, ConfigFile())
        self.journals, self.leases, self.runs = stores.journals, Leases(self.db), stores.runs

    async def _collect(self, hints):
        self.hints += [hint[:3] for hint in hints]

    async def submit(self, key=None, principal="operator"):
        run_id, agent = new_run_id(), e.Agent(name="a", instructions="i")
        created = e.Created(run_id=run_id, root_id=run_id, prompt="p", agent=agent, workspace="/", principal=principal)
        return await self.journals.create(created, Arrival("default", key=key))

    async def join(self, *workers, lease_ms=60_000, presence=False):
        for worker in workers:
            await self.leases.join(worker, Identity(worker, "host", 1, ("default",), 1), lease_ms, presence=presence)

    async def claim(self, run_id, worker, token=None):
        return await self.leases.claim(run_id, worker, token or f"token-{worker}", suspect_after=2)

    async def owned(self, worker="a", presence=False):
        await self.join(worker, presence=presence)
        run_id = await self.submit()
        assert await self.claim(run_id, worker) == "claimed"
        return Fence(run_id, 1, f"token-{worker}")

    def send_everything_twice(self):
        """As redis-py would if each first reply were lost."""
        once = self.db._retry_during_outage

        async def twice(attempt):
            await once(attempt)
            return await once(attempt)

        self.db._retry_during_outage = twice


@pytest.fixture
def store(fleet):
    """These tests put the store into states that no run could leave behind, so they are spared the key-leak check."""
    yield Store(fleet)
    for key in fleet.store.all_keys():
        key.delete()
