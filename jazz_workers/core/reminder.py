"""The program of a reminder. Its run begins when its time has come, and all that is left is to give its text."""

from dataclasses import dataclass

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.actions import KernelAction
from jazz_workers.core.run.endings import cancellation, stop
from jazz_workers.core.run.state import RunState


@dataclass(kw_only=True)
class ReminderState(RunState):
    pass


def next_action(run: ReminderState) -> KernelAction:
    return stop(run, cancellation(run) or e.Ended(status="succeeded", answer=f"Reminder: {run.created.prompt}"))
