"""Fixing a run's model, prices, system prompt and tools, so that every later worker sends the same request."""

import asyncio
from typing import Any

from jazz_workers.core.agent import typed_output
from jazz_workers.core.agent.state import AgentState, with_instructions
from jazz_workers.core.chats import channel_of
from jazz_workers.core.journal import entries as e
from jazz_workers.core.labels import count
from jazz_workers.core.model.profile import ModelProfile
from jazz_workers.core.run.endings import end_between_steps, failure
from jazz_workers.errors import ConfigError, JazzError
from jazz_workers.models.catalog.lookup import Facts
from jazz_workers.models.catalog.needs import has_reply_format
from jazz_workers.runtime.other_agents import OtherAgents, with_agents
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.system_prompt import Tools, system_prompt
from jazz_workers.store import token_calibration
from jazz_workers.tools.builtin.handoff import hand_off
from jazz_workers.tools.builtin.subagents import spawn_subagent
from jazz_workers.tools.framework.signature import ContextParameter
from jazz_workers.tools.framework.user_functions import FunctionFailed, wrong_value

MAX_INSTRUCTIONS_CHARS = 1_000_000


async def prepare(services: Services, run: AgentState, model: str | None) -> tuple[e.Entry, ...]:
    """Choose the run's model, prompt and tools, and return the entries that record them.

    `model` is given for a run that was prepared before, and now goes on with that model.
    """
    notices = []
    if run.hooks.points is None and run.created.agent.handoffs and run.handoffs.carried_over and not run.handoffs.count:
        try:
            return (await OtherAgents(services, run).handoff_to(run.handoffs.carried_over),)
        except JazzError as error:
            notices.append(f"the conversation goes back to {run.created.agent.name}, since {error}")
    code = RunCode(services, run)
    if not code.is_complete:  # It was handed off to an agent that only other workers have.
        return (e.Released(reason="time_slice"),)
    try:
        return await _prepare(services, run, code, model, notices)
    except ConfigError as error:
        return end_between_steps(run, failure(run, "no_model", f"on the worker {services.name}, {error}"))
    except FunctionFailed as error:
        return end_between_steps(run, failure(run, "hook_failed", str(error)))


async def _prepare(
    services: Services, run: AgentState, code: RunCode, model: str | None, notices: list[str]
) -> tuple[e.Entry, ...]:
    agent = run.created.agent
    models = _choose_models(services, run, model, notices)
    facts = await services.catalog.facts(model or models[0])
    tools, deferred, refusals = await _choose_tools(run, code, facts, notices)
    if lost := run.transcript.lost_turns:
        notices.append(f"Redis has lost {count(lost, 'earlier run')} of this conversation, and the model is told so")
    if agent.reasoning not in (None, "none") and not facts.profile.reasons:
        notices.append(f"{facts.profile.model} does not reason, so reasoning = {agent.reasoning} has no effect")
    summarizer = agent.summarizer_model and (await services.catalog.facts(agent.summarizer_model)).profile
    spares = services.settings.model(summarizer.name).fallbacks if summarizer else ()
    instructions = services.settings.redact(await _instructions(run, code)) if agent.computes_instructions else None
    created = run.created if instructions is None else with_instructions(run.created, instructions)
    prompt, warnings = await asyncio.to_thread(
        system_prompt, services.settings, services.advisor, created, tools, deferred
    )
    advice_uses = services.advisor.uses_for(agent, [tool.name for tool in (*tools, *deferred)])
    if agent.offload == "relevance" and "prune" not in advice_uses:
        notices.append("offload: relevance needs a judge that may prune, so results are offloaded by age")
    specs = await _specs(services, run, tools, notices)
    output_by = None
    if agent.output_schema is not None:
        output_by = _output_by(services, facts, agent.output_schema, with_tools=bool(specs))
        prompt += f"\n\n{typed_output.prompt_section(agent.output_schema, output_by)}"
        if output_by == "tool":
            specs.append(typed_output.answer_tool(agent.output_schema))
    prepared = e.Prepared(
        profile=await _calibrated(services, facts.profile),
        system_prompt=prompt,
        tools=tuple(specs),
        deferred=tuple(tool.name for tool in deferred),
        notices=tuple(map(services.settings.redact, notices + warnings)),
        models=models,
        advice_uses=advice_uses,
        summarizer=await _calibrated(services, summarizer) if summarizer else None,
        summarizers=(summarizer.name, *spares) if summarizer and spares else None,
        hook_points=tuple(dict.fromkeys(hook.point for hook in code.hooks())),
        output_by=output_by,
        instructions=instructions,
    )
    return (prepared, *refusals)


