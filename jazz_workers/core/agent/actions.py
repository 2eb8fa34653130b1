"""What the agent loop does beyond what the kernel does."""

from dataclasses import dataclass

from jazz_workers.core.billing.budget import Quote
from jazz_workers.core.context.compaction import AskForSummary
from jazz_workers.core.context.render import View
from jazz_workers.core.model.request import Request
from jazz_workers.core.run.actions import KernelAction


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
class ReviewMessage:
    """Show a user's message to the `input` hooks."""

    text: str
    is_task: bool


@dataclass(frozen=True)
class ReviewAnswer:
    """Check an answer against its type, and show it to the `output` hooks."""

    text: str


AgentAction = Prepare | ChangeSummarizer | AskModel | AskForSummary | ReviewMessage | ReviewAnswer
Action = KernelAction | AgentAction
