"""A flow's own actions: running its code, putting its questions, and starting its children."""

import asyncio
import logging
import sys
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from jazz_workers.core.flow import next_action as flow
from jazz_workers.core.flow.progress import Progress
from jazz_workers.core.flow.state import FlowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import KernelAction, Write
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.kernel import Moment
from jazz_workers.errors import JazzError, RedisUnavailable
from jazz_workers.runtime.flows import source_lines
from jazz_workers.runtime.flows.children import plan_children
from jazz_workers.runtime.flows.replay import Replay
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.program import Program
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import StepResult
from jazz_workers.runtime.tool_approval import ask
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.threads import OneThread
from jazz_workers.tools.framework.agent_code import FlowCode
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Returned

if TYPE_CHECKING:
    from jazz_workers.runtime.driver import Driver

log = logging.getLogger(__name__)

WARN_OF_BLOCKING_AFTER_S = 1.0
MAX_BLOCKING_S = 30.0
MAX_VALUE_BYTES = 2**20


class FlowProgram(Program):
    def __init__(self, services: Services, journal: JournalWriter, driver: "Driver") -> None:
        super().__init__(services, journal, driver)
        assert isinstance(journal.state, FlowState)
        self._run = journal.state
        self._is_in_code = False
        self._replay = services.parked_flows.take_replay(self._run.created.run_id) or self._new_replay()
        self._replay.note_journal()
        self._thread = OneThread("flow")

    def step_for(self, call: CallState, lease: str) -> ToolStep:
        return _FlowCall(self._services, lease, self._run, call, self._services.tools.with_own(self._replay.tools))

    def is_to_stop(self, now_ms: int) -> bool:
        is_newly_cancelled = self._run.cancel and not self._replay.progress.has_seen_cancel
        return bool(is_newly_cancelled or flow.reason_to_halt(self._run, now_ms))

    async def act(self, moment: Moment) -> KernelAction | None:
        if not self._replay.fits(self._run):
            self._replay.close()
            self._replay = self._new_replay()
            self._replay.note_journal()
        match action := flow.next_action(self._run, self._replay.progress, moment):
            case flow.Define():
                return Write((self._definition(),))
            case Write(entries) if all(isinstance(entry, e.StepBegan) and entry.step == "call" for entry in entries):
                for entry in entries:  # They do nothing by themselves. It is their intents that news can outdate.
                    self._journal.stage(entry)
            case flow.RunFlowCode():
                await self._journal.flush()
                await self._run_code(moment.now_ms)
            case flow.Ask(call, expires_in_ms):
                asked = call.parsed_arguments
                proposal = Proposal(risk="read-only", choices=asked["choices"])
                settings = self._services.settings
                plan = ask(settings, call, proposal, asked["question"], is_question=True, expires_in_ms=expires_in_ms)
                await self._journal.decide(plan)
            case flow.StartChildren(items):
                await self._journal.flush()
                try:
                    plan = await plan_children(self._services, self._run, self._replay.batches, items)
                except RedisUnavailable:
                    raise
                except JazzError as error:
                    self._replay.fail(f"a child could not be started: {error}")
                else:
                    await self._journal.decide(plan)
            case _:
                return action
        return None

    def close(self) -> None:
        self._thread.close()
        at_ms, last = self._journal.last_entry or (0, None)
        if isinstance(last, e.Parked) and not self._is_in_code:
            self._services.parked_flows.keep(self._journal.loaded, self._replay, at_ms)
        else:
            self._replay.close(is_idle=not self._is_in_code)

    def _definition(self) -> e.FlowDefined:
        definition = self._replay.flow.definition
        own = definition.options
        callers = self._run.limits.model_dump(exclude_none=True)
        return e.FlowDefined(
            agent=definition.as_recorded(self._services.settings.redact),
            policy=own.approval_policy or "read-only",
            limits=own.over(e.RunLimits()).model_copy(update=callers),
        )

    def _new_replay(self) -> Replay:
        code = RunCode(self._services, self._run).agent
        assert isinstance(code, FlowCode)  # A worker that lacks it does not claim the run.
        return Replay(self._services.settings, code, self._run, self._services.code.tools)

    async def _run_code(self, now_ms: int) -> None:
        """Run the code on a thread, so that code which blocks holds up no other run."""
        replay = self._replay
        self._is_in_code = True
        replay.entered_at = time.monotonic()
        work = asyncio.wrap_future(self._thread.call(partial(replay.advance, now_ms)))
        warned_at = None
        while not (await asyncio.wait([work], timeout=WARN_OF_BLOCKING_AFTER_S / 2))[0]:
            blocked_s = time.monotonic() - replay.entered_at
            if blocked_s < WARN_OF_BLOCKING_AFTER_S:
                continue
            where = source_lines.running_in(
                replay.flow.function, sys._current_frames().get(self._thread.thread.ident or 0)
            )
            said = f"the flow {replay.flow.name} blocks at {where or 'its start'}: do slow work in a @tool"
            if blocked_s >= MAX_BLOCKING_S:
                return self._give_up_on(work, f"{said}. It has taken no step for {MAX_BLOCKING_S:g} s")
            if warned_at != replay.entered_at:
                warned_at = replay.entered_at
                log.warning("%s; run=%s", said, self._run.created.run_id)
        self._is_in_code = False
        return work.result()

    def _give_up_on(self, work: asyncio.Future[None], error: str) -> None:
        self._replay.close(is_idle=False)
        self._replay.fail(error)
        self._replay.progress = Progress(has_begun=True, ending=self._replay.progress.ending)
        self._services.abandon(work)
        self._thread.close()
        self._thread = OneThread("flow")


class _FlowCall(ToolStep):
    """A call whose result is a value for code. It is stored whole or not at all, and says nothing of corrections."""

    async def _find_tool(self, name: str) -> Tool[..., Any]:
        return replace(await super()._find_tool(name), gives_value=True, formatter=None)

    def result(self, returned: Returned, *, abandoned: bool = False) -> StepResult:
        text = self._services.settings.redact(returned.text)
        if len(text.encode(errors="replace")) > MAX_VALUE_BYTES:
            too_large = "Error: the call has run, but its value is over the limit of 1 MB; return a path or an id."
            returned = Returned("error", too_large)
            text = too_large
        fields = returned._asdict() | {"text": text.encode(errors="replace").decode(), "loads": ()}
        return StepResult(e.ToolFinished(**fields, call_id=self._call.id, name=self._call.name, abandoned=abandoned))
