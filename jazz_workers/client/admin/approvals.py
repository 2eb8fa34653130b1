"""Reading the pending approvals page by page."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import scoped_connection_of
from jazz_workers.core.api_models import Approval


async def page(client: AsyncClient, *, run: str | None, after: str | None, limit: int) -> list[Approval]:
    """List those that expire after the approval `after`. With `run`, only its own and its descendants'."""
    scope, connection = scoped_connection_of(client)
    session = await connection.session()
    last = await client.approval(after) if after else None
    run_id = await scope.run_id(session, run) if run else None
    return await scope.approvals(session, run_id, last, limit)
