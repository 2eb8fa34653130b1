"""What a commit does beyond appending to the journal. It is derived from the entries, so the two cannot disagree.

Each effect and each move is carried out by the function of that name in `commit.lua`.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from jazz_workers.config.jazz_toml import ConfigFile
from jazz_workers.core.billing.money import Spend
from jazz_workers.core.chats import is_no_reply, origin_of
from jazz_workers.core.journal import compact
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.needs import code_needed_by, needs_folder
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import title_of
from jazz_workers.store.billing.ledger import amounts_of
from jazz_workers.store.runs.header import in_short_pieces
from jazz_workers.store.runs.run_filter import as_labels
from jazz_workers.store.runs.scripts import Operation

_PARENT = "its parent"  # the principal in whose name a child is cancelled or resumed
_BUDGETS = {"max_cost_nanousd", "max_tokens"}
_CLEARED_ON_RESUME = ["deaths", "error", "error_code", "refused_since", "stopping", "halting", "is_forced"]


def run_fields(created: e.Created) -> dict[str, str | int]:
    """Return the fields of a run's hash: what scripts and lists must know of it without reading its journal."""
    copied = {"root_id", "parent_id", "conversation_id", "principal", "workspace", "name", "deliver", "routine"}
    fields: dict[str, Any] = created.model_dump(include=copied, exclude_none=True) | {
        "format": created.format,
        "queue": created.agent.queue,
        "agent": created.agent.name,
        "title": title_of(created.prompt.partition("\n\n[")[0] if origin_of(created) else created.prompt),
        "ancestors": " ".join(created.ancestors),
        "approvers": json.dumps(created.approvers),
        **_budget_fields(created.limits),
    }
    if created.metadata:
        fields |= {"metadata": json.dumps(created.metadata), "labels": json.dumps(as_labels(created.metadata))}
    if needs := code_needed_by(created.agent):
        fields["needs"] = json.dumps(needs)
    if created.wakes and created.format > 1:
        fields["wakes"] = created.wakes
    if created.agent.is_flow:
        fields["is_flow"] = 1
    if not needs_folder(created):
        fields["needs_no_folder"] = 1
    return fields if created.format == 1 else in_short_pieces(fields)


def effects_of(entry: e.Entry, children: Mapping[str, e.Created], run_name: str | None) -> Iterator[Operation]:
    """Yield an entry's effects. `children` are the runs that this commit creates, by their ids."""
    match entry:
        case e.ModelReplied():
            yield from ({"op": "measure"}, _settle(entry.spend), _set(iterations=entry.iteration))
            if entry.bytes_per_token:
                yield {"op": "calibrate", "model": entry.spend.model, "bytes_per_token": entry.bytes_per_token}
            if entry.calls and entry.text.strip() and not (entry.is_withheld or is_no_reply(entry.text)):
                yield {"op": "say", "text": entry.text, "is_aside": True}
        case e.Summarized():
            yield from ({"op": "measure"}, _settle(entry.spend))
        case e.ModelStarted():
            yield _settle(entry.estimate) | {"op": "attempt", "reads_messages": not entry.for_summary}
            yield _doing(run_name, "summarising" if entry.for_summary else "thinking")
        case e.ToolStarted():
            yield _doing(run_name, f"running {entry.name}")
        case e.ModelLost():
            yield {"op": "lose"}
        case e.ModelFailed():
            if entry.pause:
                yield {"op": "pause", "model": entry.pause[0], "ms": entry.pause[1]}
            if entry.retry_in_ms is not None:
                yield _doing(run_name, "the model's provider gave no answer, so I will try again shortly")
            yield from ({"op": "measure", "error": entry.code}, _settle(entry.spend))
        case e.ToolFinished():
            yield {"op": "keep_permit" if entry.abandoned else "leave", "step": entry.call_id}
            yield from _signal_taken(entry.takes_signal)
        case e.FlowDefined():
            yield _set(needs=json.dumps(code_needed_by(entry.agent)), **_budget_fields(entry.limits))
        case e.StepBegan():
            yield _set(has_steps=1)
            if entry.count:
                yield {"op": "count", "name": "items", "by": entry.count}
        case e.StepEnded():
            yield from _signal_taken(entry.takes_signal)
        case e.StepDropped():
            held = {"children": list(entry.child_ids)} | ({"approval": entry.approval_id} if entry.approval_id else {})
            yield {"op": "drop_step", "step": entry.call_id, "cancel": _cancel_by_parent(), **held}
        case e.Restarted():
            yield {"op": "clear", "names": ["items", "items_ended"]}
        case e.ToolPaused():
            if entry.is_sleep:
                yield _doing(run_name, f"pausing for {format_duration(entry.for_ms)}")
            yield {"op": "leave", "step": entry.call_id}
        case e.InterimAnswer() if not is_no_reply(entry.text):
            yield {"op": "say", "text": entry.text}
        case e.ApprovalAsked():
            yield from (_ask(entry), {"op": "leave", "step": entry.call_id})
        case e.HandedOff():
            yield _set(last_agent=entry.agent.name)
            yield _set(needs=json.dumps(code_needed_by(entry.agent)), needs_no_folder=int(not entry.needs_folder))
        case e.ChildSpawned():
            child = children[entry.child_id]
            fields = run_fields(child) | _place_of(entry)
            text, shared = compact.encode(child, child.format)
            made = {"child": child.run_id, "entry": text, "shared": shared, "fields": fields}
            yield {"op": "spawn", "own_queue": child.agent.queue != "default", **made}
        case e.ChildResumed():
            resumed = e.encode(e.Resumed(principal=_PARENT, limits=entry.limits))
            reset = {"clear": _CLEARED_ON_RESUME, "fields": _budget_fields(entry.limits or e.RunLimits())}
            yield {"op": "resume_child", "child": entry.child_id, "entry": resumed, **reset}
            if entry.item is not None:
                yield {"op": "count", "name": "items_ended", "by": -1}
        case e.Stopping():
            yield {"op": "stop_children", "cancel": _cancel_by_parent()}
        case e.WorkerLost():
            yield {"op": "count", "name": "recoveries"}
        case e.Recovered():
            yield {"op": "clear", "names": ["deaths"]}
        case e.Released():
            yield _set(urgent=int(entry.reason == "drain"))
        case e.Refused():
            yield _set(**{f"refused by {entry.worker}": 1}, refusal=f"{entry.worker} cannot take it: {entry.reason}")
        case e.Parked():
            yield from (_set(urgent=1), {"op": "doing"})
        case e.Resumed():
            yield {"op": "clear", "names": _CLEARED_ON_RESUME}
            yield _set(urgent=1, **(_budget_fields(entry.limits) if entry.limits else {}))
        case e.Ended():
            yield _set(**entry.model_dump(include={"error", "error_code"}, exclude_none=True))


