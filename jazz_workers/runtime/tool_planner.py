"""What is to become of a tool call. Every call takes this one path, attended or not, and nothing here acts.

1. The `before_tool` hooks see the call, and their verdict is recorded. Arguments that they replace start afresh.
2. The tool proposes: it says what the call would do, and at what risk.
3. A call with side effects is skipped if a user's message is unread, and the judge may make a proposal stricter.
4. The approval policy and the grants let the call run, decline it, or ask a person. A correction goes back to 1.
5. The call takes a permit, if its tool has a concurrency limit.
6. Its intent is recorded, and only then does the driver start it.
"""

import asyncio
import contextlib
import json
import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from pydantic_core import to_json

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import last_word
from jazz_workers.core.run.approval_policy import RISKS, Proposal, Risk, needs_grant, rule_on
from jazz_workers.core.run.endings import child_report, cut_short, decision_report
from jazz_workers.core.text import MAX_RESULT_BYTES, suggestion
from jazz_workers.errors import JazzError, ToolError
from jazz_workers.judge import commands
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.other_agents import OtherAgents
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.settling import MAX_STARTS, Unsettled
from jazz_workers.runtime.steps import Plan, Throttled
from jazz_workers.runtime.subagents import plan_batch, plan_child
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.store.approvals.grants import grants_in_redis
from jazz_workers.threads import in_own_thread
from jazz_workers.tools.builtin.handoff import Handoff
from jazz_workers.tools.builtin.jobs import Batch
from jazz_workers.tools.builtin.questions import Question
from jazz_workers.tools.builtin.subagents import Delegation
from jazz_workers.tools.builtin.summary import Summary
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.invocation import Returned, describe
from jazz_workers.tools.framework.user_functions import FunctionFailed, wrong_value

T = TypeVar("T")
log = logging.getLogger(__name__)

HOOK_TIMEOUT_S = 10


def _plain_preview(arguments: dict[str, Any], _ctx: object) -> str:
    """List the arguments. Like any hook it needs a thread, because their types may bring serializers of their own."""
    return "\n".join(f"{name}: {to_json(value, fallback=str).decode()}" for name, value in arguments.items())


