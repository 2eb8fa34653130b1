"""The next action, as a function of the state. Recovery needs no path of its own: it is a state like any other."""

import posixpath
from dataclasses import dataclass
from typing import Literal

from jazz_workers.core.billing.budget import quote
from jazz_workers.core.context import compaction
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.fit import next_remedy
from jazz_workers.core.context.render import View
from jazz_workers.core.context.tokens import CountTokens, Meter
from jazz_workers.core.context.transcript import CallState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import loop_detection
from jazz_workers.core.run.actions import (
    Action,
    AskModel,
    ChangeSummarizer,
    Prepare,
    ReviewMessage,
    StartCall,
    Wait,
    Write,
)
from jazz_workers.core.run.children import wait_for_children
from jazz_workers.core.run.endings import cut_short, failure
from jazz_workers.core.run.state import MODEL_STEP, RunState
from jazz_workers.core.run.stopping import (
    answer_of,
    check_the_answer,
    deadline_of,
    only_waits_for_jobs,
    reason_to_end,
    spare_model,
    spare_summarizer,
    stop,
    stop_for_money,
)

MAX_PARALLEL_CALLS = 10
MAX_PAUSE_IN_PLACE_MS = 3000
MAX_LINE_WAIT_IN_PLACE_MS = 1000
_BY_URGENCY: tuple[e.WaitingFor, ...] = ("approval", "answer", "children", "timer")

Leaving = Literal["drain", "time_slice"]


@dataclass(frozen=True)
class BlockedSteps:
    """The steps that a limit or a budget has just turned away: call ids, or `MODEL_STEP`. An offer clears it."""

    steps: frozenset[str] = frozenset()
    since_ms: int = 0
    until_ms: int | None = None  # when to try again even with no offer
    is_soon: bool = False  # whether any of them is near the front of its line


def next_action(
    run: RunState,
    now_ms: int,
    leaving: Leaving | None = None,
    blocked: BlockedSteps = BlockedSteps(),
    count: CountTokens | None = None,
) -> Action:
    """Choose what the driver does next. The checks are in order of precedence."""
    if ending := reason_to_end(run, now_ms):
        return stop(run, ending)
    if settled := _settle_orphans(run):
        return Write(settled)
    if paused := [call.child for call in run.open_calls if call.child and call.child_to_resume]:
        return Write(tuple(e.ChildResumed(call_id=child.call_id, child_id=child.child_id) for child in paused))
    if run.deaths and not run.died_in:
        return Write((e.Recovered(),))
    if leaving or run.is_past_stale:
        return _wait(run) if run.busy else Write((e.Released(reason=leaving or "time_slice"),))
    if run.prepared is None:
        return Prepare()
    if call := _next_call(run, run.prepared, blocked, now_ms):
        return StartCall(call)
    if run.busy:
        return _wait(run, _first_pause_end(run, now_ms))
    if _is_blocked(run, blocked, now_ms):
        return _wait_in_line(run, blocked, now_ms)
    if parking := _park(run, now_ms):
        return Write(parking)
    if run.open_calls and (childs_ending := run.open_calls[0].out_of_money):
        return stop_for_money(run, childs_ending)
    if messages := run.unchecked_messages:
        return ReviewMessage(messages[0].text, is_task=messages[0] is run.transcript[0])
    return check_the_answer(run) or _before_asking(run, now_ms) or _next_request(run, run.prepared, count)


def _park(run: RunState, now_ms: int) -> tuple[e.Entry, ...]:
    """Return the entries that park the run, or none if it has nothing to wait for."""
    if only_waits_for_jobs(run):
        return (wait_for_children(run),)
    if run.live and (answer := answer_of(run)) is not None:  # Jobs are running, or it would have ended.
        interim = () if run.live.sent_as_interim else (e.InterimAnswer(text=answer),)
        return (*interim, wait_for_children(run))
    until_ms = _first_pause_end(run, now_ms)
    awaited = {call.waiting_for for call in run.open_calls}
    if until_ms:
        awaited.add("timer")
    for reason in _BY_URGENCY:
        if reason == "children" and reason in awaited:
            return (wait_for_children(run, until_ms),)
        if reason in awaited:
            return (e.Parked(waiting_for=reason, until_ms=until_ms),)
    return ()


def _is_paused(run: RunState, call: CallState, now_ms: int) -> bool:
    if now_ms >= (call.paused_until_ms or 0):
        return False
    is_woken = call.pauses[-1].is_sleep and run.transcript.user_waits
    return not is_woken


