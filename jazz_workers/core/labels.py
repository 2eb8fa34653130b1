"""How a run's state and its cost are put into words, for the command line, the console, Flower and the bridges.

The console gets `WAIT_LABELS` from the server, and a bridge gets this module in its options.
"""

from collections.abc import Sequence

from jazz_workers.core.api_models import Approval, Items, RunSummary, UsageRow
from jazz_workers.core.billing.money import dollars
from jazz_workers.core.journal.entries import WaitingFor

WAIT_LABELS: dict[WaitingFor, str] = {
    "approval": "waiting for an approval",
    "answer": "waiting for an answer",
    "children": "waiting for sub-agents",
    "signal": "waiting for a signal",
    "timer": "waiting for its time",
    "limit": "waiting for a limit or a budget",
    "conversation": "waiting for an earlier message",
}
WAITING_FOR_A_WORKER = "waiting for a worker"


def wait_label(run: RunSummary) -> str | None:
    """Say what a run is waiting for. Returns None if it is running or has finished."""
    if run.waiting_for:
        return WAIT_LABELS[run.waiting_for]
    if run.refusal:
        return f"{WAITING_FOR_A_WORKER}; {run.refusal}"
    return WAITING_FOR_A_WORKER if run.status == "queued" else None


def status_of(run: RunSummary) -> str:
    """Give a run's status with its reason, as in `waiting (approval)` or `failed (timeout)`."""
    reason = run.error_code if run.status == "failed" else run.waiting_for
    return f"{run.status} ({reason})" if reason else run.status


def cost_of(run: RunSummary) -> str:
    """Format a run's cost. A `~` marks one that rests on estimated token counts."""
    amount = dollars(run.cost_usd, known=run.cost_known)
    return f"~{amount}" if run.cost_known and run.cost_estimated else amount


def total_cost(parts: Sequence[RunSummary | UsageRow]) -> str:
    return dollars(sum(part.cost_usd for part in parts), known=all(part.cost_known for part in parts))


def count(number: int, noun: str) -> str:
    """Put a number before a noun, as in `1 run` and `1,200 tokens`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def totals_of(run: RunSummary) -> str:
    """Say how many iterations and tokens a run has used, and what it has cost."""
    return f"{count(run.iterations, 'iteration')}, {count(run.token_usage.total_tokens, 'token')}, {cost_of(run)}"


def items_of(items: Items) -> str:
    return f"{items.ended:,} of {items.total:,} done"


def for_whom(approval: Approval) -> str:
    """Return the words that follow the asker's name if the run is a tenant's."""
    return f" (for {approval.principal} of {approval.tenant})" if approval.tenant else ""
