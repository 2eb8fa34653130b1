"""What every handler of a bridge works with."""

from dataclasses import dataclass

from jazz_bridges.adapter import Adapter
from jazz_bridges.engine import Engine
from jazz_bridges.options import Options
from jazz_workers import AsyncClient, Mailbox, RunSummary


@dataclass(frozen=True)
class BridgeContext:
    client: AsyncClient
    engine: Engine
    box: Mailbox
    adapter: Adapter
    options: Options

    async def summary(self, run_id: str) -> RunSummary:
        run = await self.client.get(run_id)
        return await run.summary()
