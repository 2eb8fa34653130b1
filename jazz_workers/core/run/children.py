"""What a child takes from its parent: its place in the family, its limits and its rights."""

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.approval_policy import RISKS, Risk
from jazz_workers.core.run.state import RunState


def child_of(parent: RunState, run_id: str, task: str, name: str, agent: e.Agent, limits: e.RunLimits) -> e.Created:
    """Describe a child run. It has its parent's hooks and no more time, and the store holds it to its budgets."""
    own = parent.created
    names = {hook.name for hook in agent.hooks}
    inherited = [hook.model_copy(update={"is_inherited": True}) for hook in own.agent.hooks if hook.name not in names]
    agent = agent.model_copy(update={"hooks": (*agent.hooks, *inherited), **strictest_sandbox(own.agent, agent)})
    return own.model_copy(
        update={
            "run_id": run_id,
            "parent_id": own.run_id,
            "ancestors": (*own.ancestors, own.run_id),
            "flows_above": own.flows_above + own.agent.is_flow,
            "name": name,
            "prompt": task,
            "agent": agent,
            "model_settings": own.model_settings if agent.name == own.agent.name else {},
            "format": e.FORMAT if agent.needs_format_2 else own.format,
            "limits": within_time_of(parent, limits),
            "stream": False,
            "images": (),
            "run_kind": "flow" if agent.is_flow else None,
            "unknown_keys": dict(parent.unknown_keys),
        }
    )


def subagent_of(
    parent: RunState, run_id: str, task: str, name: str, agent: e.Agent, policy: Risk | None, limits: e.RunLimits
) -> e.Created:
    """Describe a child that a model has asked for, which therefore has no more rights than its parent."""
    own = parent.created
    agent = agent.model_copy(update={"allow": own.agent.allow, "handoffs": ()})
    child = child_of(parent, run_id, task, name, agent, limits)
    return child.model_copy(update={"policy": min(own.policy, policy or own.policy, key=RISKS.index)})


def within_time_of(parent: RunState, limits: e.RunLimits) -> e.RunLimits:
    if not parent.limits.timeout_ms:
        return limits
    left_ms = max(1, parent.limits.timeout_ms - parent.worked_ms)
    return limits.model_copy(update={"timeout_ms": min(left_ms, limits.timeout_ms or left_ms)})


def strictest_sandbox(*agents: e.Agent) -> dict[str, bool]:
    """Return the fields that confine an agent's commands as much as those of any of these."""
    confined = [agent for agent in agents if agent.sandbox]
    return {"sandbox": bool(confined), "sandbox_network": all(agent.sandbox_network for agent in confined)}
