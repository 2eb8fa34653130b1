"""One configured MCP server: its tools as the fleet last saw them, and a connection while it is in use."""

import asyncio
import hashlib
import importlib
import json
import logging
import time
from functools import partial
from typing import TYPE_CHECKING, Any

from jazz_workers.config.settings import Settings
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import JazzError, ToolError
from jazz_workers.store import mcp_tool_lists
from jazz_workers.store.redis.database import Database
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Returned, interrupted_request
from jazz_workers.tools.mcp.failures import Refused, SessionExpired
from jazz_workers.tools.mcp.schemas import RESOURCE_TOOLS, McpParameters, safe_name

if TYPE_CHECKING:
    from jazz_workers.tools.mcp.connection import Connection

log = logging.getLogger(__name__)

#: How long a worker trusts its copy of a server's tool list, or its failure to get one.
FRESH_FOR_S = 30
MAX_WAIT_FOR_NEW_LIST_S = 2
MAX_DESCRIPTION_CHARS = 2000
Tools = dict[str, Tool[..., Any]]


class McpServer:
    def __init__(self, name: str, settings: Settings, db: Database | None) -> None:
        self.name = name
        self.prefix = f"mcp_{name}_"
        self.section = settings.file.mcp[name]
        self._settings = settings
        self._db = db
        identity = self.section.model_dump_json(include={"command", "args", "env", "cwd", "url", "headers"})
        self._key = f"{name}:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        self._connection: Connection | None = None
        self._retired: list[Connection] = []  # They may still have calls under way.
        self._relisting: asyncio.Task[None] | None = None
        self._has_new_tools = False
        self._connecting = asyncio.Lock()
        self._looked_at = -float(FRESH_FOR_S)
        self._failure = ""
        self._listed: str | None = None  # the server's tool list, as JSON
        self._tools: Tools = {}
        self._notices: list[str] = []

    async def tools(self) -> Tools:
        """Return the server's tools, or raise `ToolError`. It connects only if no worker has listed them yet."""
        if not await self._refresh_list():
            async with self._connecting:
                if self._listed is None and not self._failure:
                    await self._connect()
        if self._listed is None:
            raise ToolError(self._failure)
        return self._tools

    async def tools_or_problems(self) -> tuple[Tools, list[str]]:
        """Return the server's tools, and notices for the operator. A server that cannot be reached has no tools."""
        try:
            return await self.tools(), self._notices
        except ToolError as error:
            return {}, [f"{error}; going on without its tools"]

    async def known_tools(self) -> Tools | None:
        """Return the tools that some worker has listed, or None if none has. It never connects."""
        return self._tools if await self._refresh_list() else None

    async def connected(self) -> "Connection":
        """Return a connection that works, and open one if need be."""
        async with self._connecting:
            known = self._connection
            if known and known.is_open and (known.is_busy or await known.is_responsive()):
                return known
            return await self._connect()

    async def close(self) -> None:
        if self._relisting:
            self._relisting.cancel()
        await asyncio.gather(*(each.close() for each in (self._connection, *self._retired) if each))

    async def _refresh_list(self) -> bool:
        """Take the fleet's list from Redis if ours is stale. Returns whether there is a list."""
        if self._relisting and not self._relisting.done():
            await asyncio.wait([self._relisting], timeout=MAX_WAIT_FOR_NEW_LIST_S)
        if time.monotonic() - self._looked_at >= FRESH_FOR_S:
            if self._db and (listed := await mcp_tool_lists.recall(self._db, self._key)):
                await self._adopt(listed)
            self._looked_at = time.monotonic()
            self._failure = ""
        return self._listed is not None

    async def _connect(self) -> "Connection":
        """Open a new connection, and list the tools afresh for the whole fleet."""
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
        if old := self._connection:
            old.retire()
            self._retired = [each for each in (old, *self._retired) if not each.has_ended]
            if not old.is_busy:
                await old.close()  # Two copies of a program may need the same file or port.
        connection: Connection = module.Connection(self.name, self._settings, self._db, self._on_new_tools)
        self._connection = connection
        try:
            await self._list(connection)
        except ToolError as error:
            await connection.close()
            self._looked_at = time.monotonic()
            self._failure = self._settings.redact(f"the MCP server {self.name}: {error}")
            log.warning("%s", self._failure)
            raise ToolError(self._failure) from error
        return connection

    async def _list(self, connection: "Connection") -> None:
        listed = self._settings.redact(json.dumps(await connection.list_tools(), ensure_ascii=False))
        await self._adopt(listed)
        if self._db:
            await mcp_tool_lists.keep(self._db, self._key, listed)

    def _on_new_tools(self) -> None:
        self._has_new_tools = True
        if not self._relisting or self._relisting.done():
            self._relisting = asyncio.create_task(self._list_again())

    async def _list_again(self) -> None:
        while self._has_new_tools and self._connection and self._connection.is_open:
            self._has_new_tools = False
            try:
                await self._list(self._connection)
            except JazzError as error:
                log.warning("the MCP server %s: %s", self.name, self._settings.redact(str(error)))
            if self._has_new_tools:  # A server may announce a change with every list.
                await asyncio.sleep(1)

    async def _adopt(self, listed: str) -> None:
        """Define the tools of a list, unless it is the one that they were last defined from."""
        if listed != self._listed:
            self._tools, self._notices = await asyncio.to_thread(self._define_all, listed)
            self._listed = listed

    def _define_all(self, listed: str) -> tuple[Tools, list[str]]:
        """Return the tools of a list, and notices for the operator. Thousands of schemas take seconds."""
        entries = json.loads(listed)
        names = [RESOURCE_TOOLS.get(entry["name"], entry["name"]) for entry in entries]
        notices = [
            f"[mcp.{self.name}] risks names {name!r}, which the server does not have{suggestion(name, names)}"
            for name in sorted(self.section.risks.keys() - names)
        ]
        tools: Tools = {}
        for entry in entries:
            try:
                tool = self._define(**entry)
            except ValueError as error:
                name = excerpt(entry["name"], 80)
                notices.append(f"the tool {name} of the MCP server {self.name} is left out: {error}")
            else:
                tools.setdefault(tool.name, tool)
        return tools, notices

    def _define(self, name: str, description: str | None, schema: dict[str, Any]) -> Tool[..., Any]:
        """Make a `Tool`. Its risk comes from the settings. A server's claim that a tool is harmless is not trusted."""
        section = self.section
        shown = RESOURCE_TOOLS.get(name, name)
        risk = section.risks.get(shown, section.risk)
        repeatable = name in RESOURCE_TOOLS or (
            risk == "read-only" if section.repeatable is None else section.repeatable
        )
        return Tool(
            function=partial(self._call, name, repeatable),
            name=safe_name(self.prefix + shown),
            description=(description or name)[:MAX_DESCRIPTION_CHARS],
            signature=McpParameters(schema),
            risk=risk,
            repeatable=repeatable,
            timeout_s=section.timeout_ms / 1000,
            deferred=True,
            source=self.name,
        )

    async def _call(self, tool: str, repeatable: bool, /, **arguments: Any) -> Returned:
        may_retry = True
        while True:
            connection = await self.connected()
            try:
                return await connection.call(tool, arguments)
            except Refused as error:
                if not (may_retry and isinstance(error, SessionExpired)):
                    return Returned("error", f"Error: {error}")
                may_retry = False
            except ToolError as error:
                return interrupted_request(f"The MCP server {self.name} failed: {error}", repeatable=repeatable)
