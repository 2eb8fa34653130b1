"""Turning a call of `spawn_subagent` or `enqueue_batch` into the child runs that it creates."""

import asyncio
from collections.abc import Sequence
from fnmatch import fnmatchcase

from jazz_workers.config.agents import AgentDefinition, persona_prompt
from jazz_workers.config.settings import Settings
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.agent.typed_output import ANSWER_TOOL
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.children import subagent_of
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.runtime.other_agents import OtherAgents
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.store.runs.run_ids import new_run_id
from jazz_workers.tools.builtin.handoff import hand_off
from jazz_workers.tools.builtin.jobs import Batch, cancel_jobs, enqueue_batch, list_jobs
from jazz_workers.tools.builtin.subagents import Delegation, spawn_subagent

#: What a sub-agent that is a copy of its parent's agent does not take from it. It inherits the hooks in another way.
_NOT_COPIED = {"queue": "default", "output_schema": None, "computes_instructions": False, "hooks": ()}


async def plan_child(services: Services, parent: AgentState, call_id: str, request: Delegation) -> Plan:
    named = await OtherAgents(services, parent).find(request.agent) if request.agent else None
    child = await asyncio.to_thread(_describe_child, services.settings, parent, request, named)
    return Plan((e.ChildSpawned(call_id=call_id, child_id=child.run_id, name=child.name or ""),), children=(child,))


async def plan_batch(services: Services, parent: AgentState, call_id: str, batch: Batch) -> Plan:
    """Plan a batch of jobs. The call's result is recorded with them, in one commit."""
    settings = services.settings
    count = len(batch.commands) + len(batch.tasks)
    first = len(parent.jobs.by_child) + 1
    if count > (room := settings.file.subagents.max_children - len(parent.children)):
        raise ToolError(f"this run has room for {room} more jobs or sub-agents, and these are {count}")
    if batch.commands and "execute_command" not in parent.tool_names:
        raise ToolError("you have no execute_command, so you cannot have commands run")
    children = [_describe_command(parent, command) for command in batch.commands]
    named = await OtherAgents(services, parent).find(batch.agent) if batch.agent and batch.tasks else None
    for task in batch.tasks:
        request = Delegation(task, excerpt(task, 80), "default", batch.agent)
        children.append(await asyncio.to_thread(_describe_child, settings, parent, request, named))
    spawned = (e.ChildSpawned(call_id=call_id, child_id=c.run_id, name=c.name or "", is_job=True) for c in children)
    said = f"Started the jobs {first} to {first + count - 1}, commands first. Go on, or reply without a call to wait."
    loads = tuple(tool.spec for tool in (list_jobs, cancel_jobs) if tool.name in parent.tool_names)
    result = e.ToolFinished(call_id=call_id, name=enqueue_batch.name, outcome="ok", text=said, loads=loads)
    return Plan((*spawned, result), children=tuple(children))


def _describe_command(parent: AgentState, command: str) -> e.Created:
    assert parent.prepared
    agent = parent.created.agent.model_copy(
        update=_NOT_COPIED
        | {
            "instructions": "",
            "model": parent.prepared.models[0],
            "tools": ("execute_command",),
            "tool_objects": (),
        }
    )
    child = subagent_of(parent, new_run_id(), command, excerpt(command, 80), agent, None, e.RunLimits())
    return child.model_copy(update={"run_kind": "command"})


def _describe_child(
    settings: Settings, parent: AgentState, request: Delegation, named: AgentDefinition | None
) -> e.Created:
    assert parent.prepared
    bounds = settings.file.subagents
    own = parent.created.agent
    depth = len(parent.created.ancestors) - parent.created.flows_above + 1
    if depth > bounds.max_depth:
        raise ToolError(f"sub-agents may be nested {bounds.max_depth} deep; do this yourself")
    if len(parent.children) >= bounds.max_children:
        raise ToolError(f"a run may have {bounds.max_children} sub-agents; do the rest yourself")

    limits = e.RunLimits(max_iterations=bounds.max_iterations, timeout_ms=bounds.timeout_ms)
    policy = None
    agent = own.model_copy(update=_NOT_COPIED | {"instructions": persona_prompt(request.persona), "model": None})
    if named:
        agent = named.as_recorded(settings.redact)
        limits = named.options.over(limits)
        policy = named.options.approval_policy

    tools = [name for name in parent.tool_names if name != spawn_subagent.name or depth < bounds.max_depth]
    tools = [name for name in tools if name not in _own_only(own)]
    if agent.tools is not None:
        tools = [name for name in tools if any(fnmatchcase(name.lower(), glob.lower()) for glob in agent.tools)]
    inherited = {
        "instructions": f"{agent.instructions}\n\n{persona_prompt('subagent')}",
        "model": agent.model or parent.prepared.models[0],
        "tools": tuple(tools),
        "tool_objects": tuple(name for name in agent.tool_objects if name in tools),
        "withheld_tools": tuple(_matching_none(named.options.tools or (), tools)) if named else (),
    }
    name = excerpt(request.name or request.agent or f"sub-agent {len(parent.children) + 1}", 80)
    return subagent_of(parent, new_run_id(), request.task, name, agent.model_copy(update=inherited), policy, limits)


def _matching_none(globs: Sequence[str], tools: Sequence[str]) -> list[str]:
    return [glob for glob in globs if not any(fnmatchcase(name.lower(), glob.lower()) for name in tools)]


def _own_only(agent: e.Agent) -> list[str]:
    """Return the tools by which an agent ends its own part, and which it therefore does not pass on."""
    is_given = {hand_off.name: agent.handoffs, ANSWER_TOOL: agent.output_schema}
    return [name for name, reason in is_given.items() if reason]
