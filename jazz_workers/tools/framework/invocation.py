"""Running a tool's function so that, whatever it does, the outcome is a result for the model."""

import asyncio
import contextlib
import inspect
import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from pydantic_core import PydanticSerializationError, to_json

from jazz_workers.core.journal.entries import ByHook, Outcome, ToolSpec
from jazz_workers.core.run.calls import UNKNOWN_OUTCOME
from jazz_workers.errors import InputError, ToolError
from jazz_workers.threads import in_own_thread
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.result_format import as_text
from jazz_workers.tools.framework.result_images import Image, split_off_images
from jazz_workers.tools.framework.tool_context import ToolContext

T = TypeVar("T")

log = logging.getLogger(__name__)


class Returned(NamedTuple):
    """The result of a call. A built-in tool returns one itself when it has more to report than a text."""

    outcome: Outcome
    text: str
    loads: tuple[ToolSpec, ...] = ()
    pinned_as: str | None = None
    exit_status: int | None = None
    is_settled: bool = False
    by_hook: ByHook | None = None
    is_json: bool = False
    takes_signal: str | None = None
    images: tuple[Image, ...] = ()
    starts_command: str | None = None
    ends_command: str | None = None
    #: How many hits the call found, if it was a search. Unlike the other fields, this is not stored.
    hits: int = 0


_TOO_LATE = Returned("skipped", "The call's time was up before it could begin, so nothing was done.")


class Defer(Exception):
    """A repeatable built-in tool raises this to be called again after a pause, for which the run holds no worker."""

    def __init__(self, for_ms: int, note: str = "", *, is_sleep: bool = False) -> None:
        self.for_ms = for_ms
        self.note = note
        self.is_sleep = is_sleep


async def parse_arguments(tool: Tool[..., Any], arguments: str) -> dict[str, Any]:
    """Check a call's arguments. A tool's own validators may block, so they get a thread, and the tool's timeout."""
    if not tool.signature.runs_own_code:
        return tool.signature.parse(arguments)
    parse = partial(tool.signature.parse, arguments)
    parsing: asyncio.Future[dict[str, Any]] = in_own_thread(partial(_named_for(_call_it, tool.name), parse))
    try:
        return await asyncio.wait_for(parsing, tool.timeout_s)
    except TimeoutError:
        log.warning("checking a call's arguments timed out: tool=%s", tool.name)
        raise ToolError("the call was not run: checking its arguments timed out") from None


async def invoke(tool: Tool[..., Any], arguments: dict[str, Any], ctx: ToolContext) -> Returned | Defer:
    """Call a tool, and turn whatever it returns or raises into a result.

    Cancelling this cancels an async tool. A sync tool cannot be stopped, so this goes on waiting for its thread.
    """
    if tool.signature.context:
        arguments = {**arguments, tool.signature.context.name: ctx}

    def enter() -> Any:
        # A worker that was frozen until now must not act, since another may have been told that nothing happened.
        return _TOO_LATE if tool.check and time.time() >= ctx.deadline else tool(**arguments)

    try:
        value = enter() if inspect.iscoroutinefunction(tool.function) else await _on_a_thread(tool, enter)
        if inspect.isawaitable(value):
            value = await _named_for(_await_it, tool.name)(value)
        return await formatted(tool, value)
    except Defer as pause:
        return pause
    except BaseException as error:  # `sys.exit()` in a tool ends the call, not the worker
        if isinstance(error, GeneratorExit) or (isinstance(error, asyncio.CancelledError) and ctx.cancelled):
            raise
        if not (isinstance(error, ToolError | InputError) or (isinstance(error, OSError) and tool.is_built_in)):
            log.exception("tool raised: run=%s tool=%s", ctx.run_id, tool.name)
        return Returned("error", describe(error))


async def formatted(tool: Tool[..., Any], value: object) -> Returned:
    """Turn a value that a tool or its check has returned into a result."""
    is_plain = isinstance(value, str | None) or type(value) in (int, float, bool)
    if isinstance(value, Returned) or (is_plain and not tool.formatter):
        return _result_of(tool, value)
    return await _on_a_thread(tool, partial(_result_of, tool, value))


def interrupted_request(why: str, *, repeatable: bool) -> Returned:
    """Return the result of a request that failed after it may have reached the other side."""
    if repeatable:
        return Returned("error", f"Error: {why}")
    return Returned("unknown", f"{why}. The call was {UNKNOWN_OUTCOME}.")


def describe(error: BaseException) -> str:
    """Return what the model is told of an exception."""
    if isinstance(error, ToolError | InputError):
        return f"Error: {error}"
    try:
        return f"Error: {type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        log.exception("the message of a %s cannot be read", type(error).__name__)
        return f"Error: {type(error).__name__}"


async def _on_a_thread(tool: Tool[..., Any], function: Callable[[], T]) -> T:
    """Run some of a tool's code on a thread, and wait for it even if cancelled."""
    thread: asyncio.Future[T] = in_own_thread(partial(_named_for(_call_it, tool.name), function))
    while not thread.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([thread])
    return thread.result()


def _call_it(function: Callable[[], T]) -> T:
    return function()


async def _await_it(awaitable: Awaitable[T]) -> T:
    return await awaitable


@cache
def _named_for(function: Callable[..., Any], tool_name: str) -> Callable[..., Any]:
    """Return a copy of a function whose frame is called `tool NAME`.

    A worker that is stuck can dump only its stacks, and the name of a tool's function need not tell which tool it is.
    """
    name = f"tool {tool_name}"
    return FunctionType(function.__code__.replace(co_name=name, co_qualname=name), globals())


def _result_of(tool: Tool[..., Any], value: object) -> Returned:
    """Format a return value. The tool has had its effect by now, so a failing formatter must not fail the call."""
    if isinstance(value, Returned):
        return value
    if tool.gives_value:
        return _as_value(value)
    if value is None and not tool.formatter:
        declared = tool.signature.returns_nothing
        is_an_action = tool.risk != "read-only" if declared is None else declared
        return Returned("ok", "Done." if is_an_action else "null (the tool returned no value)")
    value, images = split_off_images(value)
    try:
        return Returned("ok", as_text(tool.formatter(value) if tool.formatter else value), images=images)
    except Exception:
        log.exception("formatter raised: tool=%s", tool.name)
        return Returned("ok", as_text(value), images=images)


def _as_value(value: object) -> Returned:
    if type(value) is str:
        return Returned("ok", value)
    try:
        return Returned("ok", to_json(value).decode(), is_json=True)
    except PydanticSerializationError as error:
        return Returned("error", f"Error: the call has run, but JSON cannot hold what it returned ({error}).")
