"""Calling an application's small functions: hooks, checks, risks, previews, instructions and model keys."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.errors import ConfigError
from jazz_workers.threads import in_own_thread
from jazz_workers.tools.framework.signature import context_parameter_of
from jazz_workers.tools.framework.tool_context import ToolContext

log = logging.getLogger(__name__)

FUNCTION_TIMEOUT_S = 30.0


class FunctionFailed(Exception):
    """An application's function has raised, timed out or returned the wrong type, and that has been logged.

    The message holds nothing that the function said, which might be what a hook is to hide.
    """


class NamedArguments:
    """A function that is given those arguments of a call that it names, or all with `**`, and perhaps the context."""

    def __init__(self, what: str, function: Callable[..., Any], offered: Collection[str]) -> None:
        if not callable(function):
            raise ConfigError(f"{what} must be a function, not {function!r}")
        self.offered = offered
        self._function = function
        parameters = inspect.signature(function).parameters
        self.context = context_parameter_of(function, what, by_name="ctx" not in offered)
        self._takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        self._names = set(parameters)
        for name, each in parameters.items():
            is_required = each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            if is_required and name not in (*offered, self.context and self.context.name):
                raise ConfigError(f"{what} takes {name}, and can be given only {', '.join([*offered, 'ctx'])}")

    def bound(self, arguments: Mapping[str, Any], ctx: ToolContext) -> Callable[[], Any]:
        given = {name: value for name, value in arguments.items() if self._takes_all or name in self._names}
        if self.context:
            given[self.context.name] = ctx
        return partial(self._function, **given)


async def call_function(
    what: str,
    function: Callable[[], Any],
    timeout_s: float = FUNCTION_TIMEOUT_S,
    expected: tuple[type[Exception], ...] = (),
) -> Any:
    """Call a sync or async function for a limited time. What is unexpected is logged, and raises `FunctionFailed`."""
    limit = asyncio.timeout(timeout_s)
    task = asyncio.current_task()
    try:
        async with limit:
            value = function() if inspect.iscoroutinefunction(function) else await in_own_thread(function)
            if inspect.isawaitable(value):
                value = await value
        if limit.expired():  # It has caught its own cancellation.
            raise TimeoutError
        if task and task.cancelling():  # It has caught its caller's.
            raise asyncio.CancelledError
        return value
    except expected:
        raise
    except BaseException as error:  # `sys.exit()` ends the function, not the worker.
        if isinstance(error, GeneratorExit) or (task and task.cancelling()):
            raise
        how = (
            f"took more than {format_duration(timeout_s * 1000)}"
            if limit.expired()
            else f"raised {type(error).__name__}"
        )
        log.exception("%s %s", what, how)
        raise FunctionFailed(f"{what} {how}") from error


def wrong_value(what: str, value: object, wanted: str) -> FunctionFailed:
    """Log that a function has returned the wrong thing, and make the error for it."""
    message = f"{what} returned {type(value).__name__}, and must return {wanted}"
    log.error("%s", message)
    return FunctionFailed(message)
