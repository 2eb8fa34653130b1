"""Listing the tools that a worker with our settings would give an agent."""

import contextlib

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import session_of
from jazz_workers.client.validation import find_workspace
from jazz_workers.config.agents import load_agent
from jazz_workers.store import published_agents
from jazz_workers.tools.builtin.handoff import hand_off
from jazz_workers.tools.framework.registry import load_code_quietly
from jazz_workers.tools.toolbox import Selection, Toolbox


async def tools_of_agent(client: AsyncClient, agent: str | None, workspace: str | None) -> Selection:
    session = await session_of(client)
    settings = session.settings
    code = load_code_quietly(settings)
    in_plugins = await published_agents.find(session.db) | {name: each.definition for name, each in code.agents.items()}
    definition = load_agent(settings, find_workspace(workspace), agent, in_plugins)
    recorded = definition.as_recorded(settings.redact)
    own = code.agents[definition.name].tools if definition.published and definition.name in code.agents else {}
    toolbox = Toolbox(settings, session.db, code.tools | dict(own))
    async with contextlib.aclosing(toolbox):
        selection = await toolbox.select(recorded)
    return selection._replace(sent=[*selection.sent, hand_off]) if recorded.handoffs else selection