async def _choose_tools(
    run: AgentState, code: RunCode, facts: Facts, notices: list[str]
) -> tuple[Tools, Tools, list[e.ModelFailed]]:
    """Return the tools whose schemas are sent, the deferred ones, and a refusal if the model cannot call them."""
    agent = run.created.agent
    tools, deferred, problems = await code.tools.select(agent, has_chat=bool(channel_of(run.created.deliver)))
    notices += problems
    if agent.withheld_tools:
        lacking = ", ".join(agent.withheld_tools)
        notices.append(f"the sub-agent {agent.name} does not get {lacking}, since its parent does not have that")
    if agent.handoffs and hand_off not in tools:
        tools.append(hand_off)
    if not (tools and _calls_no_tools(facts)):
        return tools, deferred, []
    assert facts.server
    lack = f"{facts.profile.model} cannot call tools, as {facts.server.source} says"
    if agent.tools:
        return (
            tools,
            deferred,
            [e.ModelFailed(code="model_no_tools", message=f"{lack}, and the agent {agent.name} lists some")],
        )
    notices.append(f"{lack}, so it has none")
    return [], [], []


def _calls_no_tools(facts: Facts) -> bool:
    return bool(facts.supports_tools is False and facts.server and facts.server.is_local)


async def _specs(services: Services, run: AgentState, tools: Tools, notices: list[str]) -> list[e.ToolSpec]:
    """Describe the tools to the model. Those that name an agent say which agents there are."""
    others = OtherAgents(services, run)
    handoffs = run.created.agent.handoffs
    specs = []
    for tool in tools:
        if tool is spawn_subagent:
            specs.append(with_agents(tool.spec, await others.describe(), only_these=False))
        elif tool is hand_off:
            found = await others.describe(handoffs)
            if missing := [name for name in handoffs if name not in found]:
                notices.append(
                    f"the agent {run.created.agent.name} cannot hand off to {', '.join(missing)}: no such agent loads"
                )
            specs += [with_agents(tool.spec, found, only_these=True)] if found else []
        else:
            specs.append(tool.spec)
    return specs


def _output_by(services: Services, facts: Facts, schema: dict[str, Any], *, with_tools: bool) -> e.OutputBy:
    has_format = has_reply_format(services.settings.model(facts.profile.name), with_tools=with_tools)
    return "format" if _calls_no_tools(facts) or (has_format and typed_output.strict_form(schema)) else "tool"


async def _instructions(run: AgentState, code: RunCode) -> str:
    agent = run.created.agent
    what = f"the instructions function of {agent.name}"
    function = code.agent.instructions if code.agent else None
    if function is None:
        raise FunctionFailed(f"{what} is gone from this worker's code")
    context = code.context_for(ContextParameter("context"), code.plain_context()).context
    text = await code.call(what, function, dict.fromkeys(function.offered, context), code.plain_context())
    if not (isinstance(text, str) and len(text) <= MAX_INSTRUCTIONS_CHARS):
        raise wrong_value(what, text, f"a text of up to {MAX_INSTRUCTIONS_CHARS:,} characters")
    return f"{text}\n\n{agent.instructions}".strip()


async def change_summarizer(services: Services, run: AgentState, model: str) -> e.Prepared:
    assert run.prepared and run.attempts.given_up
    profile = await _calibrated(services, (await services.catalog.facts(model)).profile)
    notice = f"{run.attempts.given_up.message}; {model} writes the summary"
    return run.prepared.model_copy(update={"summarizer": profile, "notices": (notice,)})


def is_outdated(services: Services, profile: ModelProfile) -> bool:
    """Return whether the alias now means another model, whose calls must not be booked at the old prices."""
    return services.settings.model(profile.name).model != profile.model


def _choose_models(services: Services, run: AgentState, model: str | None, notices: list[str]) -> tuple[str, ...]:
    """Return the run's own model followed by its fallbacks."""
    if model and run.prepared:
        if failed := run.attempts.given_up:
            notices.append(f"{failed.message}; going on with {model}")
        return run.prepared.models
    settings = services.settings
    named = run.created.agent.model
    own, notice = (named, None) if named else settings.default_model()
    if notice:
        notices.append(notice)
    return tuple(dict.fromkeys([own, *settings.model(own).fallbacks]))


async def _calibrated(services: Services, profile: ModelProfile) -> ModelProfile:
    """Give a profile the bytes in a token that the fleet has learnt for its model."""
    learnt = await token_calibration.bytes_per_token(services.db, profile.model)
    return profile.model_copy(update={"bytes_per_token": learnt}) if learnt else profile
