"""Noticing that a run keeps making the same tool calls. Jazz calls that a "meltdown"."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from jazz_workers.core.run.calls import CallState

RECENT_CALLS = 10
MIN_DISTINCT_SHARE = 0.4
MAX_WARNINGS = 2  # The meltdown after this many warnings ends the run.
FORGIVEN_AFTER_CALLS = 3 * RECENT_CALLS
MAX_BROKEN_REPLIES = 5

LONG_SLEEP_MS = 10_000
WARNING = (
    "You keep making the same tool calls, and they are not getting you anywhere. Stop, look at what they have told "
    "you, and take another approach. If there is none, give your final answer and say what is in the way."
)


@dataclass
class LoopDetector:
    recent: deque[str] = field(default_factory=lambda: deque(maxlen=RECENT_CALLS))
    warnings: int = 0
    calls_since_warning: int = 0
    broken_replies: int = 0  # how many replies in a row had no call that could be run

    @property
    def melted_down(self) -> bool:
        return len(self.recent) == RECENT_CALLS and len(set(self.recent)) < MIN_DISTINCT_SHARE * RECENT_CALLS

    @property
    def reason_to_end(self) -> str | None:
        if self.broken_replies >= MAX_BROKEN_REPLIES:
            return f"the model's tool calls were cut off or malformed in {self.broken_replies} replies in a row"
        if self.melted_down and self.warnings >= MAX_WARNINGS:
            return f"the model went on repeating the same tool calls after {self.warnings} warnings"
        return None

    def apply_calls(self, calls: Sequence[CallState]) -> None:
        self.recent.extend(state.signature for state in calls)
        is_broken = calls and all(state.call.parse_error for state in calls)
        self.broken_replies = self.broken_replies + 1 if is_broken else 0
        if self.calls_since_warning >= FORGIVEN_AFTER_CALLS:
            self.warnings = 0
        self.calls_since_warning += len(calls)

    def apply_sleep(self, slept_ms: int) -> None:
        """Start afresh after a long sleep. To look at the same thing again after a while is not to be stuck."""
        if slept_ms >= LONG_SLEEP_MS:
            self.recent.clear()

    def warn(self) -> None:
        self.recent.clear()
        self.warnings = self.warnings + 1
        self.calls_since_warning = 0
