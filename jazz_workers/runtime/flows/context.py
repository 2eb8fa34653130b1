"""`FlowContext`: the steps that a flow's code can take. Each method describes a step, and reads its outcome."""

import json
import sys
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar, Unpack, cast, overload

from jazz_workers.config.agent_objects import AgentObject, FlowObject
from jazz_workers.config.field_types import duration_as_text
from jazz_workers.config.run_options import ChildOptions
from jazz_workers.core.api_models import RunResult, moment
from jazz_workers.core.choices import OutputT
from jazz_workers.core.flow.state import Step
from jazz_workers.core.run.signals import check_signal_name
from jazz_workers.core.schedule.durations import parse_duration_ms
from jazz_workers.errors import InputError, OutcomeUnknown, ToolError, WaitTimeout
from jazz_workers.runtime.flows.batch import DEFAULT_CONCURRENCY, Batch
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.signature import Signature

if TYPE_CHECKING:
    from jazz_workers.runtime.flows.replay import Replay

R = TypeVar("R")
Method = TypeVar("Method", bound=Callable[..., Coroutine[Any, Any, Any]])
Duration = str | float | timedelta
Target = AgentObject[OutputT] | FlowObject[OutputT] | str
Input = str | Mapping[str, Any]

MAX_CHOICES = 10
MAX_CHOICE_CHARS = 200
MAX_QUESTION_CHARS = 20_000


def _must_be_awaited(method: Method) -> Method:
    @wraps(method)
    def describe(ctx: "FlowContext", /, *args: Any, **options: Any) -> Coroutine[Any, Any, Any]:
        step = method(ctx, *args, **options)
        caller = sys._getframe(1)
        ctx._replay.expect_await(step, f"{caller.f_code.co_filename.rpartition('/')[2]}, line {caller.f_lineno}")
        return step

    return cast(Method, describe)


