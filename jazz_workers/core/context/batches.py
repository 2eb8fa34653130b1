"""Offloading in batches. Between two batches the request only grows, so its cache and its signed thinking hold."""

from itertools import islice, takewhile

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.offload import POINTER_CHARS, as_shown
from jazz_workers.core.context.render import View
from jazz_workers.core.context.tokens import byte_size
from jazz_workers.core.context.transcript import Cycle
from jazz_workers.core.journal import entries as e

BATCH_TOKENS = 20_000
BATCH_SHARE = 0.1  # of the window, if that is less


def due_batch(run: AgentState, view: View) -> e.Offloaded | None:
    """Offload the long results of the older cycles, once they add up to a batch."""
    whole_cycles = run.created.agent.live_cycles
    is_due = _tokens(run, _since_last_batch(run, view, whole_cycles)) >= min(BATCH_TOKENS, BATCH_SHARE * run.window)
    return _batch(_older_results(run, view, whole_cycles)) if is_due else None


def batch_that_frees(run: AgentState, view: View, tokens: float) -> e.Offloaded | None:
    """Offload early, and keep as many cycles whole as still frees this many tokens. The last always stays whole."""
    for whole_cycles in range(run.created.agent.live_cycles, 0, -1):
        results = _older_results(run, view, whole_cycles)
        if _tokens(run, results) - len(results) * POINTER_CHARS / run.context.bytes_per_token >= tokens:
            return _batch(results)
    return None


def largest_batch(run: AgentState, view: View) -> e.Offloaded | None:
    return _batch(_older_results(run, view, 1))


def _older_results(run: AgentState, view: View, whole_cycles: int) -> list[e.ToolResult]:
    if not run.offloads_in_batches:
        return []
    cycles = [part.item for part in view.parts if isinstance(part.item, Cycle)]
    return [result for cycle in cycles[:-whole_cycles] for result in run.transcript.offloadable(cycle)]


def _since_last_batch(run: AgentState, view: View, whole_cycles: int) -> list[e.ToolResult]:
    """Return the older results that have come since the last batch. Every request asks, so this looks no further."""
    if not run.offloads_in_batches:
        return []
    cycles = (part.item for part in reversed(view.parts) if isinstance(part.item, Cycle))
    results = (state.result for cycle in islice(cycles, whole_cycles, None) for state in cycle.calls)
    long_ones = (result for result in results if result and result.offloads)
    return list(takewhile(lambda result: result.call_id not in run.transcript.pruned, long_ones))


def _tokens(run: AgentState, results: list[e.ToolResult]) -> float:
    shown = (as_shown(result, run.transcript.marks(result.call_id), live=True) for result in results)
    return sum(map(byte_size, shown)) / run.context.bytes_per_token


def _batch(results: list[e.ToolResult]) -> e.Offloaded | None:
    return e.Offloaded(call_ids=tuple(result.call_id for result in results)) if results else None
