"""A flow's next action, from its journal and from how far its code has got.

The rule for deploys: while the journal holds a side effect that the code has not asked for, only harmless steps go
ahead. If none of those could still lead the code to it, the flow has changed.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from jazz_workers.core.flow.progress import Progress, Request
from jazz_workers.core.flow.state import FlowState, Step
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import kernel
from jazz_workers.core.run.actions import Interrupt, KernelAction, Write
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.endings import cancellation, crash_loop_or_timeout, failure, stop, wait_for_children
from jazz_workers.core.run.kernel import Moment

MAX_STEPS = 100_000
MAX_OPEN_CALLS = 200
MAX_IN_A_COMMIT = 200


@dataclass(frozen=True)
class Define:
    """Record what the flow's decorator says, which its caller could not know."""


@dataclass(frozen=True)
class RunFlowCode:
    """Run the code until it waits for steps that have not ended."""


@dataclass(frozen=True)
class Ask:
    """Put a step's question to a person."""

    call: CallState
    expires_in_ms: int | None


@dataclass(frozen=True)
class StartChildren:
    """Spawn or resume children. Each is given as the id of its step, and its place in that."""

    items: Sequence[tuple[str, int]]


FlowAction = Define | RunFlowCode | Ask | StartChildren


def next_action(run: FlowState, code: Progress, moment: Moment) -> KernelAction | FlowAction:
    """The checks are in order of precedence."""
    if ending := reason_to_halt(run, moment.now_ms):
        return stop(run, ending)
    if upkeep := kernel.upkeep(run, moment.leaving):
        return upkeep
    if run.created.agent.is_provisional:
        return Define()
    is_over = code.ending is not None or code.next_input is not None
    if run.cancel and not (code.has_seen_cancel or is_over):
        return Interrupt() if run.busy else RunFlowCode()
    if not code.has_begun or (not is_over and any(_has_ended(run, step_id) for step_id in code.wanted)):
        return RunFlowCode()
    if ending := _reason_to_end(run, code):  # The calls that are running finish first, or their outcome would be lost.
        return kernel.wait(run) if run.busy else stop(run, ending)
    if dropped := tuple(_dropped(run, code)):
        return Write(dropped)
    if code.next_input is not None:
        return _when_idle(run) or Write((e.Restarted(input=code.next_input),))
    if run.cancel and any(run.steps[step_id].is_dropped for step_id in run.running):
        return _when_idle(run) or RunFlowCode()  # Cleaning up begins only when the children have stopped.
    return _advance(run, code, moment)


def reason_to_halt(run: FlowState, now_ms: int) -> e.Ended | None:
    """Return an ending in which the code has no say."""
    is_abrupt = run.cancel and (run.cancel.is_forced or not run.steps)
    return run.stopping or (cancellation(run) if is_abrupt else None) or crash_loop_or_timeout(run, now_ms)


def _has_ended(run: FlowState, step_id: str) -> bool:
    return step_id in run.steps and run.steps[step_id].ended_at is not None


def _when_idle(run: FlowState) -> KernelAction | None:
    if run.busy:
        return kernel.wait(run)
    return Write((wait_for_children(run),)) if run.running else None


def _reason_to_end(run: FlowState, code: Progress) -> e.Ended | None:
    if code.ending and code.ending.status == "failed":
        return code.ending
    if code.missing and not any(_may_lead_on(run, request) for request in code.wanted.values()):
        return _changed(run, code)
    if code.ending:
        return code.ending
    if (child := run.out_of_money) and not run.cancel:
        return failure(run, "budget_exceeded", child.error or "", budget_of=child.budget_of)
    unrecorded = (request for request in (*code.values, *code.wanted.values()) if request.id not in run.steps)
    if run.size + sum(max(1, request.count) for request in unrecorded) > MAX_STEPS:
        cure = "call ctx.restart now and then, or give part of the work to child flows"
        return failure(run, "flow_failed", f"a flow can have {MAX_STEPS:,} steps and items: {cure}")
    return None


def _may_lead_on(run: FlowState, request: Request) -> bool:
    """Whether this is a harmless step that a deploy has added, after which the code may ask for what is missing."""
    return request.is_harmless and (request.id not in run.steps or run.steps[request.id].is_inserted)


def _changed(run: FlowState, code: Progress) -> e.Ended:
    done = run.steps[next(iter(code.missing))]
    new = next((r for r in code.wanted.values() if not r.is_harmless and r.id not in run.steps), None)
    instead = f", and asks for `{Step(new.kind, new.name, new.arguments)}` instead" if new else ""
    cure = "resume it under the code that it began with; what differs between replays must come from a step"
    return failure(run, "flow_changed", f"the flow no longer asks for its earlier step `{done}`{instead}: {cure}")