def move_of(last: e.Entry, config: ConfigFile) -> Operation | None:
    """Return where the run goes next, if this entry makes its writer let go of it."""
    match last:
        case e.Released() | e.Resumed():
            return {"to": "ready"}
        case e.Refused():
            return {"to": "refused", "delay_ms": last.retry_in_ms}
        case e.Parked():
            return {"to": "parked", **last.model_dump(exclude={"kind"}, exclude_none=True)}
        case e.Ended():
            keep = {"keep_ms": config.runs.keep_ms, "keep_conversation_ms": config.conversations.keep_ms}
            bounded = {name: ms for name, ms in keep.items() if ms is not None}
            return {"to": "ended", "status": last.status, "cancel": _cancel_by_parent(), **bounded}
    return None


def _place_of(spawned: e.ChildSpawned) -> dict[str, str | int]:
    """Return the fields of a child's hash that say how its parent waits for it."""
    if spawned.item is None:
        return {} if spawned.is_job else {"awaited": 1}
    bound = {"concurrency": spawned.concurrency} if spawned.concurrency else {}
    return {"step": spawned.call_id, "item": spawned.item, **bound}


def _signal_taken(name: str | None) -> list[Operation]:
    return [{"op": "take_signal", "name": name}] if name else []


def _doing(run_name: str | None, activity: str) -> Operation:
    """Tell the run's chat what is going on. A sub-agent says who it is."""
    return {"op": "doing", "what": activity if run_name is None else f"{run_name}: {activity}"}


def _cancel_by_parent() -> str:
    return e.encode(e.CancelRequested(principal=_PARENT))


def _set(**fields: str | int) -> Operation:
    return {"op": "set", "fields": fields}


def _budget_fields(limits: e.RunLimits) -> dict[str, str]:
    return {name: str(value) for name, value in limits.model_dump(include=_BUDGETS, exclude_none=True).items()}


def _settle(spend: Spend | None) -> Operation:
    return {"op": "settle", "model": spend.model, "amounts": amounts_of(spend)} if spend else {"op": "settle"}


def _ask(entry: e.ApprovalAsked) -> Operation:
    proposal = entry.proposal
    fields = {
        "tool": entry.name,
        "arguments": entry.arguments,
        "risk": proposal.risk,
        "preview": proposal.preview,
        "why_asked": proposal.reason,
        "grants": json.dumps(() if proposal.ask else proposal.grants),
        "choices": json.dumps(proposal.choices),
        "is_question": int(entry.is_question),
    }
    if proposal.wider_grants and not proposal.ask:
        fields["wider_grants"] = json.dumps(proposal.wider_grants)
    if entry.parameters:
        fields["parameters"] = json.dumps(entry.parameters)
    return {"op": "ask", "approval": entry.approval_id, "fields": fields, "expires_in_ms": entry.expires_in_ms}
