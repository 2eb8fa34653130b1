"""What is to become of a tool call. Every call takes this one path, attended or not, and nothing here acts.

1. The `before_tool` hooks see the call, and their verdict is recorded. Arguments that they replace start afresh.
2. The tool proposes: it says what the call would do, and at what risk.
3. A call with side effects is skipped if a user's message is unread, and the advisor may make a proposal stricter.
4. The approval policy and the grants let the call run, decline it, or ask a person. A correction goes back to 1.
5. The call waits for earlier ones that use the same files, and takes a permit if its tool has a concurrency limit.
6. Its intent is recorded, and only then does the driver start it.
"""

import logging
from typing import Any

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import last_word
from jazz_workers.core.run.approval_policy import Proposal, needs_grant
from jazz_workers.core.run.call_order import Queued, is_behind
from jazz_workers.core.run.calls import child_report, cut_short, decision_report
from jazz_workers.errors import JazzError
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.parking_calls import plan_parking_call
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.settling import MAX_STARTS, Unsettled
from jazz_workers.runtime.steps import Behind, Plan, Throttled
from jazz_workers.runtime.tool_approval import as_hooks_demand, gate
from jazz_workers.runtime.tool_proposal import propose
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Returned, describe
from jazz_workers.tools.framework.user_functions import FunctionFailed

log = logging.getLogger(__name__)


class ToolPlanner:
    def __init__(self, services: Services, journal: JournalWriter, step: ToolStep) -> None:
        self._services = services
        self._journal = journal
        self._step = step
        self._run = journal.state
        self._state = step.state

    @property
    def decides_at_once(self) -> bool:
        """Whether `plan` needs only the run's state: none of the application's code, no thread, no server, no Redis."""
        created = self._run.created
        tool = self._step.toolbox.installed(self._state.call.name)
        is_new = not (self._state.started or self._state.asked or self._run.unknown_keys)
        if not (tool and is_new) or created.agent.hooks:
            return False
        has_a_say = tool.parks or tool.propose or tool.risk_of or tool.signature.runs_own_code
        has_limit = tool.name.lower() in self._services.settings.file.limits
        return not (has_a_say or has_limit or needs_grant(Proposal(risk=tool.risk), created.policy))

    async def plan(self, queued: Queued) -> Plan | Throttled | Behind:
        """Return the entries that take the call one step further."""
        state = self._state
        if state.child_ending:
            return await self._reviewed(Returned(*child_report(state.child_ending)))
        if state.asked and state.decided and (report := decision_report(state.asked, state.decided)):
            return await self._reviewed(Returned(*report)) if report[0] == "ok" else self._step.ending(*report)
        # These come first: a proposal that was made while an earlier call ran is stale, even if that has ended since.
        behind_if_reading = is_behind(self._run, state, {**queued, state.call.id: True})
        behind_if_writing = is_behind(self._run, state, {**queued, state.call.id: False})
        try:
            tool = await self._step.bind()
            plan = await self._go_on(state.started) if state.started else await self._begin(tool)
        except Exception as error:  # A tool's own validators and hooks can raise anything.
            return Behind() if behind_if_writing else self._failed(error)
        first = plan.entries[0]
        only_reads = isinstance(first, e.ToolStarted) and first.proposal.risk == "read-only"
        if isinstance(first, e.ToolStarted | e.ToolFinished) and (
            behind_if_reading if only_reads else behind_if_writing
        ):
            return Behind(only_reads)
        name = tool.name.lower()
        size = self._services.settings.file.limits.get(name)
        if size and isinstance(first, e.ToolStarted):
            wait = await self._services.admission.acquire(self._journal.fence, state.call.id, name, size)
            return Throttled(is_soon=wait.is_soon) if wait else plan
        return plan

    async def _begin(self, tool: Tool[..., Any]) -> Plan:
        if filled := await self._step.generate_defaults():
            return Plan((filled,))
        verdict = self._state.verdict
        if not verdict and self._step.code.has_hooks("before_tool"):
            return Plan((await self._step.ask_before_hooks(),))
        if verdict and verdict.outcome == "rejected":
            return self._step.ending("declined", f"Declined: {verdict.reason.rstrip('.')}. Nothing was done.")
        if verdict and verdict.outcome == "failed":
            raise FunctionFailed(verdict.reason)
        if not tool.parks:
            return await self._decide(tool)
        proposal = as_hooks_demand(self._state, Proposal(risk="read-only"))
        if proposal.ask and (waits := await gate(self._services, self._run, self._step, proposal)):
            return waits
        return await plan_parking_call(self._services, self._run, self._step, tool(**self._step.arguments))

    async def _go_on(self, intent: e.ToolStarted) -> Plan:
        """After a pause or a crash, a call goes on exactly as it was allowed the first time."""
        if intent.settles_after_ms is None:
            return Plan((intent,))
        state = self._state
        too_early_ms = state.started_ms + intent.settles_after_ms - self._journal.now_ms
        found = await self._step.check(intent)
        if isinstance(found, Returned):
            return await self._reviewed(found)
        if found is Unsettled.UNKNOWN:
            return Plan((cut_short(state),))
        if too_early_ms > 0:
            return Plan((e.ToolPaused(call_id=state.call.id, for_ms=too_early_ms),))
        if last_word.is_overtaken(self._run, state):
            return self._step.ending("skipped", last_word.SKIPPED)
        if state.starts >= MAX_STARTS:
            return self._step.ending(
                "error", f"Error: the call was interrupted {MAX_STARTS} times, and has had no effect."
            )
        return Plan((intent,))

    def _failed(self, error: Exception) -> Plan:
        if not isinstance(error, JazzError | FunctionFailed | OSError):
            log.error(
                "a call could not be planned: run=%s tool=%s",
                self._run.created.run_id,
                self._state.call.name,
                exc_info=error,
            )
        if self._state.is_interrupted:  # It must not be told as a call that was never run.
            return Plan((cut_short(self._state),))
        if isinstance(error, FunctionFailed):
            return self._step.ending("error", f"Error: the call was not run, because {error}.")
        return self._step.ending("error", describe(error))

    async def _decide(self, tool: Tool[..., Any]) -> Plan:
        """Decide whether the call runs, is declined, or is put to a person."""
        state = self._state
        created = self._run.created
        proposal = await propose(self._step)
        if proposal.risk != "read-only" and last_word.is_overtaken(self._run, state):
            return self._step.ending("skipped", last_word.SKIPPED)
        advised = await self._services.advisor.before_tool(self._run, state, proposal)
        if isinstance(advised, e.Advice):
            return Plan((advised,))
        proposal = as_hooks_demand(state, advised)
        first_key = self._run.unknown_keys.get(state.signature) if self._run.unknown_keys else None
        if first_key and not (proposal.ask or proposal.blocked or created.agent.is_flow):  # A flow means its repeat.
            proposal = proposal.model_copy(update={"ask": "confirm", "reason": "this call may already have happened"})

        if waits := await gate(self._services, self._run, self._step, proposal):
            return waits
        settles_after_ms = round(tool.timeout_s * 1000) + self._services.settings.file.worker.lease_ms
        intent = e.ToolStarted(
            call_id=state.call.id,
            name=tool.name,
            proposal=proposal,
            repeatable=tool.repeatable if proposal.repeatable is None else proposal.repeatable,
            idempotency_key=first_key or f"{created.run_id}-{state.call.id}",
            settles_after_ms=settles_after_ms if tool.check and created.format > 1 else None,
        )
        return Plan((intent,))

    async def _reviewed(self, returned: Returned) -> Plan:
        entry, bodies = await self._step.reviewed(returned)
        return Plan((entry,), bodies)
