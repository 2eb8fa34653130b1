"""Showing a run's events on standard error where there is no terminal: as plain notices, or as JSON lines."""

import contextlib
import json
import sys
from collections.abc import Iterator

from jazz_workers.cli.ui import output
from jazz_workers.client.narrator import Narrator
from jazz_workers.core.api_models import RunSummary
from jazz_workers.core.journal.events import Event

EVENT_KINDS = {
    "tools": {"commands_lost", "defaults_filled", "tool_started", "tool_paused", "tool_finished", "tool_finished_late"},
    "text": {"text_delta", "model_replied", "interim_answer"},
    "reasoning": {"reasoning_delta", "model_replied"},
    "usage": {"model_replied", "model_lost", "summarized", "judged"},
    "approval": {"approval_asked", "approval_decided", "verdict"},
    "subagent": {"child_spawned", "child_ended", "child_resumed", "handed_off"},
    "flow": {"flow_defined", "step_began", "step_ended", "step_dropped", "restarted", "signalled"},
    "context": {
        "summary_asked",
        "compaction_started",
        "summarized",
        "compacted",
        "compaction_failed",
        "trimmed",
        "clipped",
        "offloaded",
        "redirected",
        "judged",
    },
    "all": set[str](),
}
_ERRORS = {"model_failed", "worker_lost", "refused"}


class Display:
    """Shows the lines that matter as plain notices, each once. The other displays extend it."""

    def __init__(self) -> None:
        self.narrator = Narrator()
        self._said: set[str] = set()
        self._mid_line = False

    def show(self, event: Event) -> None:
        if event.type == "text_delta":
            print(output.inert(event.data["text"]), end="", file=sys.stderr, flush=True)
        elif self._mid_line:
            print(file=sys.stderr)
        self._mid_line = event.type == "text_delta"
        for line in self.narrator.tell(event):
            if line.matters and line.text not in self._said:
                self._said.add(line.text)
                output.notice(line.text)

    def show_totals(self, summary: RunSummary) -> None:
        self.narrator.totals = summary

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Show the run for the length of this block."""
        yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal alone for the length of this block, in which a person is asked something."""
        yield


class JsonLinesDisplay(Display):
    """Prints the events of some kinds as JSON, and any event that tells of a problem."""

    def __init__(self, kinds: set[str]) -> None:
        super().__init__()
        self._all = "all" in kinds
        self._wanted = _ERRORS.union(*(EVENT_KINDS[kind] for kind in kinds))

    def show(self, event: Event) -> None:
        if self._all or event.type in self._wanted or event.data.get("error") or event.data.get("notices"):
            print(json.dumps(event.as_json()), file=sys.stderr, flush=True)
