"""The agents that are defined in workers' plugins, and describing a run without starting it."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of
from jazz_workers.config.agents import Published
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.core.journal.entries import Created


async def published_agents(client: AsyncClient, *, detach: bool = False) -> Published:
    """With `detach`, no private worker is started to ask it."""
    return await connection_of(client).published(detach=detach)


async def trial_run(client: AsyncClient, options: SubmitOptions) -> Created:
    """Raise what `submit` would raise for these options, or return the run that it would make."""
    created, _ = await connection_of(client).build("hello", options)
    return created
