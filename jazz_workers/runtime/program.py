"""A run's program, as the driver sees it. `core/programs.py` decides, and this carries out its own actions."""

from functools import partial
from typing import TYPE_CHECKING

from jazz_workers.core import programs
from jazz_workers.core.run.actions import KernelAction
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.endings import crash_loop_or_timeout
from jazz_workers.core.run.kernel import Moment
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Behind, Plan, Throttled
from jazz_workers.runtime.tool_planner import ToolPlanner
from jazz_workers.runtime.tool_step import ToolStep

if TYPE_CHECKING:
    from jazz_workers.runtime.driver import Driver


class Program:
    """As it stands, this serves a program that needs only the kernel: a shell job or a reminder."""

    def __init__(self, services: Services, journal: JournalWriter, driver: "Driver") -> None:
        self._services = services
        self._journal = journal
        self._driver = driver
        self.queued: dict[str, bool] = {}

    def step_for(self, call: CallState, lease: str) -> ToolStep:
        run = self._journal.state
        return ToolStep(self._services, lease, run, call, RunCode(self._services, run).tools)

    async def plan_call(self, step: ToolStep, *, is_alone: bool) -> Plan | Throttled | None:
        """Return what takes a call one step further, or None if nothing is to be recorded now."""
        planner = ToolPlanner(self._services, self._journal, step)
        plan: Plan | Throttled | Behind | None
        if planner.decides_at_once:
            plan = await planner.plan(self.queued)
        elif is_alone and not (self._journal.state.created.agent.hooks or step.state.is_interrupted):
            await self._journal.flush()
            plan = await planner.plan(self.queued)
        else:
            plan = await self._driver.plan_in_background(partial(planner.plan, self.queued))
        if isinstance(plan, Behind):
            self.queued[step.state.call.id] = plan.only_reads
            return None
        return plan

    def is_to_stop(self, now_ms: int) -> bool:
        """Return whether a plan that is still being made is of no more use."""
        run = self._journal.state
        return bool(run.stopping or run.cancel or crash_loop_or_timeout(run, now_ms))

    async def act(self, moment: Moment) -> KernelAction | None:
        """Choose the next action. Carry it out if it is the program's own, and otherwise return it."""
        action = programs.next_action(self._journal.state, moment)
        assert isinstance(action, KernelAction)
        return action

    def close(self) -> None:
        """The claim is over, in whatever way."""
