"""How a run ends, and what the model is told of calls that end without running."""

import json

from jazz_workers.core.context.offload import MAX_SHOWN_CHARS, OFFLOAD_FROM_CHARS
from jazz_workers.core.context.transcript import CallState, Cycle
from jazz_workers.core.journal import entries as e
from jazz_workers.core.journal.older_entries import exit_status_of
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import excerpt

UNKNOWN_OUTCOME = "interrupted, outcome unknown: check before you try again"
MAX_CORRECTION_CHARS = 4000


def failure(run: RunState, code: str, error: str, *, budget_of: str | None = None) -> e.Ended:
    """Make the ending of a failed run. Its answer is what the model last said, however many steps ago."""
    replies = (item.reply for item in reversed(run.transcript.history) if isinstance(item, Cycle))
    shown = (reply for reply in replies if not reply.is_withheld)
    said = next(filter(None, (run.corrections.whole_text(reply).strip() for reply in shown)), None)
    return e.Ended(status="failed", error_code=code, error=error, answer=said, budget_of=budget_of)


def finalize(run: RunState, ending: e.Ended) -> tuple[e.Entry, ...]:
    """End a run in which nothing is running. Every open call gets a result, so the history stays valid."""
    lost = [e.ModelLost(spend=run.attempts.open.estimate)] if run.attempts.open else []
    unknown_keys = dict(run.unknown_keys)
    for call in run.open_calls:
        if call.started and not call.started.is_harmless:
            unknown_keys[call.signature] = call.started.idempotency_key
    ending = ending.model_copy(update={"worked_ms": run.worked_ms, "unknown_keys": unknown_keys})
    return (*lost, *map(cut_short, run.open_calls), ending)


def end_between_steps(run: RunState, ending: e.Ended) -> tuple[e.Entry, ...]:
    """End a run while no step is running. If it has jobs, they are stopped first."""
    return (e.Stopping(ending=ending),) if run.jobs.running else finalize(run, ending)


def command_ending(result: e.ToolResult) -> e.Ended:
    """End a shell job with its command's result. It has succeeded only if the command exited with status 0."""
    status = exit_status_of(result)
    if status == 0:
        return e.Ended(status="succeeded", answer=result.text)
    error = f"its outcome is: {result.outcome}" if status is None else f"it exited with status {status}"
    return e.Ended(status="failed", answer=result.text, error_code="command_failed", error=error)


def cut_short(state: CallState) -> e.ToolFinished:
    """Make the result of a call that will not report one of its own."""
    outcome: e.Outcome
    if state.child_ending:
        outcome, text = child_report(state.child_ending)
    elif state.child or (state.started and not state.started.is_harmless):
        outcome = "unknown"
        text = f"{correction_report(state)}The call was {UNKNOWN_OUTCOME}."
    else:
        outcome = "skipped"
        text = f"The run was stopped before this call {'finished' if state.started else 'started'}."
    call = state.call
    offloads = len(text) >= OFFLOAD_FROM_CHARS
    return e.ToolFinished(
        call_id=call.id, name=call.name, outcome=outcome, text=text[:MAX_SHOWN_CHARS], offloads=offloads
    )


def correction_report(state: CallState) -> str:
    """Tell the model how an approver has changed a call's arguments. This goes before the result, and may be empty."""
    if not (state.correction and state.correction.arguments and state.asked):
        return ""
    shown = json.loads(state.asked.arguments)
    corrected = json.loads(state.correction.arguments)
    if state.asked.approval_id != state.correction.approval_id:
        shown = state.call.parsed_arguments
    changed = {name: corrected.get(name) for name in shown | corrected if shown.get(name) != corrected.get(name)}
    if not changed:
        return ""
    return (
        f"[{state.correction.principal} approved this call only with these arguments changed: "
        f"{excerpt(json.dumps(changed, ensure_ascii=False), MAX_CORRECTION_CHARS)}. That decision is final. "
        "Do not make the call again with your own values, nor to make up the difference.]\n"
    )


def child_report(ending: e.Ended) -> tuple[e.Outcome, str]:
    """Turn a sub-agent's ending into the result of the call that started it."""
    if ending.status == "succeeded":
        return "ok", ending.answer or ""
    so_far = f"\nIts last words: {ending.answer}" if ending.answer else ""
    return "error", f"Error: the sub-agent stopped ({ending.error_code}): {ending.error}. Part may be done.{so_far}"


def decision_report(asked: e.ApprovalAsked, decided: e.ApprovalDecided) -> tuple[e.Outcome, str] | None:
    """Turn a decision into the call's result. Returns None for an approval, since the call has yet to run."""
    match decided.decision:
        case "approved":
            return None
        case "answered":
            return "ok", decided.text
        case "expired" if asked.is_question:
            return "declined", "No one answered in time."
        case "expired":
            return "declined", "Denied: no one approved this call in time. Nothing was done."
        case _:
            why = f": {decided.text.rstrip('.')}" if decided.text else ""
            return "declined", f"Denied by {decided.principal}{why}. Nothing was done."
