"""A run's state: a fold of its journal, and nothing else. Applying an entry does not walk the history.

`RunState` is the kernel's part. Each program extends it with what it keeps of its own entries.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState, cut_short
from jazz_workers.core.run.signals import Signals

ANY_STEP = "any step"


@dataclass(kw_only=True)
class RunState:
    created: e.Created  # with the agent that has the run now, and its instructions once they are worked out
    limits: e.RunLimits
    created_ms: int = 0
    position: int = 1  # of the last entry that was applied
    ended: e.Ended | None = None
    cancel: e.CancelRequested | None = None
    stopping: e.Ended | None = None

    calls: dict[str, CallState] = field(default_factory=dict)
    unknown_keys: dict[str, str] = field(default_factory=dict)  # signature → key, of calls with an unknown outcome
    children: list[str] = field(default_factory=list)
    signals: Signals = field(default_factory=Signals)
    messages: int = 0  # how many have steered it

    worked_ms: int = 0
    working_since_ms: int | None = None

    resumes: int = 0
    deaths: int = 0
    died_in: set[str] = field(default_factory=set)  # kinds of step that have not finished since the last death

    @classmethod
    def begin(cls, created: e.Created, at_ms: int) -> Self:
        """Return the state after a journal's first entry."""
        return cls(created=created, limits=created.limits, created_ms=at_ms, unknown_keys=dict(created.unknown_keys))

    @property
    def open_calls(self) -> list[CallState]:
        return [call for call in self.calls.values() if call.result is None]

    @property
    def busy(self) -> bool:
        """Whether a step is running under the present claim."""
        return any(call.running for call in self.open_calls)

    @property
    def tool_names(self) -> Collection[str] | None:
        """The tools that the run may call. None is any that its worker has."""
        return None

    @property
    def workspace_uses(self) -> Mapping[str, e.WorkspaceUse]:
        """How each tool uses the workspace, for those whose calls are kept in order."""
        return {}

    @property
    def user_waits(self) -> bool:
        """Whether a user has sent a message that has yet to be read."""
        return False

    @property
    def wake_after_children(self) -> int | None:
        """How many children must end before it is worth waking the run. None if it has none running."""
        return None

    @property
    def partial_answer(self) -> str | None:
        """The answer of the run if it fails now."""
        return None

    def loose_ends(self) -> tuple[e.Entry, ...]:
        """Return the entries that close what is still open when the run ends."""
        return tuple(map(cut_short, self.open_calls))

    def apply(self, entry: e.Entry, at_ms: int) -> None:
        if not isinstance(entry, e.Offered):
            self.position += 1
        self._clock(entry, at_ms)
        self._apply(entry, at_ms)

    def orphan_steps(self) -> None:
        """Note that no one works on the started steps any more."""
        for call in self.open_calls:
            call.running = False

    def _apply(self, entry: e.Entry, at_ms: int) -> None:
        match entry:
            case e.Claimed():
                self.orphan_steps()
            case e.ToolStarted():
                self.calls[entry.call_id].apply_start(entry, at_ms)
            case e.ToolPaused():
                self._pause(entry, at_ms)
            case e.ToolFinished():
                self._finish(entry)
            case e.ToolFinishedLate():
                self._finish_late(entry)
            case e.ApprovalAsked():
                call = self.calls[entry.call_id]
                call.asked = entry
                call.decided = None
            case e.ApprovalDecided():
                for call in self.open_calls:
                    if call.asked and call.asked.approval_id == entry.approval_id:
                        call.apply_decision(entry, self.messages)
            case e.Verdict(call_id=str(call_id)):
                self.calls[call_id].apply_verdict(entry)
            case e.DefaultsFilled():
                self.calls[entry.call_id].filled_arguments = entry.arguments
            case e.Advice(call_id=str(call_id)) if call_id in self.calls:
                self.calls[call_id].advice = entry
            case e.ChildSpawned():
                self.children.append(entry.child_id)
            case e.ChildEnded():
                self.unknown_keys |= entry.ending.unknown_keys
            case e.Signalled():
                self.signals.add(entry)
            case e.Steered():
                self.messages += 1
            case e.Stopping():
                self.stopping = entry.ending
            case e.CancelRequested():
                self.cancel = entry
            case e.WorkerLost():
                if not entry.on_request:
                    self.died_in = self._steps_in_hand() or self.died_in or {ANY_STEP}
                    self.deaths += 1
                self.orphan_steps()
            case e.Recovered():
                self.deaths = 0
            case e.Ended():
                self.ended = entry
            case e.Resumed():
                self.limits = entry.limits or self.limits
                self.resumes += 1
                self.deaths = 0
                self.ended = self.cancel = self.stopping = None

    def _clock(self, entry: e.Entry, at_ms: int) -> None:
        """Count the time between a claim and the last entry written under it."""
        if isinstance(entry, e.WorkerLost | e.Claimed | e.Refused):
            self.working_since_ms = at_ms if isinstance(entry, e.Claimed) else None
        elif self.working_since_ms is not None:
            self.worked_ms += max(0, at_ms - self.working_since_ms)
            self.working_since_ms = None if isinstance(entry, e.Released | e.Parked | e.Ended) else at_ms

    def _pause(self, entry: e.ToolPaused, at_ms: int) -> None:
        call = self.calls[entry.call_id]
        call.running = False
        call.paused_until_ms = at_ms + entry.for_ms
        call.pauses.append(entry)
        self.died_in -= {call.call.name, ANY_STEP}

    def _finish(self, result: e.ToolResult) -> None:
        call = self.calls[result.call_id]
        if call.started and result.outcome == "unknown":
            self.unknown_keys[call.signature] = call.started.idempotency_key
        elif call.started and result.outcome == "ok" and self.unknown_keys:
            self.unknown_keys.pop(call.signature, None)
        if call.running:
            self.died_in -= {result.name, ANY_STEP}
        if result.takes_signal:
            self.signals.take(result.takes_signal)
        call.result = result
        call.running = False

    def _finish_late(self, late: e.ToolFinishedLate) -> None:
        call = self.calls.get(late.call_id)
        if call and call.result is None and not call.running:
            self._finish(late)

    def _steps_in_hand(self) -> set[str]:
        """Return the kinds of step that a worker which dies now may have died of."""
        return {call.call.name for call in self.open_calls if call.started and not call.paused_until_ms}