def _first_pause_end(run: RunState, now_ms: int) -> int | None:
    return min((call.paused_until_ms or 0 for call in run.open_calls if _is_paused(run, call, now_ms)), default=None)


def _wait(run: RunState, until_ms: int | None = None) -> Wait:
    return Wait(min((time for time in (until_ms, deadline_of(run)) if time is not None), default=None))


def _settle_orphans(run: RunState) -> tuple[e.Entry, ...]:
    """Account for steps that an earlier owner started. A call that can be repeated or checked stays open."""
    if run.attempts.open and not run.attempts.running:
        return (e.ModelLost(spend=run.attempts.open.estimate),)
    interrupted = (call for call in run.open_calls if call.is_interrupted)
    return tuple(cut_short(call) for call in interrupted if call.started and call.started.settles_after_ms is None)


def _next_call(run: RunState, prepared: e.Prepared, blocked: BlockedSteps, now_ms: int) -> CallState | None:
    """Return the next call that can be taken a step further.

    A call that waits for a person or a child does not count among the parallel ones. One that waits for a permit does.
    """
    open_calls = run.open_calls
    serial = {t.name for t in (*prepared.tools, *run.loaded.values()) if t.serial}
    if sum(state.running or state.call.id in blocked.steps for state in open_calls) >= MAX_PARALLEL_CALLS:
        return None
    paths_in_use: set[str] = set()
    for state in open_calls:
        paths = _paths_of(state, run.created.workspace) if state.call.name in serial else []
        is_next = not any(a.startswith(b) or b.startswith(a) for a in paths for b in paths_in_use)
        waits = state.waiting_for or state.out_of_money or state.call.id in blocked.steps or not is_next
        if not (state.running or waits or _is_paused(run, state, now_ms)):
            return state
        paths_in_use.update(paths)
    return None


def _paths_of(state: CallState, workspace: str) -> list[str]:
    """Return the paths that a call names. Each ends with a slash, so that a folder is a prefix of all that is in it."""
    named = (path for name, path in state.parsed_arguments.items() if name in ("path", "to"))
    return [posixpath.normpath(posixpath.join(workspace, str(path))).lower() + "/" for path in named]


def _is_blocked(run: RunState, blocked: BlockedSteps, now_ms: int) -> bool:
    steps = {state.call.id for state in run.open_calls} or {MODEL_STEP}
    return bool(steps & blocked.steps) and (blocked.until_ms is None or now_ms < blocked.until_ms)


def _wait_in_line(run: RunState, blocked: BlockedSteps, now_ms: int) -> Action:
    """Keep the worker's slot for a short wait, and park for a longer one."""
    give_up_ms = blocked.since_ms + MAX_LINE_WAIT_IN_PLACE_MS
    if blocked.is_soon and now_ms < give_up_ms and (blocked.until_ms or 0) <= give_up_ms:
        return _wait(run, blocked.until_ms or give_up_ms)
    return Write((e.Parked(waiting_for="limit", until_ms=blocked.until_ms or _first_pause_end(run, now_ms)),))


def _before_asking(run: RunState, now_ms: int) -> Action | None:
    """Apply the guards, and whatever a failed attempt calls for. Returns None if the model may be asked now."""
    if run.iterations >= run.limits.max_iterations:
        error = f"the run reached its limit of {run.limits.max_iterations} iterations"
        return stop(run, failure(run, "max_iterations", error))
    if reason := run.loop_detector.reason_to_end:
        return stop(run, failure(run, "meltdown", reason))
    if run.loop_detector.melted_down:
        return Write((e.Redirected(text=loop_detection.WARNING),))
    if run.attempts.given_up and not run.context.compaction:
        return Prepare(spare_model(run))
    if run.attempts.given_up and (summarizer := spare_summarizer(run)):
        return ChangeSummarizer(summarizer)
    if (retry_at_ms := run.attempts.retry_at_ms) - now_ms > MAX_PAUSE_IN_PLACE_MS:
        return Write((e.Parked(waiting_for="timer", until_ms=retry_at_ms),))
    return _wait(run, retry_at_ms) if retry_at_ms > now_ms else None


def _next_request(run: RunState, prepared: e.Prepared, count: CountTokens | None) -> Action:
    view = View(run, prepared, Meter.of(prepared.profile, run.context.bytes_per_token, count), run.transcript.cut)
    step = compaction.next_step(run, prepared, view) if run.context.compaction else next_remedy(run, prepared, view)
    if isinstance(step, AskForSummary):
        return step
    if step:
        return Write((step,))
    return AskModel(quote(run, prepared.profile, view), view.request(), view)
