"""The agent loop's next action. Recovery needs no path of its own: it is a state like any other."""

from jazz_workers.core.agent import loop_detection
from jazz_workers.core.agent.actions import Action, AskModel, ChangeSummarizer, Prepare, ReviewMessage
from jazz_workers.core.agent.state import MODEL_STEP, AgentState
from jazz_workers.core.agent.stopping import (
    answer_of,
    check_the_answer,
    only_waits_for_jobs,
    reason_to_end,
    spare_model,
    spare_summarizer,
    stop_for_money,
)
from jazz_workers.core.billing.budget import quote
from jazz_workers.core.context import compaction
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.fit import next_remedy
from jazz_workers.core.context.render import View
from jazz_workers.core.context.tokens import CountTokens, Meter
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run import kernel
from jazz_workers.core.run.actions import Write
from jazz_workers.core.run.endings import failure, stop, wait_for_children
from jazz_workers.core.run.kernel import Moment


def next_action(run: AgentState, moment: Moment, count: CountTokens | None = None) -> Action:
    """The checks are in order of precedence."""
    if ending := reason_to_end(run, moment.now_ms):
        return stop(run, ending)
    if run.attempts.open and not run.attempts.running:
        return Write((e.ModelLost(spend=run.attempts.open.estimate),))
    if paused := [call.child for call in run.open_calls if call.child and call.child_to_resume]:
        return Write(tuple(e.ChildResumed(call_id=child.call_id, child_id=child.child_id) for child in paused))
    if upkeep := kernel.upkeep(run, moment.leaving or ("time_slice" if run.is_past_stale else None)):
        return upkeep
    if run.prepared is None:
        return Prepare()
    if for_calls := kernel.advance_calls(run, run.open_calls, moment):
        return for_calls
    if not run.open_calls and moment.holds_up([MODEL_STEP]):
        return kernel.wait_in_line(run, moment)
    if parking := _park(run, moment.now_ms):
        return Write(parking)
    if run.open_calls and (childs_ending := run.open_calls[0].out_of_money):
        return stop_for_money(run, childs_ending)
    if messages := run.unchecked_messages:
        return ReviewMessage(messages[0].text, is_task=messages[0] is run.transcript[0])
    return check_the_answer(run) or _before_asking(run, moment.now_ms) or _next_request(run, run.prepared, count)


def _park(run: AgentState, now_ms: int) -> tuple[e.Entry, ...]:
    """Return the entries that park the run, or none if it has nothing to wait for."""
    if only_waits_for_jobs(run):
        return (wait_for_children(run),)
    if run.live and (answer := answer_of(run)) is not None:  # Jobs are running, or it would have ended.
        interim = () if run.live.sent_as_interim else (e.InterimAnswer(text=answer),)
        return (*interim, wait_for_children(run))
    parked = kernel.park_for_calls(run, now_ms)
    return (parked,) if parked else ()


def _before_asking(run: AgentState, now_ms: int) -> Action | None:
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
    if (retry_at_ms := run.attempts.retry_at_ms) - now_ms > kernel.MAX_PAUSE_IN_PLACE_MS:
        return Write((e.Parked(waiting_for="timer", until_ms=retry_at_ms),))
    return kernel.wait(run, retry_at_ms) if retry_at_ms > now_ms else None


def _next_request(run: AgentState, prepared: e.Prepared, count: CountTokens | None) -> Action:
    view = View(run, prepared, Meter.of(prepared.profile, run.context.bytes_per_token, count), run.transcript.cut)
    step = compaction.next_step(run, prepared, view) if run.context.compaction else next_remedy(run, prepared, view)
    if isinstance(step, AskForSummary):
        return step
    if step:
        return Write((step,))
    return AskModel(quote(run, prepared.profile, view), view.request(), view)
