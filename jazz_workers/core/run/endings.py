"""The reasons for which any run ends, and the steps by which it does."""

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import Interrupt, Write
from jazz_workers.core.run.state import RunState
from jazz_workers.core.schedule.durations import format_duration

SUSPECT_AFTER_DEATHS = 2
CRASH_LOOP_AFTER_DEATHS = SUSPECT_AFTER_DEATHS + 3


def failure(run: RunState, code: str, error: str, *, budget_of: str | None = None) -> e.Ended:
    return e.Ended(status="failed", error_code=code, error=error, answer=run.partial_answer, budget_of=budget_of)


def cancellation(run: RunState) -> e.Ended | None:
    if run.cancel is None:
        return None
    return e.Ended(status="cancelled", error_code="cancelled", error=f"cancelled by {run.cancel.principal}")


def crash_loop_or_timeout(run: RunState, now_ms: int) -> e.Ended | None:
    """Return the ending of a run that keeps killing its workers, or is out of time."""
    if run.deaths >= CRASH_LOOP_AFTER_DEATHS:
        where = " and ".join(sorted(run.died_in))
        return failure(run, "crash_loop", f"{run.deaths} workers died while they drove this run, the last in {where}")
    if run.limits.timeout_ms and (deadline_ms := deadline_of(run)) is not None and now_ms >= deadline_ms:
        return failure(run, "timeout", f"the run used its {format_duration(run.limits.timeout_ms)} of working time")
    return None


def deadline_of(run: RunState) -> int | None:
    if run.limits.timeout_ms is None or run.working_since_ms is None:
        return None
    return run.working_since_ms + run.limits.timeout_ms - run.worked_ms


def stop(run: RunState, ending: e.Ended) -> Write | Interrupt:
    """Take the next step towards an ending. A run ends after its children, so that its cost is final."""
    has_children = run.wake_after_children is not None
    if has_children and not run.stopping:
        return Write((e.Stopping(ending=ending),))
    if run.busy:
        return Interrupt()
    return Write((wait_for_children(run),) if has_children else finalize(run, ending))


def wait_for_children(run: RunState, until_ms: int | None = None) -> e.Parked:
    """Each wake reads the parent's state, so a parent of many is not woken for each."""
    wake_after = run.wake_after_children or 1
    is_worth_saying = wake_after > 1 and run.created.format > 1  # A worker of format 1 would not keep the count.
    return e.Parked(waiting_for="children", until_ms=until_ms, wake_after=wake_after if is_worth_saying else None)


def finalize(run: RunState, ending: e.Ended) -> tuple[e.Entry, ...]:
    """End a run in which nothing is running."""
    unknown_keys = dict(run.unknown_keys)
    for call in run.open_calls:
        if call.started and not call.started.is_harmless:
            unknown_keys[call.signature] = call.started.idempotency_key
    ending = ending.model_copy(update={"worked_ms": run.worked_ms, "unknown_keys": unknown_keys})
    return (*run.loose_ends(), ending)


def end_between_steps(run: RunState, ending: e.Ended) -> tuple[e.Entry, ...]:
    """End a run while no step is running. If it has children, they are stopped first."""
    return (e.Stopping(ending=ending),) if run.wake_after_children else finalize(run, ending)
