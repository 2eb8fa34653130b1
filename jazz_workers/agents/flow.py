"""`@flow`, which makes an async function a durable run."""

import contextlib
import inspect
import re
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, overload

from pydantic import ValidationError

from jazz_workers.agents.compiler import split_names_and_objects
from jazz_workers.config.agent_objects import FlowObject
from jazz_workers.config.agents import FLOW_NAME, PublishedAgent
from jazz_workers.config.field_types import duration_as_text
from jazz_workers.config.sections import explain_error
from jazz_workers.config.settings import Settings
from jazz_workers.core.choices import OutputT, Risk
from jazz_workers.errors import ConfigError, InputError, ToolError
from jazz_workers.tools.framework.agent_code import FlowCode, Namespace
from jazz_workers.tools.framework.hooks import Hook
from jazz_workers.tools.framework.signature import Signature

Function = Callable[..., Coroutine[Any, Any, OutputT]]


class Flow(FlowObject[OutputT]):
    """What `@flow` makes. Start it with `Client.start`, or from another flow with `ctx.run`."""

    def __init__(self, code: FlowCode) -> None:
        self._compiled = code
        self.name = code.name
        #: The plain function, for a flow that is to take these steps as its own.
        self.function: Function[OutputT] = code.function

    if not TYPE_CHECKING:

        def __call__(self, *args: object, **kwargs: object) -> None:
            raise TypeError(
                f"start {self.name} with Client.start, or in a flow with `await ctx.run({self.name}, {{...}})`"
            )

    def __repr__(self) -> str:
        return f"<flow {self.name}>"


@overload
def flow(function: Function[OutputT], /) -> Flow[OutputT]: ...
@overload
def flow(
    *,
    name: str | None = ...,
    approval_policy: Risk = ...,
    hooks: Sequence[Hook[..., Any] | str] = ...,
    queue: str | None = ...,
    max_cost_usd: float | None = ...,
    max_tokens: int | None = ...,
    timeout: str | float | timedelta | None = ...,
) -> Callable[[Function[OutputT]], Flow[OutputT]]: ...
def flow(
    function: Function[OutputT] | None = None,
    /,
    *,
    name: str | None = None,
    approval_policy: Risk = "high-risk",
    hooks: Sequence[Hook[..., Any] | str] = (),
    queue: str | None = None,
    max_cost_usd: float | None = None,
    max_tokens: int | None = None,
    timeout: str | float | timedelta | None = None,
) -> Flow[OutputT] | Callable[[Function[OutputT]], Flow[OutputT]]:
    """Make an async function a flow. Its first parameter is a `FlowContext`, and the others are its input.

    `approval_policy` is for its own calls, which by default need no approval. The limits cover its children too.
    """
    keys = {
        "approval_policy": approval_policy,
        "queue": queue,
        "max_cost_usd": max_cost_usd,
        "max_tokens": max_tokens,
        "timeout": duration_as_text(timeout),
    }

    def define(function: Function[OutputT]) -> Flow[OutputT]:
        if not callable(function):
            raise ConfigError(f"@flow takes its options by keyword, as in @flow(name={function!r})")
        flow_name = (name or function.__name__).lower()
        try:
            return Flow(_compile(flow_name, function, hooks, keys))
        except ValidationError as invalid:
            raise ConfigError(f"flow {flow_name}: {explain_error(invalid.errors()[0])}") from None
        except ValueError as error:
            raise ConfigError(f"flow {flow_name}: {error}") from error

    return define if function is None else define(function)


def _compile(name: str, function: Function[Any], hooks: Sequence[object], keys: dict[str, Any]) -> FlowCode:
    if not re.fullmatch(FLOW_NAME, name):
        raise ValueError("its name must be 1 to 64 letters, digits, _ or -")
    first = next(iter(inspect.signature(function).parameters.values()), None)
    takes_context = first and (first.annotation is first.empty or "FlowContext" in str(first.annotation))
    if not (inspect.iscoroutinefunction(function) and takes_context):
        raise ValueError("it must be an `async def` whose first parameter is `ctx: FlowContext`")
    hook_names, own_hooks = split_names_and_objects("hooks", hooks, Hook, "a function with @hook")
    if any(hook.point in ("input", "output") for hook in own_hooks.values()):
        raise ValueError("it can have before_tool and after_tool hooks; give the others to its agents")
    signature = Signature(name, function, of_flow=True)
    description = (inspect.getdoc(function) or "").partition("\n")[0]
    published = PublishedAgent(
        name=name,
        keys=keys | {"description": description or None, "tools": [], "hooks": hook_names},
        instructions="",
        input_schema=signature.schema,
    )

    def check_input(text: str) -> str:
        try:
            signature.parse(text)
        except ToolError as error:
            raise InputError(f"this input does not fit the flow {name}: {error}") from None
        return signature.fill_in(text) or text

    def serve(settings: Settings, run_id: str) -> AbstractContextManager[str | None]:
        from jazz_workers.agents import hosts

        return hosts.serve(settings, code, run_id)

    code = FlowCode(
        definition=published.definition(),
        context_type=None,
        output_type=None if signature.returns_nothing else signature.returns,
        serve=serve,
        handoffs=(),
        check_input=check_input,
        tools={},
        hooks=own_hooks,
        instructions=None,
        modules=_namespaces_of(inspect.unwrap(function)),
        function=function,
        signature=signature,
    )
    return code


def _namespaces_of(function: Any) -> tuple[Namespace, Namespace]:
    """The agents that a flow names are in its module, or local to the function that has defined it."""
    local = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            local[name] = cell.cell_contents
    return function.__globals__, local
