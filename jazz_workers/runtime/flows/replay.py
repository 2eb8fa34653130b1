"""Running a flow's function against its journal.

The code runs until it can go no further. It is then given one outcome, the earliest in the journal of those that it
awaits, and runs on. A first run and a replay take this same path, so parallel branches always interleave alike.

`advance` is called on a thread, while the driver waits and leaves the state alone.
"""

import asyncio
import heapq
import inspect
import json
import logging
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NoReturn

from pydantic_core import to_json

from jazz_workers.config.canonical_json import canonical
from jazz_workers.config.flow_guard import is_in_flow
from jazz_workers.config.settings import Settings
from jazz_workers.config.typed_options import MAX_JSON_BYTES, check_input
from jazz_workers.core.flow.progress import Progress, Request, StepIds
from jazz_workers.core.flow.state import FlowState, Step
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.endings import cancellation, failure
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError
from jazz_workers.runtime.flows import source_lines
from jazz_workers.runtime.flows.batch import Batch
from jazz_workers.runtime.flows.context import FlowContext
from jazz_workers.runtime.flows.event_loop import FlowLoop
from jazz_workers.threads import start_thread
from jazz_workers.tools.framework.agent_code import FlowCode
from jazz_workers.tools.framework.code import Registry
from jazz_workers.tools.framework.definition import Tool

log = logging.getLogger(__name__)

MAX_OUTPUT_BYTES = 8 * 2**20


class _Restart(BaseException):
    """It passes through the code's `except Exception`, and through its `finally` blocks."""


def _is_unstarted(step: Coroutine[Any, Any, Any]) -> bool:
    return inspect.getcoroutinestate(step) == inspect.CORO_CREATED


