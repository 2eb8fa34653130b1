"""Asking a tool what a call would do, at what risk, and how to show it to a person."""

import asyncio
import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, cast

from pydantic_core import to_json

from jazz_workers.core.run.approval_policy import RISKS, Proposal, Risk
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.threads import in_own_thread
from jazz_workers.tools.framework.user_functions import FunctionFailed, wrong_value

T = TypeVar("T")

TIMEOUT_S = 10


async def propose(step: ToolStep) -> Proposal:
    """Return the tool's own proposal, or else a plain one.

    A plain one records the defaults that the call relies on, since a deploy may change them while the call waits.
    """
    tool = step.tool
    if tool.propose:
        return await _ask(tool.propose, step)
    given = step.state.parsed_arguments
    parameters = tool.signature.schema["properties"]
    defaults = {name: json.dumps(schema.get("default")) for name, schema in parameters.items() if name not in given}
    return Proposal(risk=await _risk(step), grants=(tool.name,), expects=defaults)


async def preview(step: ToolStep) -> str:
    """Return what an approver is shown: the tool's own preview, or else the arguments with their defaults."""
    tool = step.tool
    if tool.preview_of:
        with contextlib.suppress(FunctionFailed):
            if shown := await step.code.call(f"the preview of {tool.name}", tool.preview_of, step.arguments, step.ctx):
                return str(shown)
    return await _ask(tool.preview or _plain_preview, step)


async def _risk(step: ToolStep) -> Risk:
    tool = step.tool
    if not tool.risk_of:
        return tool.risk
    what = f"the risk function of {tool.name}"
    risk = await step.code.call(what, tool.risk_of, step.arguments, step.ctx)
    if risk not in RISKS:
        raise wrong_value(what, risk, f"one of {', '.join(RISKS)}")
    return cast(Risk, risk)


def _plain_preview(arguments: dict[str, Any], _ctx: object) -> str:
    """List the arguments. This needs a thread too, because their types may bring serializers of their own."""
    return "\n".join(f"{name}: {to_json(value, fallback=str).decode()}" for name, value in arguments.items())


async def _ask(function: Callable[[dict[str, Any], Any], T | Awaitable[T]], step: ToolStep) -> T:
    """A plain function may block, so it gets a thread."""
    call = partial(function, step.arguments, step.ctx)
    async with asyncio.timeout(TIMEOUT_S):
        return cast(T, await (call() if inspect.iscoroutinefunction(call) else in_own_thread(call)))
