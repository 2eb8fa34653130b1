"""`@tool`, which turns a function into a `Tool`: the function together with its schema, its risk and its timeout."""

import inspect
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from jazz_workers.config.flow_guard import refuse_in_flow
from jazz_workers.core.journal.entries import Agent, ToolSpec, WorkspaceUse
from jazz_workers.core.run.approval_policy import RISKS, Proposal, Risk
from jazz_workers.core.run.tool_calls import TOOL_NAME
from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.signature import Parameters, Signature
from jazz_workers.tools.framework.user_functions import NamedArguments

if TYPE_CHECKING:
    from jazz_workers.config.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT_TIMEOUT_S = 180.0


@dataclass(frozen=True)
class Tool(Generic[P, R]):
    """A function that a model can call. Calling the `Tool` calls the plain function, which is handy in tests."""

    function: Callable[P, R]
    name: str
    description: str
    signature: Parameters
    risk: Risk
    repeatable: bool
    timeout_s: float
    formatter: Callable[[Any], str] | None = None
    #: Set for a built-in file tool or command. Its calls see the writes and commands before them in a reply.
    workspace_use: WorkspaceUse | None = None
    #: Works out one call's risk from its arguments and context, with no effect. By default a call has the tool's risk.
    #: It raises for a call that cannot work, so that no one is asked about that.
    propose: Callable[[dict[str, Any], Any], Proposal | Awaitable[Proposal]] | None = None
    #: Returns what a person is shown when asked to approve a call. By default they are shown the arguments.
    preview: Callable[[dict[str, Any], Any], str | Awaitable[str]] | None = None
    #: The function only returns a description of what to wait for. The run then waits without holding a worker.
    parks: bool = False
    #: It is listed in the prompt, and its schema is sent only once `search_tools` has loaded it.
    deferred: bool = False
    source: str = ""  # the MCP server that it comes from
    #: Decides whether an agent can have the tool at all. For instance, `web_search` needs a search provider.
    is_offered: Callable[["Settings", Agent], bool] | None = None
    #: It is of use only in a run that is delivered to Telegram or Slack. Others get it only if their agent names it.
    needs_chat: bool = False
    # The functions that `@tool` was given. With `risk_of`, `risk` is the highest that a call can have.
    risk_of: NamedArguments | None = None
    preview_of: NamedArguments | None = None
    check: NamedArguments | None = None
    #: Set for a flow's call, whose result is the value itself as JSON, and no text laid out for a model.
    gives_value: bool = False

    @property
    def is_built_in(self) -> bool:
        return str(self.function.__module__).startswith("jazz_workers.tools.builtin.")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        refuse_in_flow(self.name, f"ctx.call({self.name}, ...)")
        return self.function(*args, **kwargs)

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name=self.name,
            description=self.description,
            parameters=self.signature.schema,
            writes_files=self.workspace_use == "writes",
            reads_files=self.workspace_use == "reads",
            runs_commands=self.workspace_use == "runs",
        )


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *,
    risk: Risk | Callable[..., str | Awaitable[str]] = ...,
    repeatable: bool | None = ...,
    timeout: float = ...,
    name: str | None = ...,
    formatter: Callable[[Any], str] | None = ...,
    preview: Callable[..., str | Awaitable[str]] | None = ...,
    check: Callable[..., Any] | None = ...,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    risk: Risk | Callable[..., str | Awaitable[str]] = "high-risk",
    repeatable: bool | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    name: str | None = None,
    formatter: Callable[[Any], str] | None = None,
    preview: Callable[..., str | Awaitable[str]] | None = None,
    check: Callable[..., Any] | None = None,
) -> Tool[P, R] | Callable[[Callable[P, R]], Tool[P, R]]:
    """Make a sync or async function a tool. The model gets its docstring, and a schema from its signature.

    `repeatable` says that the call may run again after a crash; by default only a read-only tool may.
    `timeout` is in seconds. `formatter` turns what the function returns into the text that the model gets.

    `preview`, `check` and a `risk` that is a function get the call's arguments by name, and `ctx` if they take it.
    `preview` gives the text that an approver sees. `check` is asked after an interruption: it returns the call's
    result if the call took effect, and raises `NotDone` if it did not.
    """

    def define(function: Callable[P, R]) -> Tool[P, R]:
        if not callable(function):
            raise ConfigError(f"@tool takes its options by keyword, as in @tool(risk={function!r})")
        tool_name = name or str(getattr(function, "__name__", ""))
        if not TOOL_NAME.fullmatch(tool_name):
            raise ConfigError(f"tool {tool_name!r}: a name is a letter and up to 63 more letters, digits, _ or -")
        if not (callable(risk) or risk in RISKS):
            raise ConfigError(f"tool {tool_name}: risk must be one of {', '.join(RISKS)}, or a function, not {risk!r}")
        if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise ConfigError(f"tool {tool_name}: timeout must be a positive number of seconds, not {timeout!r}")
        if formatter is not None and (not callable(formatter) or inspect.iscoroutinefunction(formatter)):
            raise ConfigError(f"tool {tool_name}: formatter must be a plain function from the result to text")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError(f"tool {tool_name}: a tool returns its result, and cannot yield")
        description = inspect.getdoc(function) or tool_name.replace("_", " ")
        signature = Signature(tool_name, function)
        is_repeatable = risk == "read-only" if repeatable is None else repeatable
        if check and is_repeatable:
            raise ConfigError(
                f"tool {tool_name}: a repeatable tool simply runs again, so its check would never be asked"
            )

        def named(option: str, given: Callable[..., Any] | None) -> NamedArguments | None:
            what = f"tool {tool_name}: its {option}"
            return None if given is None else NamedArguments(what, given, list(signature.schema["properties"]))

        return Tool(
            function,
            tool_name,
            description,
            signature,
            "high-risk" if callable(risk) else risk,
            is_repeatable,
            timeout,
            formatter,
            risk_of=named("risk", risk if callable(risk) else None),
            preview_of=named("preview", preview),
            check=named("check", check),
        )

    return define if function is None else define(function)


def builtin(risk: Risk = "read-only", **fields: Any) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Declare a built-in tool. Unlike `@tool`, this can set any field of `Tool`."""
    return lambda function: replace(tool(risk=risk)(function), **fields)
