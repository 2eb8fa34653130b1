"""The loop: take in the news, ask the run's program what to do, do it.

Only this loop writes to the journal, one commit at a time. Steps run beside it as tasks, and a step begins only
after its start is committed. A reply or a result shares the commit of what follows from it, if that is decided at once.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple, TypeVar, assert_never

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import Interrupt, KernelAction, StartCall, Wait, Write
from jazz_workers.core.run.endings import deadline_of
from jazz_workers.core.run.kernel import BlockedSteps, Leaving, Moment
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.program import Program
from jazz_workers.runtime.program_kinds import program_for
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Behind, Plan, StepResult, Stop, Throttled
from jazz_workers.runtime.tool_step import report_late
from jazz_workers.store.runs.journal_store import Fenced

P = TypeVar("P", bound=Plan | Throttled | Behind)

OTHERS_WAIT_AFTER_MS = 1000  # A run that has been ready for less is just on its way to a free slot.


class _Step(NamedTuple):
    task: asyncio.Task[StepResult]
    stop: Stop
    side_effect: bool


class Driver:
    """Drives one run under one claim, until it ends, parks or is handed over."""

    _journal: JournalWriter
    _program: Program
    _claimed_ms: int

    def __init__(self, services: Services, run_id: str, lease: str, token: str) -> None:
        self.run_id = run_id
        self._lease = lease
        self._token = token
        self._services = services
        self._blocked = BlockedSteps()
        self._steps: list[_Step] = []
        self._wake = asyncio.Event()
        self._has_news = False
        self._lease_lost = False

    def notify(self, *, lease_lost: bool = False) -> None:
        """Say that something has changed outside: the inbox or the lease, or that the worker is draining."""
        self._has_news = True
        self._lease_lost |= lease_lost
        self._wake.set()

    async def drive(self) -> None:
        journal = await JournalWriter.open(self._services, self.run_id, self._token)
        self._journal = journal
        self._program = program_for(journal.state.created.run_kind)(self._services, journal, self)
        try:
            await journal.record(e.Claimed(worker=self._services.name))
            self._claimed_ms = journal.now_ms
            with self._services.within_span(journal.state.created):
                while journal.held:
                    await self._record_news()
                    moment = Moment(journal.now_ms, self._leaving(), self._blocked, self._program.queued)
                    if action := await self._program.act(moment):
                        await self._perform(action)
        except Exception:  # Most often it is `Fenced`.
            with contextlib.suppress(Exception):  # If it is not, what is staged must not be lost to it.
                await journal.flush()
            await self._report_side_effects()
            raise
        finally:
            for step in self._steps:
                step.task.cancel()
            self._program.close()

    async def _perform(self, action: KernelAction) -> None:
        journal = self._journal
        match action:
            case Write(entries):
                await journal.decide(Plan(entries))
            case StartCall(call):
                step = self._program.step_for(call, self._lease)
                plan = await self._program.plan_call(step, is_alone=not self._steps)
                planned_at = time.time()
                first = await self.record_plan(call.call.id, plan)
                if isinstance(first, e.ToolStarted):
                    self.start(partial(step.run, first, planned_at), side_effect=not first.repeatable)
            case Interrupt():
                for running in self._steps:
                    if not running.stop.done():
                        running.stop.set_result(None)
                await self._sleep(None)
            case Wait(until_ms):
                await self._sleep(until_ms)
            case _:
                assert_never(action)

    async def plan_in_background(self, work: Callable[[], Coroutine[Any, Any, P]]) -> P | None:
        """Make a plan that can take seconds, as hooks can, and go on recording results and news meanwhile.

        Returns None if the run is to stop, or if news came that the plan has not taken into account.
        """
        journal = self._journal
        news_count = journal.news_count
        await journal.flush()
        planning = asyncio.create_task(work())
        planning.add_done_callback(lambda _: self._wake.set())
        try:
            while not planning.done():
                await self._sleep(deadline_of(journal.state))
                await self._record_news()
                if self._program.is_to_stop(journal.now_ms) and not planning.done():
                    return None
        finally:
            planning.cancel()
        plan = planning.result()
        holds_anyway = isinstance(plan, Plan) and not plan.is_decision
        return plan if holds_anyway or journal.news_count == news_count else None

    async def record_plan(self, step: str, plan: Plan | Throttled | None) -> e.Entry | None:
        """Record a step's plan, or note that the step is blocked. Returns the plan's first entry if it was recorded."""
        if plan is None:
            return None
        if isinstance(plan, Throttled):
            since_ms = self._blocked.since_ms or self._journal.now_ms
            self._blocked = BlockedSteps(
                self._blocked.steps | {step}, since_ms, plan.until_ms, self._blocked.is_soon or plan.is_soon
            )
            return None
        still_blocked = self._blocked.steps - {step}
        self._blocked = (
            BlockedSteps(still_blocked, self._journal.now_ms, is_soon=self._blocked.is_soon)
            if still_blocked
            else BlockedSteps()
        )
        return plan.entries[0] if await self._journal.decide(plan) else None

    async def _record_news(self) -> None:
        """Record the results of finished steps, and whatever the inbox holds."""
        self._wake.clear()  # This comes first: whatever happens from here on must cut the next sleep short.
        if self._lease_lost:
            raise Fenced(self.run_id)
        if self._has_news:
            self._has_news = False
            await self._journal.flush()
            await self._journal.check_inbox()
        await self._record_finished_steps()
        while self._journal.unread:
            await self._journal.record()
        if self._journal.has_offer:
            self._journal.has_offer = False
            self._blocked = BlockedSteps(since_ms=self._blocked.since_ms)

    async def _record_finished_steps(self) -> None:
        for step in [step for step in self._steps if step.task.done()]:
            entry, bodies = step.task.result()
            if isinstance(entry, e.ModelReplied | e.ToolFinished) and not (bodies or self._journal.unread):
                self._journal.stage(entry, is_side_effect=step.side_effect)
            else:
                await self._journal.record(entry, bodies=bodies)
            self._steps.remove(step)

    def _leaving(self) -> Leaving | None:
        """Return why the run should be handed over at the end of its running steps, if it should."""
        if self._services.draining.is_set():
            return "drain"
        if self._journal.clock_was_set:  # The next claim begins on the new clock.
            return "time_slice"
        slice_used = self._journal.now_ms - self._claimed_ms >= self._services.settings.file.worker.time_slice_ms
        return "time_slice" if slice_used and self._journal.others_waited_ms >= OTHERS_WAIT_AFTER_MS else None

    def start(self, step: Callable[[Stop], Coroutine[Any, Any, StepResult]], *, side_effect: bool) -> None:
        async def run_and_wake() -> StepResult:
            try:
                return await step(stop)
            finally:
                self._wake.set()

        stop = Stop()
        self._steps.append(_Step(asyncio.create_task(run_and_wake()), stop, side_effect))

    async def _sleep(self, until_ms: int | None) -> None:
        await self._journal.flush()
        if self._journal.unread:
            return
        timeout_s = None if until_ms is None else (until_ms - self._journal.now_ms) / 1000
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._wake.wait()

    async def _report_side_effects(self) -> None:
        """We drive the run no further: cancel the steps that can be repeated, and report the outcome of the others."""
        for step in self._steps:
            if not step.side_effect:
                step.task.cancel()
        for entry in self._journal.unrecorded_effects:
            await report_late(self._services, self.run_id, StepResult(entry))
        for result in asyncio.as_completed([step.task for step in self._steps if step.side_effect]):
            await report_late(self._services, self.run_id, await result)
