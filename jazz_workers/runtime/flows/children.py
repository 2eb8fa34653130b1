"""Turning the items of a flow's steps into the child runs that they create or resume."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jazz_workers.config.agents import AgentDefinition, find_flow, folder_for_agents, load_agent
from jazz_workers.config.typed_options import check_context, check_model_settings, output_schema_of
from jazz_workers.core.flow.state import FlowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.children import child_of, within_time_of
from jazz_workers.errors import InputError
from jazz_workers.runtime.flows.batch import Batch
from jazz_workers.runtime.other_agents import OtherAgents
from jazz_workers.runtime.run_code import RunCode
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.store import published_agents
from jazz_workers.store.runs.run_ids import new_run_id

MAX_DEPTH = 20
MAX_BYTES_IN_A_COMMIT = 4 * 2**20


class _Template(NamedTuple):
    """What the children of one step have in common."""

    agent: e.Agent
    limits: e.RunLimits
    fields: dict[str, object]


async def plan_children(
    services: Services, run: FlowState, batches: Mapping[str, Batch], items: Sequence[tuple[str, int]]
) -> Plan:
    """Raises `JazzError` if a child cannot be made as the code has described it."""
    templates: dict[str, _Template] = {}
    entries: list[e.Entry] = []
    children = []
    size = 0
    for step_id, item in items:
        batch = batches[step_id]
        if step_id not in templates:
            templates[step_id] = await _template(services, run, batch)
        agent, limits, fields = templates[step_id]
        if item < len(spawned := run.steps[step_id].children):
            left = within_time_of(run, limits)
            entries.append(e.ChildResumed(call_id=step_id, child_id=spawned[item].run_id, item=item, limits=left))
            continue
        is_one = len(batch.inputs) == 1
        name = agent.name if is_one else f"{agent.name} {item + 1}"
        prompt = services.settings.redact(batch.prompts[item])
        child = child_of(run, new_run_id(), prompt, name, agent, limits).model_copy(update=fields)
        bound = batch.concurrency if batch.concurrency < len(batch.inputs) else None
        entries.append(e.ChildSpawned(call_id=step_id, child_id=child.run_id, name=name, item=item, concurrency=bound))
        children.append(child)
        size += len(prompt) + len(agent.instructions) + len(child.context or "")
        if size > MAX_BYTES_IN_A_COMMIT:
            break
    return Plan(tuple(entries), children=tuple(children))


async def _template(services: Services, run: FlowState, batch: Batch) -> _Template:
    """A flow's code is the operator's, so each child keeps its own policy and its own grants."""
    if run.created.flows_above + 1 >= MAX_DEPTH:
        raise InputError(f"flows may be nested {MAX_DEPTH} deep; to loop, use ctx.restart")
    settings = services.settings
    definition = await _definition(services, run, batch)
    own = definition.options
    options = batch.checked_options
    chosen = {
        "model": options.model or own.model or run.created.agent.model,
        "output_schema": output_schema_of(batch.keywords) or own.output_schema,
    }
    fields: dict[str, object] = {
        "policy": own.approval_policy or "read-only",
        "model_settings": check_model_settings(batch.options.get("model_settings")),
    }
    if "context" in batch.options:
        fields["context"] = check_context(settings, batch.options["context"], definition, batch.compiled)
    agent = definition.as_recorded(settings.redact).model_copy(update=chosen)
    return _Template(agent, options.over(own.over(e.RunLimits())), fields)


async def _definition(services: Services, run: FlowState, batch: Batch) -> AgentDefinition:
    if batch.compiled:
        return batch.compiled.definition
    if batch.is_of_flows:
        own = {name: flow.definition for name, flow in RunCode(services, run).flows.items()}
        return find_flow(batch.name, await published_agents.find(services.db, flows=True) | own)
    published = await OtherAgents(services, run).published()
    workspace = folder_for_agents(services.settings, run.created)
    return await asyncio.to_thread(load_agent, services.settings, workspace, str(batch.target), published)
