"""Handoffs: another agent takes over a run, and the later turns of its conversation."""

from dataclasses import dataclass

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.children import strictest_sandbox

MAX_HANDOFFS = 20  # in one run


@dataclass
class Handoffs:
    origin: str = ""  # the agent to which the run was submitted
    count: int = 0
    pending: e.Agent | None = None
    #: The agent with which the previous turn ended, if that turn was submitted to the same agent and handed off.
    carried_over: str | None = None

    def continue_from(self, before: "Handoffs", its_agent: str) -> None:
        last = its_agent if before.count else before.carried_over
        if before.origin == self.origin != last:
            self.carried_over = last


def successor(own: e.Agent, target: e.Agent) -> e.Agent:
    """Return the agent that goes on. It has its own prompt and tools, and keeps what the caller relies on."""
    names = {hook.name for hook in own.hooks}
    is_typed = own.output_schema is not None
    kept = {
        "model": target.model or own.model,
        "queue": own.queue,
        "tier": own.tier,
        "hooks": (*(hook for hook in target.hooks if hook.name not in names), *own.hooks),
        "output_schema": own.output_schema if is_typed else target.output_schema,
        "agent_objects": tuple(dict.fromkeys([*own.agent_objects, *target.agent_objects])),
    }
    return target.model_copy(update=kept | strictest_sandbox(own, target))
