"""Reading the pending approvals page by page."""

from collections.abc import Sequence

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import scoped_connection_of
from jazz_workers.core.api_models import Approval, RunSummary


async def page(client: AsyncClient, *, run: str | None, after: str | None, limit: int) -> list[Approval]:
    """List those that expire after the approval `after`. With `run`, only its own and its descendants'."""
    scope, connection = scoped_connection_of(client)
    session = await connection.session()
    last = await client.approval(after) if after else None
    run_id = await scope.run_id(session, run) if run else None
    return await scope.approvals(session, run_id, last, limit)


async def roots_of(client: AsyncClient, approvals: Sequence[Approval]) -> dict[str, RunSummary]:
    """Return the roots of approvals that this client has seen, by id. An approver may not see those runs otherwise."""
    _, connection = scoped_connection_of(client)
    session = await connection.session()
    headers = await session.runs.in_redis(list({approval.root_id for approval in approvals}))
    return {header.run_id: header.summary() for header in headers}
