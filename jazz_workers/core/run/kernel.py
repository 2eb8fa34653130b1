"""The decisions that every program shares: taking over from another worker, running calls, waiting and parking."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import StartCall, Wait, Write
from jazz_workers.core.run.call_order import Queued, can_be_planned
from jazz_workers.core.run.calls import CallState, cut_short
from jazz_workers.core.run.endings import deadline_of, wait_for_children
from jazz_workers.core.run.state import RunState

MAX_PARALLEL_CALLS = 10
MAX_PAUSE_IN_PLACE_MS = 3000
MAX_LINE_WAIT_IN_PLACE_MS = 1000
_BY_URGENCY: tuple[e.WaitingFor, ...] = ("approval", "answer", "children", "signal", "timer")

Leaving = Literal["drain", "time_slice"]


@dataclass(frozen=True)
class BlockedSteps:
    """The steps that a limit or a budget has just turned away, such as calls by their ids. An offer clears it."""

    steps: frozenset[str] = frozenset()
    since_ms: int = 0
    until_ms: int | None = None  # when to try again even with no offer
    is_soon: bool = False  # whether any of them is near the front of its line


@dataclass(frozen=True)
class Moment:
    """What the driver knows and the journal does not."""

    now_ms: int
    leaving: Leaving | None = None  # why the run is to be handed over once its running steps are done
    blocked: BlockedSteps = BlockedSteps()
    queued: Queued = field(default_factory=dict)

    def holds_up(self, steps: Iterable[str]) -> bool:
        is_over = self.blocked.until_ms is not None and self.now_ms >= self.blocked.until_ms
        return not (is_over or self.blocked.steps.isdisjoint(steps))


def upkeep(run: RunState, leaving: Leaving | None) -> Write | Wait | None:
    """Account for the calls that an earlier owner started, and hand the run over if that is due.

    An interrupted call that can be repeated or checked stays open.
    """
    interrupted = (call for call in run.open_calls if call.is_interrupted)
    if lost := tuple(cut_short(call) for call in interrupted if call.started and call.started.settles_after_ms is None):
        return Write(lost)
    if run.deaths and not run.died_in:
        return Write((e.Recovered(),))
    if leaving:
        return wait(run) if run.busy else Write((e.Released(reason=leaving),))
    return None


def advance_calls(
    run: RunState, calls: Sequence[CallState], moment: Moment, until_ms: int | None = None
) -> StartCall | Wait | Write | None:
    """Take one of these calls further, or wait for a step or a permit. Returns None if there is neither to do.

    `until_ms` is a time at which the program has something to do anyway.
    """
    if call := _next_call(run, calls, moment):
        return StartCall(call)
    until_ms = earliest(until_ms, first_pause_end(run, calls, moment.now_ms))
    if run.busy:
        return wait(run, until_ms)
    if moment.holds_up(call.call.id for call in calls):
        return wait_in_line(run, moment, until_ms)
    return None


def wait(run: RunState, until_ms: int | None = None) -> Wait:
    return Wait(earliest(until_ms, deadline_of(run)))


def wait_in_line(run: RunState, moment: Moment, until_ms: int | None = None) -> Wait | Write:
    """Keep the worker's slot for a short wait, and park for a longer one."""
    blocked = moment.blocked
    give_up_ms = blocked.since_ms + MAX_LINE_WAIT_IN_PLACE_MS
    if blocked.is_soon and moment.now_ms < give_up_ms and (blocked.until_ms or 0) <= give_up_ms:
        return wait(run, blocked.until_ms or give_up_ms)
    return Write((e.Parked(waiting_for="limit", until_ms=earliest(blocked.until_ms, until_ms)),))


def park_for_calls(run: RunState, now_ms: int) -> e.Parked | None:
    calls = run.open_calls
    awaited = {call.waiting_for for call in calls}
    if any(call.pauses and call.pauses[-1].signal for call in calls):
        awaited.add("signal")
    return park(run, awaited, first_pause_end(run, calls, now_ms))


def park(run: RunState, awaited: Collection[e.WaitingFor | None], until_ms: int | None) -> e.Parked | None:
    """Park under the reason that matters most to a person. Returns None if there is nothing to wait for."""
    for reason in _BY_URGENCY:
        if reason == "children" and reason in awaited:
            return wait_for_children(run, until_ms)
        if reason in awaited or (reason == "timer" and until_ms):
            return e.Parked(waiting_for=reason, until_ms=until_ms)
    return None


def first_pause_end(run: RunState, calls: Iterable[CallState], now_ms: int) -> int | None:
    return earliest(*(call.paused_until_ms for call in calls if _is_paused(run, call, now_ms)))


def earliest(*times_ms: int | None) -> int | None:
    return min((time for time in times_ms if time is not None), default=None)


def _is_paused(run: RunState, call: CallState, now_ms: int) -> bool:
    if now_ms >= (call.paused_until_ms or 0):
        return False
    pause = call.pauses[-1]
    is_woken = (pause.is_sleep and run.user_waits) or pause.signal in run.signals.waiting
    return not is_woken


def _next_call(run: RunState, calls: Sequence[CallState], moment: Moment) -> CallState | None:
    """Return the next call that can be taken a step further.

    A call that waits for a person or a child does not count among the parallel ones. One that waits for a permit does.
    """
    blocked = moment.blocked.steps
    if sum(state.running or state.call.id in blocked for state in calls) >= MAX_PARALLEL_CALLS:
        return None
    for state in calls:
        waits = state.waiting_for or state.out_of_money or state.call.id in blocked
        is_idle = not (state.running or waits or _is_paused(run, state, moment.now_ms))
        if is_idle and can_be_planned(run, state, moment.queued):
            return state
    return None
