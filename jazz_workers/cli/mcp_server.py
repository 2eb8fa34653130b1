"""The server of `jazz-workers mcp serve`, which offers each of our agents as an MCP tool."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from jazz_workers.cli.flags import MAX_CONVERSATIONS
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.settings import load_settings
from jazz_workers.core.labels import WAIT_LABELS, totals_of
from jazz_workers.errors import JazzError
from jazz_workers.ops.agent_list import agents_in_plugins, describe_agents
from jazz_workers.tools.mcp.schemas import safe_name

PROGRESS_EVERY_S = 5
_LABEL = {"source": "mcp"}

Conversation = Annotated[str | None, Field(description="Any name. Calls with the same one share their history.")]


async def serve_agents(workspace: Path, options: Mapping[str, Any]) -> None:
    check_options(options, SubmitOptions)
    server = MCPServer("jazz-workers")
    async with AsyncClient() as client:
        calls = _Calls(client)
        for agent in describe_agents(load_settings(), workspace, await agents_in_plugins(client)):
            ask = calls.tool_for({**options, "agent": agent["name"], "workspace": workspace})
            name = safe_name(f"ask_{agent['name']}")
            server.add_tool(
                ask, name, description=f"Give a task to this agent: {agent['description']}", structured_output=False
            )
        server.add_tool(calls.resume_run, structured_output=False)
        await server.run_stdio_async()


class _Calls:
    """The MCP tools that start and resume runs.

    A host cancels a call when its user does, and also when it tires of waiting. So the run stops, and can go on.
    """

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._latest: str | None = None  # of the runs whose answer the host has yet to get

    def tool_for(self, options: dict[str, Any]) -> Callable[..., Awaitable[types.CallToolResult]]:
        async def ask(ctx: Context, prompt: str, conversation: Conversation = None) -> types.CallToolResult:
            # The prefix keeps a caller out of the conversations of chats, whose names it might guess.
            thread: dict[str, Any] = {
                "conversation": conversation and f"mcp:{conversation}",
                "max_conversations": MAX_CONVERSATIONS,
            }
            try:
                run = await self._client.submit(
                    prompt, **options | thread, on_message="queue", urgent=True, metadata=_LABEL
                )
            except JazzError as error:
                raise ToolError(str(error)) from error
            return await self._answer_of(run, ctx)

        return ask

    async def resume_run(self, ctx: Context, run_id: str | None = None) -> types.CallToolResult:
        """Go on with a task whose call has timed out, by default the latest. What it has done is not done again."""
        if not (run_id := run_id or self._latest):
            raise ToolError("no call has been interrupted; give the run_id")
        try:
            run = await self._client.get(run_id)
            summary = await run.summary()
            if summary.metadata != _LABEL:
                raise ToolError(f"run {run.id} was not started through MCP")
            if summary.status == "cancelled":
                await run.resume()
        except JazzError as error:
            raise ToolError(str(error)) from error
        return await self._answer_of(run, ctx)

    async def _answer_of(self, run: AsyncRun, ctx: Context) -> types.CallToolResult:
        self._latest = run.id
        reporting = asyncio.create_task(_report_progress(run, ctx))
        try:
            result = await run.result()
        except asyncio.CancelledError:
            self._latest = run.id
            with anyio.CancelScope(shield=True), contextlib.suppress(JazzError):
                await run.cancel()
            raise
        finally:
            reporting.cancel()
        if self._latest == run.id:
            self._latest = None
        text = result.answer or ""
        if not result.ok:
            text = f"{result.error} [{result.error_code}, run {run.id}]\n{text}".strip()
        return types.CallToolResult(
            content=[types.TextContent(text=text)], is_error=not result.ok, _meta={"runId": run.id}
        )


async def _report_progress(run: AsyncRun, ctx: Context) -> None:
    with contextlib.suppress(JazzError):  # `result` reports any outage.
        for number in itertools.count(1):
            summary = await run.summary()
            doing = WAIT_LABELS[summary.waiting_for] if summary.waiting_for else summary.status
            await ctx.report_progress(number, message=f"run {run.id}: {doing}, {totals_of(summary)}")
            await asyncio.sleep(PROGRESS_EVERY_S)
