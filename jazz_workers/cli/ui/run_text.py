"""A run and its pending approvals as text, for `runs show` and for notices."""

from collections.abc import Iterator, Sequence

from jazz_workers.client.narrator import call_of
from jazz_workers.core.api_models import Approval, ContextUse, Delivery, RunInfo, RunSummary
from jazz_workers.core.billing.money import dollars
from jazz_workers.core.labels import cost_of, count, items_of, status_of, totals_of
from jazz_workers.core.text import excerpt


def awaiting(approval: Approval) -> str:
    """Say what an approval or a question waits for, and which command settles it."""
    if approval.is_question:
        choices = f" ({' / '.join(approval.choices)})" if approval.choices else ""
        how = f"jazz-workers runs answer {approval.run_id} TEXT"
        return f"{approval.asked_by} asks: {excerpt(approval.preview, 300)}{choices}. To answer: {how}"
    how = f"jazz-workers approvals show|approve|deny {approval.id}"
    return f"{approval.asked_by} waits to call {call_of(approval.tool, approval.arguments)}. To decide: {how}"


def family_tree(parent_id: str, descendants: Sequence[RunSummary], indent: str = "") -> Iterator[str]:
    """Yield the lines of a tree of the descendants of a run."""
    children = [run for run in descendants if run.parent_id == parent_id]
    for child in children:
        branch, below = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield f"{indent}{branch}{child.name}: {status_of(child)}, {cost_of(child)}, {child.run_id}"
        yield from family_tree(child.run_id, descendants, indent + below)


def format_run(run: RunInfo, descendants: Sequence[RunSummary], ahead: Sequence[RunSummary]) -> str:
    """Describe a run. `ahead` are the runs of its conversation that it waits behind."""
    facts = {
        "run": run.run_id,
        "status": status_of(run),
        "error": run.error,
        "refused": run.refusal,
        "task": run.title,
        "flow" if run.is_flow else "agent": f"{run.agent} on {run.model}" if run.model else run.agent,
        "tenant": run.tenant and f"{run.tenant}, as {run.principal}",
        "parent": run.parent_id,
        "in": run.conversation_id and f"the conversation {run.conversation_id}",
        "workspace": run.workspace,
        "started": f"{run.created_at.astimezone():%Y-%m-%d %H:%M:%S}",
        "starts": run.starts_at and f"{run.starts_at.astimezone():%Y-%m-%d %H:%M:%S}",
        "children": run.items and items_of(run.items),
        "used": totals_of(run),
        "recoveries": run.recoveries,
        "delivery": run.delivery and _delivery_of(run.delivery),
    }
    lines = [f"{name:<11}{value}" for name, value in facts.items() if value]
    tree = [f"itself: {dollars(run.own_cost_usd)}", *family_tree(run.run_id, descendants)] if descendants else []
    lists = {
        "tools": [f"{call_of(call.name, call.arguments)}: {call.outcome or 'open'}" for call in run.tool_calls],
        "context": list(_context_of(run.context)) if run.context and run.context.tokens else [],
        "family": tree,
        "waits for": [*map(awaiting, run.approvals), *(f'run {other.run_id}: "{other.title}"' for other in ahead)],
        "unseen": [excerpt(message, 300) for message in run.unseen_messages],
    }
    lines += [
        f"{'' if number else name:<11}{item}" for name, items in lists.items() for number, item in enumerate(items)
    ]
    if run.answer:
        lines += ["", run.answer]
    return "\n".join(lines)


def _delivery_of(delivery: Delivery) -> str:
    state = f"to {delivery.to}: {delivery.status}"
    return f"{state} ({delivery.error})" if delivery.error else state


def _context_of(context: ContextUse) -> Iterator[str]:
    compacted = f", after {count(context.compactions, 'compaction')}" if context.compactions else ""
    yield f"{context.tokens:,} of {context.window:,} tokens{compacted}"
    for tool in context.tools:
        returned = f"~{count(tool.tokens, 'token')} from {count(tool.calls, 'call')}"
        yield f"{tool.name}: {returned}, ~{tool.tokens_in_context:,} still there"
