"""The agents that are defined in workers' plugins, and describing a run without starting it."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of, scoped_connection_of, session_of
from jazz_workers.config.agents import Published
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.core.journal.entries import Created, RunLimits


async def published_agents(client: AsyncClient, *, detach: bool = False) -> Published:
    """With `detach`, no private worker is started to ask it."""
    return await connection_of(client).published(detach=detach)


async def trial_run(client: AsyncClient, options: SubmitOptions) -> Created:
    """Raise what `submit` would raise for these options, or return the run that it would make."""
    scope, connection = scoped_connection_of(client)
    created, _ = await connection.build("hello", options, scope)
    return created


async def first_entry_of(client: AsyncClient, run_id: str) -> Created:
    """Return the first entry of a run, which has the agent and the rights with which it began."""
    return await (await session_of(client)).journals.created(run_id)


async def limits_of(client: AsyncClient, run_id: str) -> RunLimits:
    """Return the limits that a run has now, which a resume may have changed."""
    return (await (await session_of(client)).journals.load(run_id)).state.limits
