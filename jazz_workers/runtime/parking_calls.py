"""The calls that the engine itself carries out for an agent: sub-agents, handoffs, waits and summaries."""

from typing import assert_never

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import last_word
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.state import RunState
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import suggestion
from jazz_workers.errors import ToolError
from jazz_workers.runtime.other_agents import OtherAgents
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.runtime.subagents import plan_batch, plan_child
from jazz_workers.runtime.tool_approval import ask
from jazz_workers.runtime.tool_context import agent_of
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.tools.builtin.handoff import Handoff
from jazz_workers.tools.builtin.jobs import Batch
from jazz_workers.tools.builtin.questions import Question
from jazz_workers.tools.builtin.signals import SignalWait
from jazz_workers.tools.builtin.subagents import Delegation
from jazz_workers.tools.builtin.summary import Summary
from jazz_workers.tools.framework.invocation import Returned

Request = Batch | Delegation | Handoff | Question | SignalWait | Summary


async def plan_parking_call(services: Services, caller: RunState, step: ToolStep, request: Request) -> Plan:
    run = agent_of(caller)
    match request:
        case Handoff():
            return await _plan_handoff(services, run, step, request.agent)
        case Summary():
            said = step.ending("ok", "Your earlier steps are summarised now, if there are enough of them.")
            return Plan((*said.entries, e.SummaryAsked(focus=request.focus)))
        case Batch() | Delegation() if last_word.is_overtaken(run, step.state):
            return step.ending("skipped", last_word.SKIPPED)
        case Batch():
            return await plan_batch(services, run, step.state.call.id, request)
        case Delegation():
            return await plan_child(services, run, step.state.call.id, request)
        case Question() if run.created.on_approval == "deny":
            return step.ending("declined", "There is no one to ask. Decide for yourself, and say what you assumed.")
        case Question():
            proposal = Proposal(risk="read-only", choices=request.choices)
            return ask(services.settings, step.state, proposal, request.text, is_question=True)
        case SignalWait():
            return await _plan_signal_wait(services, run, step, request)
        case _:
            assert_never(request)


async def _plan_handoff(services: Services, run: AgentState, step: ToolStep, agent: str) -> Plan:
    if agent not in (allowed := run.created.agent.handoffs):
        raise ToolError(f"you cannot hand off to {agent!r}{suggestion(agent, allowed)}")
    handed_off = await OtherAgents(services, run).handoff_to(agent)
    said = step.ending("ok", f"You are now {agent}. Go on with the user's request.")
    return Plan((handed_off, *said.entries))


async def _plan_signal_wait(services: Services, run: AgentState, step: ToolStep, wait: SignalWait) -> Plan:
    if (payload := run.signals.oldest(wait.name)) is not None:
        entry, bodies = await step.reviewed(Returned("ok", payload, takes_signal=wait.name))
        return Plan((entry,), bodies)
    if step.state.pauses:
        why = "a message from the user has come" if run.user_waits else "the time is up"
        return step.ending("ok", f"No signal {wait.name} has come, and {why}.")
    if run.created.format == 1:
        raise ToolError("this run began under an older release, and takes no signals")
    if wait.timeout_ms > (max_ms := services.settings.file.time.max_sleep_ms):
        raise ToolError(f"a wait may last up to {format_duration(max_ms)}")
    return Plan((e.ToolPaused(call_id=step.state.call.id, for_ms=wait.timeout_ms, is_sleep=True, signal=wait.name),))
