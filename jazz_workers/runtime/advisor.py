"""An advisor is the worker's own party at the hook points, and at the point where the context is fitted.

It differs from a user's hook in two ways. It applies to every agent. And it can only make a call stricter or the
context shorter, so a run goes on without it. What it says is recorded as `Advice`, and is then not asked for again.
"""

from collections.abc import Collection, Sequence
from typing import Protocol

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState


class Advisor(Protocol):
    def uses_for(self, agent: e.Agent, tools: Collection[str]) -> tuple[e.AdviceUse, ...]:
        """Return what it will advise on in a run with this agent and these tools."""

    def prompt_section(self, tools: Collection[str]) -> str:
        """Return what the system prompt is to say of it."""

    async def before_tool(self, run: RunState, call: CallState, proposal: Proposal) -> Proposal | e.Advice:
        """Return the proposal, perhaps stricter, or else advice to record before it is asked again."""

    async def after_tool(self, run: RunState, call: CallState, hits: int) -> str:
        """See a call that went well, and return a remark to add to its result. `hits` are a search's."""

    async def before_request(self, run: AgentState, tokens: int) -> Sequence[e.Advice]:
        """Return advice on what the next request, of this many tokens, can do without."""