class ToolPlanner:
    def __init__(self, services: Services, journal: JournalWriter, step: ToolStep) -> None:
        self._services = services
        self._journal = journal
        self._step = step
        self._run = journal.state
        self._state = step.state

    async def plan(self) -> Plan | Throttled:
        """Return the entries that take the call one step further."""
        state = self._state
        if state.child_ending:
            return await self._reviewed(Returned(*child_report(state.child_ending)))
        if state.asked and state.decided and (report := decision_report(state.asked, state.decided)):
            return await self._reviewed(Returned(*report)) if report[0] == "ok" else self._result(*report)
        try:
            tool = await self._step.bind()
            plan = await self._go_on(state.started) if state.started else await self._begin(tool)
        except Exception as error:  # A tool's own validators and hooks can raise anything.
            return self._failed(error)
        name = tool.name.lower()
        size = self._services.settings.file.limits.get(name)
        if size and isinstance(plan.entries[0], e.ToolStarted):
            wait = await self._services.admission.acquire(self._journal.fence, state.call.id, name, size)
            return Throttled(is_soon=wait.is_soon) if wait else plan
        return plan

    async def _begin(self, tool: Tool[..., Any]) -> Plan:
        verdict = self._state.verdict
        if not verdict and self._run.hooks.has("before_tool"):
            return Plan((await self._step.ask_before_hooks(),))
        if verdict and verdict.outcome == "rejected":
            return self._result("declined", f"Declined: {verdict.reason.rstrip('.')}. Nothing was done.")
        if verdict and verdict.outcome == "failed":
            raise FunctionFailed(verdict.reason)
        if not tool.parks:
            return await self._decide(tool)
        if (
            verdict
            and verdict.outcome == "asked"
            and (waits := await self._gate(tool, self._asked_for(Proposal(risk="read-only"))))
        ):
            return waits
        return await self._park(tool(**self._step.arguments))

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
            return self._result("skipped", last_word.SKIPPED)
        if state.starts >= MAX_STARTS:
            return self._result("error", f"Error: the call was interrupted {MAX_STARTS} times, and has had no effect.")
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
            return self._result("error", f"Error: the call was not run, because {error}.")
        return self._result("error", describe(error))

    async def _decide(self, tool: Tool[..., Any]) -> Plan:
        """Decide whether the call runs, is declined, or is put to a person."""
        state = self._state
        created = self._run.created
        proposal = await self._run_hook(tool.propose) if tool.propose else await self._plain_proposal(tool)
        if proposal.risk != "read-only" and last_word.is_overtaken(self._run, state):
            return self._result("skipped", last_word.SKIPPED)
        if judged := self._run.judging.commands.get(state.call.id):
            proposal = commands.tightened(proposal, judged) if commands.is_consequential(proposal) else proposal
        elif commands.is_for_the_judge(judge := self._services.judge, proposal):
            command = self._step.arguments["command"]
            return Plan((await commands.classify(judge, "command", created.run_id, state.call.id, command),))
        proposal = self._asked_for(proposal)
        first_key = self._run.unknown_keys.get(state.signature) if self._run.unknown_keys else None
        if first_key and not (proposal.ask or proposal.blocked):
            proposal = proposal.model_copy(update={"ask": "confirm", "reason": "this call may already have happened"})

        if waits := await self._gate(tool, proposal):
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

    def _asked_for(self, proposal: Proposal) -> Proposal:
        """Return the proposal with a hook's demand for a person in it, if one has made that."""
        verdict = self._state.verdict
        if not (verdict and verdict.outcome == "asked") or proposal.blocked:
            return proposal
        reason = "; ".join(filter(None, [verdict.reason.rstrip("."), proposal.reason]))
        return proposal.model_copy(update={"ask": "always", "reason": reason})

    async def _gate(self, tool: Tool[..., Any], proposal: Proposal) -> Plan | None:
        """Decline the call or ask a person. Returns None if it may go ahead."""
        if self._has_consent(proposal) and not proposal.blocked:
            return None
        created = self._run.created
        granted = await self._granted() if needs_grant(proposal, created.policy) else ()
        decision = rule_on(tool.name, proposal, created.policy, granted, can_ask=created.on_approval != "deny")
        if decision.action == "decline":
            return self._result("declined", f"Declined: {decision.reason}")
        if decision.action == "ask":
            # A worker of format 1 would overlook a correction, and run the call as the model made it.
            parameters = tool.signature.schema if created.format > 1 else None
            return self._ask(proposal, await self._preview(tool), parameters=parameters)
        return None

    def _has_consent(self, proposal: Proposal) -> bool:
        """Consent covers the call that was shown, or the one that the approver wrote, and no other.

        If a file has changed since it was shown, the proposal differs.
        """
        state = self._state
        if not (state.asked and state.decided):
            return False
        if state.decided.arguments:
            return state.arguments == state.decided.arguments
        return state.asked.proposal.model_copy(update={"preview": ""}) == proposal

    async def _plain_proposal(self, tool: Tool[..., Any]) -> Proposal:
        """Make the proposal for a tool that has no `propose` hook.

        It records the defaults that the call relies on, since a deploy may change them while the call waits.
        """
        given = self._state.parsed_arguments
        parameters = tool.signature.schema["properties"]
        defaults = {name: json.dumps(schema.get("default")) for name, schema in parameters.items() if name not in given}
        return Proposal(risk=await self._risk(tool), grants=(tool.name,), expects=defaults)

    async def _risk(self, tool: Tool[..., Any]) -> Risk:
        if not tool.risk_of:
            return tool.risk
        what = f"the risk function of {tool.name}"
        risk = await self._step.code.call(what, tool.risk_of, self._step.arguments, self._step.ctx)
        if risk not in RISKS:
            raise wrong_value(what, risk, f"one of {', '.join(RISKS)}")
        return cast(Risk, risk)

    async def _park(self, request: Batch | Delegation | Handoff | Question | Summary) -> Plan:
        """Plan a call that the engine itself carries out: a sub-agent, jobs, a handoff, a question or a summary."""
        if isinstance(request, Handoff):
            if request.agent not in (allowed := self._run.created.agent.handoffs):
                raise ToolError(f"you cannot hand off to {request.agent!r}{suggestion(request.agent, allowed)}")
            handed_off = await OtherAgents(self._services, self._run).handoff_to(request.agent)
            said = self._result("ok", f"You are now {request.agent}. Go on with the user's request.")
            return Plan((handed_off, *said.entries))
        if isinstance(request, Summary):
            said = self._result("ok", "Your earlier steps are summarised now, if there are enough of them.")
            return Plan((*said.entries, e.SummaryAsked(focus=request.focus)))
        if isinstance(request, Batch | Delegation) and last_word.is_overtaken(self._run, self._state):
            return self._result("skipped", last_word.SKIPPED)
        if isinstance(request, Batch):
            return await plan_batch(self._services, self._run, self._state.call.id, request)
        if isinstance(request, Delegation):
            return await plan_child(self._services, self._run, self._state.call.id, request)
        if self._run.created.on_approval == "deny":
            return self._result("declined", "There is no one to ask. Decide for yourself, and say what you assumed.")
        return self._ask(Proposal(risk="read-only", choices=request.choices), request.text, is_question=True)

    def _ask(
        self, proposal: Proposal, preview: str, *, is_question: bool = False, parameters: dict[str, Any] | None = None
    ) -> Plan:
        call = self._state.call
        settings = self._services.settings
        if len(preview.encode(errors="replace")) > MAX_RESULT_BYTES:
            raise ToolError(f"an approver can be shown only {MAX_RESULT_BYTES >> 10} KB; do this in smaller steps")
        asked = e.ApprovalAsked(
            approval_id=secrets.token_hex(8),
            call_id=call.id,
            name=call.name,
            arguments=self._state.arguments,
            proposal=proposal.model_copy(update={"preview": settings.redact(preview)}),
            expires_in_ms=settings.file.approvals.expire_after_ms,
            is_question=is_question,
            parameters=parameters,
        )
        return Plan((asked,))

    async def _granted(self) -> set[str]:
        created = self._run.created
        grants = await grants_in_redis(self._services.db, created.conversation_id or created.root_id)
        return {*created.agent.allow, *(grant.key for grant in grants if grant.principal == created.principal)}

    async def _preview(self, tool: Tool[..., Any]) -> str:
        """Return what an approver is shown: the tool's own preview, or else the arguments with their defaults."""
        if tool.preview_of:
            with contextlib.suppress(FunctionFailed):
                what = f"the preview of {tool.name}"
                if shown := await self._step.code.call(what, tool.preview_of, self._step.arguments, self._step.ctx):
                    return str(shown)
        return await self._run_hook(tool.preview or _plain_preview)

    async def _run_hook(self, hook: Callable[[dict[str, Any], Any], T]) -> T:
        """Run one of the tool's hooks on a thread, for a limited time."""
        async with asyncio.timeout(HOOK_TIMEOUT_S):
            return await in_own_thread(partial(hook, self._step.arguments, self._step.ctx))

    async def _reviewed(self, returned: Returned) -> Plan:
        entry, bodies = await self._step.reviewed(returned)
        return Plan((entry,), bodies)

    def _result(self, outcome: e.Outcome, text: str) -> Plan:
        entry, bodies = self._step.result(Returned(outcome, text))
        return Plan((entry,), bodies)
