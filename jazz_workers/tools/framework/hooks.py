"""`@hook`, and what a hook can return."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar, get_args

from jazz_workers.core.choices import HookPoint
from jazz_workers.core.text import suggestion
from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.signature import ContextParameter, context_parameter_of
from jazz_workers.tools.framework.user_functions import FUNCTION_TIMEOUT_S

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Replace:
    """Go on with this in place of the prompt, the call's arguments, its result or the answer."""

    value: Any


@dataclass(frozen=True)
class Reject:
    """Do not let the prompt, the call, its result or the answer through."""

    reason: str


@dataclass(frozen=True)
class Ask:
    """Have a person decide a call, under any policy. Only a `before_tool` hook can return this."""

    reason: str


@dataclass(frozen=True, eq=False)
class Hook(Generic[P, R]):
    """Calling a `Hook` calls the plain function, which is handy in tests."""

    function: Callable[P, R]
    name: str
    point: HookPoint
    timeout_s: float
    context: ContextParameter | None  # None if it takes only the value

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


def hook(
    point: HookPoint, /, *, timeout: float = FUNCTION_TIMEOUT_S, name: str | None = None
) -> Callable[[Callable[P, R]], Hook[P, R]]:
    """Make a sync or async function a hook, for the agents that list it.

    It gets the prompt, the call, the result's text or the answer, and then a `ToolContext`. It returns None, `Replace`,
    `Reject` or `Ask`. If it raises, or takes longer than `timeout` seconds, nothing is let through.
    """
    points = get_args(HookPoint)
    if point not in points:
        known = suggestion(point if isinstance(point, str) else "", points)
        raise ConfigError(f'@hook needs its point, as in @hook("before_tool"), and not {point!r}{known}')
    if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise ConfigError(f"a hook's timeout must be a positive number of seconds, not {timeout!r}")

    def define(function: Callable[P, R]) -> Hook[P, R]:
        hook_name = name or str(getattr(function, "__name__", type(function).__name__))
        parameters = list(inspect.signature(function).parameters)
        try:
            inspect.signature(function).bind(*parameters[:2] or ["the value"])
        except TypeError:
            raise ConfigError(f"hook {hook_name}: it must take the value that it is to check, and then ctx") from None
        context = context_parameter_of(function, f"hook {hook_name}", by_name=False)
        return Hook(function, hook_name, point, timeout, context or next(map(ContextParameter, parameters[1:]), None))

    return define
