"""What the bot says of a run while it works."""

from jazz_bridges.formatting.spans import Span, shorten
from jazz_bridges.message_types import Button, ButtonAction, Post
from jazz_bridges.options import Labels
from jazz_workers import RunSummary

MAY_NOT_STOP = "Only the person who made this request, or an approver, can stop it."


def progress_of(labels: Labels, run: RunSummary, doing: str | None = None) -> str:
    """Say what a run is doing and what it has cost.

    `doing` also tells best what a run waits for if that is its sub-agents, a pause, or its next try of the model.
    """
    if run.waiting_for == "limit":
        doing = "waiting, because the model's provider is busy or a limit is reached; I will go on by myself"
    elif run.waiting_for == "timer" and not doing:
        doing = "pausing, or waiting to try the model's provider again"
    elif not (doing and run.waiting_for in ("children", "timer")):
        doing = labels.wait_label(run) or doing
    return f"{shorten(doing or 'working', 150)} · {labels.cost_of(run)}"


def status_message(labels: Labels, run: RunSummary, doing: str | None) -> Post:
    stop = Button("Stop", f"{ButtonAction.STOP}:{run.run_id}")
    return Post([Span(progress_of(labels, run, doing), ("italic",))], [[stop]], is_silent=True)
