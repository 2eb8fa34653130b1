"""All the tools that a worker can reach, and which of them a run gets."""

import asyncio
import copy
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, cast

from jazz_workers.config.settings import Settings
from jazz_workers.core.context.offload import RETRIEVE_TOOL
from jazz_workers.core.journal.entries import Agent
from jazz_workers.errors import ToolError
from jazz_workers.store.redis.database import Database
from jazz_workers.tools.builtin.tool_search import MAX_TOOLS, search_tools
from jazz_workers.tools.framework.code import Registry
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.mcp.servers import McpServer

#: An agent that lists no more than this many tools gets the schemas of those it names in full, deferred or not.
FEW_TOOLS = 20
#: The most schemas that a run begins with. It leaves room in a request for the tools that the model loads.
MAX_SENT = MAX_TOOLS - FEW_TOOLS
_WILDCARD = re.compile(r"[*?\[]")


class Selection(NamedTuple):
    sent: list[Tool[..., Any]]  # whose schemas are in every request
    deferred: list[Tool[..., Any]]  # which the system prompt only lists
    notices: list[str]  # for the operator


class Toolbox:
    def __init__(self, settings: Settings, db: Database | None, registry: Registry) -> None:
        self._settings = settings
        self._registry: Mapping[str, Tool[..., Any]] = registry
        self.servers = {name: McpServer(name, settings, db) for name in settings.file.mcp}

    def with_own(self, tools: Registry) -> "Toolbox":
        """Return this toolbox as an agent sees it that brings tools of its own."""
        view = copy.copy(self)
        view._registry = ChainMap(tools, cast(Registry, self._registry))
        return view

    async def select(self, agent: Agent, *, has_chat: bool = False) -> Selection:
        """Choose the tools of an agent, in a stable order."""
        patterns = ["*"] if agent.tools is None else [pattern.lower() for pattern in agent.tools]
        offered, notices = await self._offered(agent, patterns)
        named = set(patterns)
        globs = [pattern for pattern in patterns if _WILDCARD.search(pattern)]
        chosen = [
            tool
            for name, tool in offered.items()
            if name.lower() in named
            or ((has_chat or not tool.needs_chat) and any(fnmatchcase(name.lower(), glob) for glob in globs))
        ]
        if unmatched := _unmatched(patterns, chosen):
            notices.append(f"the agent {agent.name} lists tools that are not available here: {', '.join(unmatched)}")
        return Selection(*self._sent_and_deferred(chosen, named), notices)

    def installed(self, name: str) -> Tool[..., Any] | None:
        """Return a tool by its name, if it is here without asking an MCP server."""
        return self._registry.get(name)

    async def find(self, name: str) -> Tool[..., Any]:
        """Return a tool by its name, or raise `ToolError`."""
        tool = self.installed(name)
        if not tool and (server := self._server_of(name)):
            tool = (await server.tools()).get(name)
        if not tool:
            raise ToolError(f"the tool {name} is no longer installed")
        return tool

    async def find_all(self, names: Sequence[str]) -> dict[str, Tool[..., Any]]:
        """Return these tools by name, without those that are not installed or whose server cannot be reached."""
        known = dict(self._registry)
        for server in filter(None, set(map(self._server_of, names))):
            tools, _ = await server.tools_or_problems()
            known = tools | known
        return {name: known[name] for name in names if name in known}

    async def aclose(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers.values()))

    async def _offered(self, agent: Agent, patterns: Sequence[str]) -> tuple[Registry, list[str]]:
        """Return the tools that an agent could have, and notices. Only servers that a pattern may match are asked."""
        offered = {
            name: tool
            for name, tool in self._registry.items()
            if not tool.is_offered or tool.is_offered(self._settings, agent)
        }
        servers = [server for server in self.servers.values() if any(_may_match(p, server.prefix) for p in patterns)]
        notices: list[str] = []
        for tools, problems in await asyncio.gather(*(server.tools_or_problems() for server in servers)):
            offered |= {name: tool for name, tool in tools.items() if name not in offered}
            notices += problems
        return offered, notices

    def _sent_and_deferred(
        self, chosen: Sequence[Tool[..., Any]], named: set[str]
    ) -> tuple[list[Tool[..., Any]], list[Tool[..., Any]]]:
        """Divide the chosen tools, and add `retrieve_tool_result` and `search_tools` wherever they are of use."""
        own = [tool for tool in chosen if tool.name not in (RETRIEVE_TOOL, search_tools.name)]
        never_deferred = named if len(named) <= FEW_TOOLS else set()
        sent = [tool for tool in own if not tool.deferred or tool.name.lower() in never_deferred][:MAX_SENT]
        sent_names = {tool.name for tool in sent}
        deferred = [tool for tool in own if tool.name not in sent_names]
        if own and RETRIEVE_TOOL in self._registry:
            sent.append(self._registry[RETRIEVE_TOOL])
        if deferred and search_tools.name in self._registry:
            sent.append(self._registry[search_tools.name])
        return sent, deferred

    def _server_of(self, name: str) -> McpServer | None:
        return next((server for server in self.servers.values() if name.startswith(server.prefix)), None)


def _unmatched(patterns: Sequence[str], tools: Sequence[Tool[..., Any]]) -> list[str]:
    names = {tool.name.lower() for tool in tools}
    return [p for p in patterns if p not in names and not any(fnmatchcase(name, p) for name in names)]


def _may_match(pattern: str, prefix: str) -> bool:
    """Return whether a pattern could match some name that begins with this prefix."""
    fixed = _WILDCARD.split(pattern)[0]
    return fixed.startswith(prefix) or (fixed != pattern and prefix.startswith(fixed))
