"""The server of `jazz-workers mcp serve`, which offers each of our agents as an MCP tool."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from jazz_workers.cli.flags import MAX_CONVERSATIONS
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.settings import load_settings
from jazz_workers.errors import JazzError
from jazz_workers.ops.agent_list import agents_in_plugins, describe_agents
from jazz_workers.tools.mcp.schemas import safe_name

Conversation = Annotated[str | None, Field(description="Any name. Calls with the same one share their history.")]


async def serve_agents(workspace: Path, options: Mapping[str, Any]) -> None:
    check_options(options, SubmitOptions)
    server = MCPServer("jazz-workers")
    async with AsyncClient() as client:
        for agent in describe_agents(load_settings(), workspace, await agents_in_plugins(client)):
            ask = _tool_for(client, {**options, "agent": agent["name"], "workspace": workspace})
            name = safe_name(f"ask_{agent['name']}")
            server.add_tool(
                ask, name, description=f"Give a task to this agent: {agent['description']}", structured_output=False
            )
        await server.run_stdio_async()


def _tool_for(client: AsyncClient, options: dict[str, Any]) -> Callable[..., Awaitable[str]]:
    async def ask(prompt: str, conversation: Conversation = None) -> str:
        # The prefix keeps a caller out of the conversations of chats, whose names it might guess.
        thread: dict[str, Any] = {
            "conversation": conversation and f"mcp:{conversation}",
            "max_conversations": MAX_CONVERSATIONS,
        }
        try:
            run = await client.submit(prompt, **options | thread, on_message="queue", urgent=True)
        except JazzError as error:
            raise ToolError(str(error)) from error
        try:
            result = await run.result()
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True), contextlib.suppress(JazzError):
                await run.cancel()
            raise
        if not result.ok:
            raise ToolError(f"{result.error} [{result.error_code}, run {run.id}]\n{result.answer or ''}".strip())
        return result.answer or ""

    return ask