class FlowContext:
    """The first parameter of a `@flow`. What a step has given once, it gives again on every replay."""

    def __init__(self, replay: "Replay") -> None:
        created = replay.created
        self.run_id = created.run_id
        self.principal = created.principal_name
        self.tenant = created.tenant
        self.workspace = Path(created.workspace)
        #: The run's `context`, as plain JSON.
        self.context: Any = json.loads(created.context or "null")
        self._replay = replay

    @overload
    async def call(self, tool: Tool[..., Awaitable[R]], /, **arguments: Any) -> R: ...
    @overload
    async def call(self, tool: Tool[..., R], /, **arguments: Any) -> R: ...
    @overload
    async def call(self, tool: str, /, **arguments: Any) -> Any: ...
    @_must_be_awaited
    async def call(self, tool: Tool[..., Any] | str, /, **arguments: Any) -> Any:
        """Call a `@tool`, or a tool of the worker by its name, and return its value.

        Raises `ToolError` if it failed or was declined, and `OutcomeUnknown` if it was interrupted and not settled.
        """
        if not isinstance(tool, Tool | str):
            raise InputError(f"ctx.call takes a function with @tool or a tool's name, and not {tool!r:.80}")
        name = tool if isinstance(tool, str) else tool.name
        known = self._replay.note_tool(tool)
        is_harmless = bool(known and known.risk == "read-only" and known.repeatable)
        text = self._replay.as_json(f"the arguments of {name}", arguments)
        step = _checked(await self._replay.step("call", name, text, is_harmless=is_harmless))
        returns = known.signature.returns if known and isinstance(known.signature, Signature) else None
        try:
            return (returns.parse if returns else json.loads)(step.text) if step.is_json else step.text
        except ValueError as error:
            raise ToolError(f"{name} has run, but its value is not of the type that it declares: {error}") from None

    @_must_be_awaited
    async def run(
        self, target: Target[OutputT], input: Input | None = None, /, **options: Unpack[ChildOptions]
    ) -> RunResult[OutputT]:
        """Run an agent on a prompt, or a flow on a dict. A child that fails is a result too: look at its `ok`."""
        [result] = await self._children("run", Batch(target, [{} if input is None else input], 1, options))
        return result

    @_must_be_awaited
    async def map(
        self,
        target: Target[OutputT],
        inputs: Iterable[Input],
        /,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[ChildOptions],
    ) -> list[RunResult[OutputT]]:
        """Do as `run` does for each input, with at most `concurrency` at once. The results are in the same order."""
        if isinstance(inputs, str | Mapping):
            raise InputError("ctx.map takes a list of inputs; for one, use ctx.run")
        if isinstance(inputs, set | frozenset):
            raise InputError("a set has another order on each worker; give ctx.map a list, such as sorted(...)")
        batch = Batch(target, list(inputs), concurrency, options)
        return await self._children("map", batch) if batch.inputs else []

    @_must_be_awaited
    async def sleep(self, duration: Duration) -> None:
        """Wait for a time such as "90s" or "3d", for a number of seconds, or for a `timedelta`."""
        for_ms = _milliseconds(duration)
        await self._replay.step("sleep", "", json.dumps({"ms": for_ms}), for_ms=for_ms)

    @_must_be_awaited
    async def ask(self, question: str, *, choices: Sequence[str] = (), timeout: Duration | None = None) -> str:
        """Ask the run's user or its approvers. With `choices`, the answer is one of those.

        Raises `WaitTimeout` if no one answers in time, and `ToolError` if they decline or no one can be asked.
        """
        if not (isinstance(question, str) and question.strip() and len(question) <= MAX_QUESTION_CHARS):
            raise InputError(f"a question is a text of up to {MAX_QUESTION_CHARS:,} characters")
        are_short_texts = all(isinstance(each, str) and 0 < len(each) <= MAX_CHOICE_CHARS for each in choices)
        if isinstance(choices, str) or len(choices) > MAX_CHOICES or not are_short_texts:
            raise InputError(f"choices are a list of up to {MAX_CHOICES} texts of up to {MAX_CHOICE_CHARS} characters")
        text = self._replay.as_json("the question", {"question": question, "choices": choices})
        for_ms = None if timeout is None else _milliseconds(timeout)
        return _checked(await self._replay.step("ask", "ask", text, for_ms=for_ms)).text

    @_must_be_awaited
    async def wait_for(self, signal: str, *, timeout: Duration | None = None) -> Any:
        """Return the payload of the oldest signal of this name, once there is one. Raises `WaitTimeout`."""
        for_ms = None if timeout is None else _milliseconds(timeout)
        step = await self._replay.step("wait_for", check_signal_name(signal), "{}", for_ms=for_ms)
        return json.loads(_checked(step).text)

    def now(self, label: str = "") -> datetime:
        """Return the time at which the flow first got here, in UTC. A label keeps it apart from other calls."""
        return moment(int(self._replay.value("now", str(label), lambda: str(self._replay.now_ms))))

    def uuid(self, label: str = "") -> uuid.UUID:
        """Return a random id, which is the same on every replay. A label keeps it apart from other calls."""
        return uuid.UUID(self._replay.value("uuid", str(label), lambda: str(uuid.uuid4())))

    @_must_be_awaited
    async def restart(self, **input: Any) -> NoReturn:
        """Begin the flow again with this input and with no steps. Its id, its budget and its signals stay."""
        self._replay.restart(input)

    async def _children(self, kind: Literal["run", "map"], batch: Batch) -> list[RunResult[Any]]:
        return batch.results(await self._replay.children(kind, batch), self._replay.created)


def _checked(step: Step) -> Step:
    match step.outcome:
        case "ok":
            return step
        case "timeout":
            raise WaitTimeout(step.text)
        case "unknown":
            raise OutcomeUnknown(f"{step.name}: {step.text}")
    raise ToolError(f"{step.name}: {step.text.removeprefix('Error: ')}")


def _milliseconds(duration: Duration) -> int:
    """A time that is already over, as `deadline - ctx.now()` may be, is no wait at all."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if isinstance(seconds, int | float) and seconds < 0.001:
        return 0
    return parse_duration_ms(str(duration_as_text(duration)))
