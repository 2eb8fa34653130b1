"""Listing the agents that a workspace sees."""

import logging
from pathlib import Path

from jazz_workers.client.admin.agents import published_agents
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of
from jazz_workers.config.agents import GENERAL, Published, agent_files, load_agent
from jazz_workers.config.settings import Settings
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ConfigError, JazzError

log = logging.getLogger(__name__)


async def agents_in_plugins(client: AsyncClient) -> Published:
    """Ask for the agents that workers have published. If that fails, it is logged, and there are none."""
    settings = connection_of(client).settings
    try:
        return await published_agents(client) if settings.address or settings.file.plugins else {}
    except JazzError as error:
        log.warning("the agents of plugins are left out: %s", error)
        return {}


def describe_agents(settings: Settings, workspace: Path, published: Published) -> list[dict[str, str | None]]:
    """Return each agent's name, model, description and path. A broken one is logged and left out."""
    files = agent_files(settings, workspace)
    rows = []
    for name in dict.fromkeys([GENERAL, *files, *published]):
        try:
            agent = load_agent(settings, workspace, name, published)
        except ConfigError as error:
            log.warning("%s", error)
            continue
        description = agent.options.description or excerpt(agent.instructions, 200)
        path = str(files[name]) if name in files and not agent.published else None
        rows.append({"name": name, "model": agent.options.model, "description": description, "path": path})
    return rows
