"""The judge as a worker's advisor: all that it does in a run without being asked by one of its tools."""

import asyncio
from collections.abc import Collection, Sequence

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState
from jazz_workers.judge import commands, hints
from jazz_workers.judge.client import Judge
from jazz_workers.judge.pruning import PRUNE_FROM_TOKENS, older_results, prune
from jazz_workers.judge.trimming import long_outputs, trim
from jazz_workers.store.runs.journal_store import JournalStore


class JudgeAdvisor:
    def __init__(self, judge: Judge, journals: JournalStore) -> None:
        self._judge = judge
        self._journals = journals
        self._section = judge.section

    def uses_for(self, agent: e.Agent, tools: Collection[str]) -> tuple[e.AdviceUse, ...]:
        uses: dict[e.AdviceUse, bool] = {
            "triage": "jev_triage" in tools,
            "verify": "jev_verify" in tools,
            "trim": self._section.trim,
            "prune": self._section.prune and agent.offload == "relevance",
        }
        return tuple(use for use, is_on in uses.items() if is_on and self._section.providers)

    def prompt_section(self, tools: Collection[str]) -> str:
        return hints.prompt_section(tools) if self._section.providers and self._section.prompt else ""

    async def before_tool(self, run: RunState, call: CallState, proposal: Proposal) -> Proposal | e.Advice:
        if call.advice and commands.is_consequential(proposal):
            return commands.tightened(proposal, call.advice)
        if not commands.is_for_the_judge(self._judge, proposal):
            return proposal
        run_id = run.created.run_id
        advice = await commands.classify(self._judge, "command", run_id, call.call.id, call.parsed_arguments["command"])
        await self._judge.tallies.count_advice(run_id, advice)
        return advice

    async def after_tool(self, run: RunState, call: CallState, hits: int) -> str:
        if not (isinstance(run, AgentState) and (uses := _uses_in(run))):
            return ""
        if read := hints.read_by(run, call):
            await self._judge.tallies.count_misses(run.created.run_id, read)
        if invited := hints.invitation(uses, call.call, hits):
            await self._judge.tallies.count_invitation(run.created.run_id, invited)
        return hints.ready_made_triage(run, call.call) if invited == "triage" and self._section.hints else ""

    async def before_request(self, run: AgentState, tokens: int) -> Sequence[e.Advice]:
        uses = _uses_in(run)
        given: Sequence[e.Advice] = ()
        if "trim" in uses and (outputs := long_outputs(run)):
            given = await asyncio.gather(*(trim(self._judge, self._journals, run, *output) for output in outputs))
        elif "prune" in uses and tokens >= PRUNE_FROM_TOKENS and (results := older_results(run)):
            given = [await prune(self._judge, run, results)]
        for advice in given:
            await self._judge.tallies.count_advice(run.created.run_id, advice)
        return given


def _uses_in(run: AgentState) -> tuple[e.AdviceUse, ...]:
    return run.prepared.advice_uses if run.prepared else ()
