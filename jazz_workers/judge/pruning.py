"""Pruning: once the context is large, the judge picks the earlier results that the task no longer needs."""

from collections.abc import Sequence

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.transcript import Cycle
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.text import ends_of, excerpt
from jazz_workers.judge.batching import about_each
from jazz_workers.judge.client import Judge
from jazz_workers.judge.relevance import is_needless, relevance_ruling, task_of, tokens_in

PRUNE_FROM_TOKENS = 40_000  # in the request
PRUNE_FROM_CHARS = 2000  # in one result
SPARED_CYCLES = 2
MAX_SHOWN_TO_JUDGE_CHARS = 3000
_QUESTION = "{} is an earlier tool call and its result. Is that result still needed to finish `task`?"


def older_results(run: AgentState) -> list[tuple[CallState, e.ToolResult]]:
    """Return the large results that are still in view, are not recent, and have not been asked about."""
    transcript = run.transcript
    cycles = [each for index in transcript.visible(transcript.cut) if isinstance(each := transcript[index], Cycle)]
    return [
        (state, result)
        for cycle in cycles[:-SPARED_CYCLES]
        for state in cycle.calls
        if (result := state.result) and result.offloads and len(result.text) >= PRUNE_FROM_CHARS
        if result.call_id not in transcript.weighed and result.call_id not in transcript.pruned
    ]


async def prune(judge: Judge, run: AgentState, results: Sequence[tuple[CallState, e.ToolResult]]) -> e.Advice:
    items = [f"{_subject(state)}\n{ends_of(result.text, MAX_SHOWN_TO_JUDGE_CHARS)}" for state, result in results]
    asked = await judge.ask(run.created.run_id, about_each(task_of(run), items, _QUESTION))
    rulings = [
        relevance_ruling(
            asked,
            number,
            keep=not is_needless(asked, number),
            subject=_subject(state),
            call_id=result.call_id,
            tokens=tokens_in(run, result.text),
            path=_file_read_by(run, state),
        )
        for number, (state, result) in enumerate(results)
    ]
    return asked.entry("prune", rulings, shadow=await judge.store.is_in_shadow("prune"))


def _subject(state: CallState) -> str:
    return excerpt(f"{state.call.name} {state.arguments}", 200)


def _file_read_by(run: AgentState, state: CallState) -> str | None:
    """Return the file that a `read_file` call read, so that reading it again can be counted as a miss."""
    if state.call.name != "read_file" or not state.started:
        return None
    path = state.started.proposal.expects.get("path")
    return f"{run.created.workspace}/{path}" if path else None
