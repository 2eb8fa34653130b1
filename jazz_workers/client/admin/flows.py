"""The flows that are defined in workers' plugins."""

from typing import Any

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of, scoped_connection_of
from jazz_workers.config.run_options import FlowOptions
from jazz_workers.core.api_models import Report
from jazz_workers.core.journal.entries import Created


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


async def trial_flow_run(client: AsyncClient, name: str, input: object, options: FlowOptions) -> Created:
    """Raise what `start` would raise, or return the run that it would make."""
    scope, connection = scoped_connection_of(client)
    created, _ = await connection.build_flow(name, input, options, scope)
    return created