class Replay:
    def __init__(self, settings: Settings, flow: FlowCode, run: FlowState, installed: Registry) -> None:
        self.progress = Progress()
        self.flow = flow
        self.created = run.created
        self.now_ms = 0
        #: The tools that the code has given as objects, and the children of the steps that it awaits.
        self.tools: Registry = {}
        self.batches: dict[str, Batch] = {}
        #: When the code was last given control, on the clock of `time.monotonic()`.
        self.entered_at = time.monotonic()
        self._settings = settings
        self._run = run
        self._installed = installed
        self._attempt = (run.resumes, run.restarts)
        self._ids = StepIds(run.restarts)
        self._loop = FlowLoop()
        self._main: asyncio.Task[None] | None = None
        self._futures: dict[str, asyncio.Future[Step]] = {}  # of the steps that are wanted
        self._outcomes: list[tuple[int, str]] = []  # a heap of those that have ended, by position
        self._unstarted: dict[Coroutine[Any, Any, Any], str] = {}  # with their lines; some have started since

    def fits(self, run: FlowState) -> bool:
        """Return whether it can go on. After a resume or a restart, the code must be run from its beginning."""
        return run is self._run and (run.resumes, run.restarts) == self._attempt

    def note_journal(self) -> None:
        """Take note of the side effects that others have recorded. Call this at the start of each claim."""
        steps = self._run.steps.items()
        asked = self.progress.asked
        self.progress.missing = {step_id: None for step_id, step in steps if step.has_effect and step_id not in asked}

    def advance(self, now_ms: int) -> None:
        progress = self.progress
        self.now_ms = now_ms
        progress.values = [request for request in progress.values if request.id not in self._run.steps]
        for step_id in progress.wanted:
            self._offer(step_id)
        with self._loop.running():
            if self._main is None:
                progress.has_begun = True
                self._main = self._loop.create_task(self._run_function())
            while True:
                self.entered_at = time.monotonic()
                self._loop.run_until_idle()
                if self._main.done() or self._loop.fault or self._loop.is_closed() or not self._give_next_outcome():
                    break
        if self._loop.fault:
            self._fail_by(self._loop.fault)
        elif not (self._main.done() or progress.wanted):
            where = source_lines.awaited_in(self.flow.function, list(self._loop.tasks))
            self.fail(f"the flow awaits something that is not a step, and would wait for ever, at {where}")

    def fail(self, error: str) -> None:
        self.progress.ending = failure(self._run, "flow_failed", excerpt(self._settings.redact(error), 1000))

    def close(self, *, is_idle: bool = True) -> None:
        """Give up the suspended code. Its `finally` blocks run, but they can take no step."""
        self._loop.close()
        if is_idle and self._loop.tasks:
            start_thread("flow", self._discard)

    # The rest of the public methods are for `FlowContext`.

    async def step(
        self, kind: e.StepKind, name: str, arguments: str, *, for_ms: int | None = None, is_harmless: bool = True
    ) -> Step:
        step_id = self._next_id(kind, name, arguments)
        return await self._await(Request(step_id, kind, name, arguments, for_ms=for_ms, is_harmless=is_harmless))

    async def children(self, kind: e.StepKind, batch: Batch) -> Step:
        step_id = self._next_id(kind, batch.name, batch.identity)
        if step_id not in self._run.steps:
            _ = batch.checked_options  # A mistake is raised here, where its traceback names the line.
        summary = self._settings.redact(canonical(batch.summary))
        self.batches[step_id] = batch
        try:
            return await self._await(Request(step_id, kind, batch.name, summary, len(batch.inputs), is_harmless=False))
        finally:
            del self.batches[step_id]

    def value(self, kind: e.StepKind, label: str, make: Callable[[], str]) -> str:
        step_id = self._next_id(kind, label, "")
        if step_id in self._run.steps:
            return self._run.steps[step_id].text
        made = make()
        self.progress.values.append(Request(step_id, kind, excerpt(label, 200), value=made))
        return made

    def expect_await(self, step: Coroutine[Any, Any, Any], where: str) -> None:
        """Remember a step that the code has described, so that a forgotten `await` does not pass for a success."""
        while self._unstarted and not _is_unstarted(next(reversed(self._unstarted))):
            self._unstarted.popitem()
        self._unstarted[step] = where

    def note_tool(self, tool: Tool[..., Any] | str) -> Tool[..., Any] | None:
        """Return the tool, if this worker knows it without asking an MCP server."""
        if isinstance(tool, str):
            return self.tools.get(tool) or self._installed.get(tool)
        if self.tools.setdefault(tool.name, tool) is not tool:
            raise InputError(f"this flow calls two tools that are named {tool.name}; define a tool once, outside it")
        return tool

    def as_json(self, what: str, value: object) -> str:
        try:
            text = canonical(value)
        except ValueError as error:
            raise InputError(f"{what}: JSON cannot hold this ({error})") from None
        if len(text.encode()) > MAX_JSON_BYTES:
            raise InputError(f"{what}: this is larger than the limit of 1 MB")
        if self._settings.redact.finds(text):
            raise InputError(f"{what}: this holds a secret, and would be stored; let the tool read it")
        return text

    def restart(self, given: dict[str, Any]) -> NoReturn:
        raise _Restart(check_input(self._settings, self.flow.definition, given, self.flow))

    def _next_id(self, kind: e.StepKind, name: str, identity: str) -> str:
        if self._loop.is_closed():
            raise GeneratorExit
        step_id = self._ids.next(kind, name, identity)
        while self._is_outdated(step_id):
            step_id = self._ids.next(kind, name, identity)
        self.progress.asked.add(step_id)
        self.progress.missing.pop(step_id, None)
        return step_id

    def _is_outdated(self, step_id: str) -> bool:
        """Whether this step ended before a side effect that the code has now passed.

        It then belongs to a line that a deploy has removed. Its answer or its signal must not go to a later line.
        """
        step = self._run.steps.get(step_id)
        if not step or step.has_effect or step.ended_at is None:
            return False
        return step.ended_at < self._loop.last_effect_of(asyncio.current_task())

    async def _await(self, request: Request) -> Step:
        self.progress.wanted[request.id] = request
        future = self._futures[request.id] = self._loop.create_future()
        self._offer(request.id)
        try:
            step: Step = await future
            if step.has_effect:
                self._loop.note_effect(asyncio.current_task(), step.ended_at or 0)
            return step
        finally:
            self.progress.wanted.pop(request.id, None)
            del self._futures[request.id]

    def _offer(self, step_id: str) -> None:
        step = self._run.steps.get(step_id)
        if step and step.ended_at is not None:
            heapq.heappush(self._outcomes, (step.ended_at, step_id))

    def _give_next_outcome(self) -> bool:
        """A cancel takes its place among the outcomes. Returns False if there is nothing to give."""
        assert self._main
        cancelled_at = None if self.progress.has_seen_cancel else self._run.cancelled_at
        if cancelled_at and not (self._outcomes and self._outcomes[0][0] < cancelled_at):
            self.progress.has_seen_cancel = True
            return self._main.cancel()
        if not self._outcomes:
            return False
        _, step_id = heapq.heappop(self._outcomes)
        if (future := self._futures.get(step_id)) and not future.done():
            future.set_result(self._run.steps[step_id])
        return True

    async def _run_function(self) -> None:
        progress = self.progress
        is_in_flow.set(True)
        try:
            value = await self._call_function()
            progress.ending = cancellation(self._run) if progress.has_seen_cancel else self._success(value)
        except BaseException as error:  # `sys.exit()` ends the flow, not the worker.
            if self._loop.is_closed():
                return
            if isinstance(error, asyncio.CancelledError | _Restart) and progress.has_seen_cancel:
                progress.ending = cancellation(self._run)
            elif isinstance(error, _Restart):
                progress.next_input = str(error)
            elif not self._loop.fault:
                self._fail_by(error)
        progress.wanted.clear()  # Tasks that it has left behind end with it.

    async def _call_function(self) -> object:
        signature = self.flow.signature
        given = self._run.input
        signature.parse(given)
        while signature.runs_own_code and (filled := signature.fill_in(given)):
            given = self.value("defaults", "", partial(self.as_json, "a generated default", json.loads(filled)))
        try:
            return await self.flow.function(FlowContext(self), **signature.parse(given))
        finally:
            if self.progress.has_seen_cancel and not self._loop.is_closed():
                await self._let_tasks_clean_up()

    async def _let_tasks_clean_up(self) -> None:
        """`gather` raises as soon as one of its tasks is cancelled, while the others are in their `finally` blocks."""
        while others := [task for task in self._loop.tasks if task is not self._main and not task.done()]:
            for task in others:
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait(others)

    def _success(self, value: object) -> e.Ended:
        if where := next((where for step, where in self._unstarted.items() if _is_unstarted(step)), None):
            raise RuntimeError(f"the step at {where} was never taken, because nothing awaits it")
        if value is None and not self.flow.output_type:
            return e.Ended(status="succeeded")
        if self.flow.output_type:
            try:
                text = self.flow.output_type.as_json(value)
            except ValueError as error:
                raise TypeError(f"the flow's value is not of the type that it declares: {error}") from None
        else:
            text = to_json(value).decode()
        answer = value if type(value) is str else text
        if len(answer.encode()) > MAX_OUTPUT_BYTES:
            raise ValueError(f"a flow's value may have {MAX_OUTPUT_BYTES >> 20} MB; write a larger one with a tool")
        return e.Ended(status="succeeded", answer=self._settings.redact(answer), is_json=answer is text)

    def _fail_by(self, error: BaseException) -> None:
        log.error("the flow %s raised: run=%s", self.flow.name, self.created.run_id, exc_info=error)
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        where = source_lines.raised_in(self.flow.function, error)
        self.fail(f"{type(error).__name__}{where and ' at '}{where}: {error}".removesuffix(": "))

    def _discard(self) -> None:
        with self._loop.running():
            self._loop.discard_tasks()
