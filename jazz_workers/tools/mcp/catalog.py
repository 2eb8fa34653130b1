"""Listing what an MCP server offers, and calling it. Its resources are offered as two more tools."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, MCPError

from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.mcp.results import text_and_images, tool_result
from jazz_workers.tools.mcp.schemas import LIST_RESOURCES, READ_RESOURCE

MAX_PAGES = 100
MAX_LISTED = 2000
_RESOURCE_TOOLS: list[dict[str, Any]] = [
    {
        "name": LIST_RESOURCES,
        "description": "List this server's resources: files, records and documents.",
        "schema": {},
    },
    {
        "name": READ_RESOURCE,
        "description": "Read one of this server's resources by its URI.",
        "schema": {"properties": {"uri": {"type": "string"}}, "required": ["uri"]},
    },
]


async def list_tools(client: Client) -> list[dict[str, Any]]:
    offered = client.server_capabilities
    tools = [] if offered.resources and not offered.tools else await _all_pages(client.list_tools, "tools")
    listed = [{"name": tool.name, "description": tool.description, "schema": tool.input_schema} for tool in tools]
    return listed + _RESOURCE_TOOLS if offered.resources and await _resources(client, max_pages=1) else listed


async def call(client: Client, tool: str, arguments: dict[str, Any]) -> Returned:
    if tool == LIST_RESOURCES:
        return Returned("ok", "\n".join(await _resources(client)) or "It lists no resources.")
    if tool == READ_RESOURCE:
        text, images = text_and_images((await client.read_resource(str(arguments["uri"]))).contents)
        return Returned("ok", text or "It is empty.", images=images)
    return tool_result(await client.call_tool(tool, arguments))


async def _resources(client: Client, max_pages: int = MAX_PAGES) -> list[str]:
    """Describe each resource and each template in a line. Many servers answer only one of the two requests."""
    found = []
    with contextlib.suppress(MCPError):
        found += [(each.uri, each) for each in await _all_pages(client.list_resources, "resources", max_pages)]
    with contextlib.suppress(MCPError):
        templates = await _all_pages(client.list_resource_templates, "resource_templates", max_pages)
        found += [(each.uri_template, each) for each in templates]
    return [f"{uri}: {each.description or each.name}" for uri, each in found]


async def _all_pages(read: Callable[..., Awaitable[Any]], field: str, max_pages: int = MAX_PAGES) -> list[Any]:
    items: list[Any] = []
    cursors: list[str | None] = [None]
    while True:
        page = await read(cursor=cursors[-1])
        items += getattr(page, field)
        is_last = not page.next_cursor or page.next_cursor in cursors
        if is_last or len(cursors) >= max_pages or len(items) >= MAX_LISTED:
            return items[:MAX_LISTED]
        cursors.append(page.next_cursor)
