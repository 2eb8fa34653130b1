"""What the driver can be told to do next."""

from dataclasses import dataclass

from jazz_workers.core.billing.budget import Quote
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.render import View
from jazz_workers.core.context.transcript import CallState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.request import Request


@dataclass(frozen=True)
class Write:
    """Record these entries. Releasing, parking and ending are all this action."""

    entries: tuple[e.Entry, ...]


@dataclass(frozen=True)
class Prepare:
    """Choose the model, the system prompt and the tools."""

    model: str | None = None  # by default the run's own


@dataclass(frozen=True)
class ChangeSummarizer:
    """Let another model write the summaries, since the present one has failed."""

    model: str


@dataclass(frozen=True)
class AskModel:
    quote: Quote
    request: Request
    view: View


@dataclass(frozen=True)
class StartCall:
    """Take a call one step further: to its intent, an approval, a child or its result."""

    call: CallState


@dataclass(frozen=True)
class ReviewMessage:
    """Show a user's message to the `input` hooks."""

    text: str
    is_task: bool


@dataclass(frozen=True)
class ReviewAnswer:
    """Check an answer against its type, and show it to the `output` hooks."""

    text: str


@dataclass(frozen=True)
class Interrupt:
    """Tell the running steps to stop, and wait for what they report."""


@dataclass(frozen=True)
class Wait:
    """Wait until a step finishes, the inbox has news, or this time comes."""

    until_ms: int | None = None


Action = (
    Write
    | Prepare
    | ChangeSummarizer
    | AskModel
    | AskForSummary
    | StartCall
    | ReviewMessage
    | ReviewAnswer
    | Interrupt
    | Wait
)