def _dropped(run: FlowState, code: Progress) -> Iterator[e.StepDropped]:
    """Yield an entry for each open call and each step with children that the code has given up."""
    for step_id in (*run.calls, *run.running):
        may_yet_be_asked = code.missing and step_id not in code.asked
        call = run.calls.get(step_id)
        if step_id in code.wanted or may_yet_be_asked or run.steps[step_id].is_dropped or (call and call.running):
            continue
        pending = call.asked.approval_id if call and call.asked and not call.decided else None
        yield e.StepDropped(call_id=step_id, approval_id=pending, child_ids=tuple(run.running.get(step_id, ())))


def _advance(run: FlowState, code: Progress, moment: Moment) -> KernelAction | FlowAction:
    """Take the steps that the code awaits further, or wait for them."""
    allowed = [request for request in code.wanted.values() if request.is_harmless or not code.missing]
    steps = {request.id: run.steps[request.id] for request in allowed if request.id in run.steps}
    calls = [run.calls[step_id] for step_id, step in steps.items() if step.kind == "call"]
    if new := tuple(request.entry(is_inserted=bool(code.missing)) for request in _new(run, code, allowed, len(calls))):
        return Write(new)
    if items := list(islice(_items_to_start(steps), MAX_IN_A_COMMIT)):
        return StartChildren(items)
    for step_id, step in steps.items():
        if action := _end_or_ask(run, step_id, step, moment.now_ms):
            return action
    due_ms = kernel.earliest(*(step.due_ms for step in steps.values() if step.kind != "ask"))
    if for_calls := kernel.advance_calls(run, calls, moment, due_ms):
        return for_calls
    awaited = {_waiting_for(run, step_id, step) for step_id, step in steps.items()}
    parked = kernel.park(run, awaited, kernel.earliest(due_ms, kernel.first_pause_end(run, calls, moment.now_ms)))
    assert parked
    return Write((parked.model_copy(update={"wake_after": run.wake_after_children}),))


def _new(run: FlowState, code: Progress, allowed: Sequence[Request], open_calls: int) -> Iterator[Request]:
    """Yield the requests to record now. A time or an id comes first, since a step may have been made from it."""
    yield from (request for request in code.values if request.id not in run.steps)
    unrecorded = [request for request in allowed if request.id not in run.steps]
    yield from islice((request for request in unrecorded if request.kind != "call"), MAX_IN_A_COMMIT)
    yield from islice(
        (request for request in unrecorded if request.kind == "call"), max(0, MAX_OPEN_CALLS - open_calls)
    )


def _items_to_start(steps: dict[str, Step]) -> Iterator[tuple[str, int]]:
    for step_id, step in steps.items():
        yield from ((step_id, n) for n, child in enumerate(step.children) if child.to_resume and child.has_failed)
        yield from ((step_id, n) for n in range(len(step.children), step.count))


def _end_or_ask(run: FlowState, step_id: str, step: Step, now_ms: int) -> Write | Ask | None:
    is_due = step.due_ms is not None and now_ms >= step.due_ms
    match step.kind:
        case "wait_for" if step.name in run.signals.waiting:
            return Write((e.StepEnded(call_id=step_id, takes_signal=step.name),))
        case "wait_for" if is_due:
            return Write((e.StepEnded(call_id=step_id, outcome="timeout", text=f"no signal {step.name} came in time"),))
        case "sleep" if is_due:
            return Write((e.StepEnded(call_id=step_id),))
        case "ask" if ending := _ending_of_question(run, run.calls[step_id]):
            return Write((ending,))
        case "ask" if not run.calls[step_id].waiting_for:
            return Ask(run.calls[step_id], step.due_ms and max(1, step.due_ms - now_ms))
    return None


def _ending_of_question(run: FlowState, call: CallState) -> e.StepEnded | None:
    """An answer that is none of the choices ends nothing, so the question is put again."""
    step_id = call.call.id
    if run.created.on_approval == "deny":
        return e.StepEnded(call_id=step_id, outcome="declined", text="there is no one to ask, as on_approval is deny")
    match call.decided:
        case e.ApprovalDecided(decision="answered", text=text):
            choices = json.loads(call.arguments)["choices"] or [text]
            chosen = next((choice for choice in choices if choice.strip().casefold() == text.strip().casefold()), None)
            return None if chosen is None else e.StepEnded(call_id=step_id, text=chosen)
        case e.ApprovalDecided(decision="expired"):
            return e.StepEnded(call_id=step_id, outcome="timeout", text="no one answered in time")
        case e.ApprovalDecided(principal=principal):
            return e.StepEnded(call_id=step_id, outcome="declined", text=f"{principal} declined to answer")
    return None


def _waiting_for(run: FlowState, step_id: str, step: Step) -> e.WaitingFor | None:
    if step_id in run.calls:
        return run.calls[step_id].waiting_for
    if step.count:
        return "children"
    return "signal" if step.kind == "wait_for" else None
