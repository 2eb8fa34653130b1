"""The agents that are defined in workers' plugins, and describing a run without starting it."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of, scoped_connection_of, session_of
from jazz_workers.config.agents import Published
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.core.journal.entries import Created


async def published_agents(client: AsyncClient, *, detach: bool = False) -> Published:
    """With `detach`, no private worker is started to ask it."""
    return await connection_of(client).published(detach=detach)


async def trial_run(client: AsyncClient, options: SubmitOptions) -> Created:
    """Raise what `submit` would raise for these options, or return the run that it would make."""
    scope, connection = scoped_connection_of(client)
    created, _ = await connection.build("hello", options, scope)
    return created


async def terms_of(client: AsyncClient, run_id: str) -> Created:
    """Return the first entry of a run, which has its agent and its rights, with the limits that it has now."""
    journals = (await session_of(client)).journals
    first = (await journals.load(run_id, 1, use_snapshot=False)).state.created  # A handoff changes the later state's.
    return first.model_copy(update={"limits": (await journals.load(run_id)).state.limits})
