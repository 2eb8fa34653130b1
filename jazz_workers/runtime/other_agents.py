"""The agents that a run can name, for a sub-agent or a handoff: the files that it sees, and those of plugins."""

import asyncio
import contextlib
from collections.abc import Iterable

from jazz_workers.config.agents import AgentDefinition, Published, agent_files, folder_for_agents, load_agent
from jazz_workers.core.agent.handoffs import MAX_HANDOFFS, successor
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.needs import needs_folder
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import ConfigError, ToolError
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.store import published_agents

MAX_LISTED = 100
MAX_LISTING_CHARS = 6000


class OtherAgents:
    def __init__(self, services: Services, run: RunState) -> None:
        self._services = services
        self._run = run
        self._workspace = folder_for_agents(services.settings, run.created)

    async def find(self, name: str) -> AgentDefinition:
        """Raises `ToolError` or `ConfigError`. A model may give a name, and never a path."""
        return await asyncio.to_thread(self._load, name.lower(), await self.published())

    async def describe(self, names: Iterable[str] | None = None) -> dict[str, str]:
        """Return what each of these agents is for, or each that there is. One that does not load is left out."""
        return await asyncio.to_thread(self._describe, names, await self.published())

    async def handoff_to(self, name: str) -> e.HandedOff:
        run = self._run
        assert isinstance(run, AgentState)
        if run.handoffs.pending:
            raise ToolError(f"you have already handed off to {run.handoffs.pending.name}")
        if run.handoffs.count >= MAX_HANDOFFS:
            raise ToolError(f"this request has been handed off {MAX_HANDOFFS} times; answer it yourself")
        target = (await self.find(name)).as_recorded(self._services.settings.redact)
        agent = successor(run.created.agent, target)
        return e.HandedOff(agent=agent, needs_folder=needs_folder(run.created.model_copy(update={"agent": agent})))

    async def published(self) -> Published:
        own = {name: agent.definition for name, agent in RunCode(self._services, self._run).agents.items()}
        return await published_agents.find(self._services.db) | own

    def _names(self, published: Published) -> list[str]:
        return sorted({*agent_files(self._services.settings, self._workspace), *published})

    def _load(self, name: str, published: Published) -> AgentDefinition:
        if name not in (known := self._names(published)):
            raise ToolError(f"there is no agent named {name!r}{suggestion(name, known)}")
        return load_agent(self._services.settings, self._workspace, name, published)

    def _describe(self, names: Iterable[str] | None, published: Published) -> dict[str, str]:
        known = self._names(published)
        wanted = [name for name in known if name != self._run.created.agent.name] if names is None else list(names)
        described = {}
        for name in [name for name in wanted if name in known][:MAX_LISTED]:
            with contextlib.suppress(ConfigError):
                agent = load_agent(self._services.settings, self._workspace, name, published)
                described[name] = self._services.settings.redact(agent.options.description or "")
        return described


def with_agents(spec: e.ToolSpec, agents: dict[str, str], *, only_these: bool) -> e.ToolSpec:
    """Tell the model which agents the parameter `agent` of a tool can name."""
    if not agents:
        return spec
    room = min(300, MAX_LISTING_CHARS // len(agents))
    lines = [f"- {name}: {excerpt(purpose, room)}" if purpose else f"- {name}" for name, purpose in agents.items()]
    properties = spec.parameters["properties"]
    parameters = spec.parameters | {"properties": properties | {"agent": properties["agent"] | {"enum": [*agents]}}}
    return e.ToolSpec(
        name=spec.name,
        description="\n".join([spec.description, "The agents are:", *lines]),
        parameters=parameters if only_these else spec.parameters,
    )
