"""`hand_off`, which only an agent with `handoffs` has. It names the agent, and the runtime does the rest."""

from typing import NamedTuple

from jazz_workers.tools.framework.definition import builtin


class Handoff(NamedTuple):
    agent: str


@builtin(parks=True)
def hand_off(agent: str) -> Handoff:
    """Pass this conversation to another agent, which sees all of it and answers in your place from now on."""
    return Handoff(agent.strip().lower())
