"""The flows that are defined in workers' plugins."""

from typing import Any

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of
from jazz_workers.config.agents import find_flow
from jazz_workers.core.api_models import Report
from jazz_workers.core.journal.entries import RunLimits


class FlowInfo(Report):
    name: str
    description: str | None
    input_schema: dict[str, Any]


async def describe_flows(client: AsyncClient, *, detach: bool = False) -> list[FlowInfo]:
    """With `detach`, no private worker is started to ask it."""
    flows = (await connection_of(client).published(detach=detach, flows=True)).values()
    return [
        FlowInfo(name=flow.name, description=flow.options.description, input_schema=flow.input_schema or {})
        for flow in flows
    ]


async def limits_of_flow(client: AsyncClient, name: str) -> RunLimits:
    """Return the limits of a published flow's run whose caller sets none."""
    flows = await connection_of(client).published(name, detach=True, flows=True)
    return find_flow(name, flows).options.over(RunLimits())
