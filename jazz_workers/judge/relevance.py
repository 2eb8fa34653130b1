"""What trimming and pruning share: asking whether a text is needed for the task. What is in doubt stays."""

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.tokens import byte_size
from jazz_workers.core.context.transcript import Note
from jazz_workers.core.journal import entries as e
from jazz_workers.core.journal.entries import DROP
from jazz_workers.core.text import ends_of
from jazz_workers.judge.batching import item_id
from jazz_workers.judge.client import Consultation
from jazz_workers.judge.questions import KEEP, UNLIKELY

MAX_TASK_CHARS = 3000


def task_of(run: AgentState) -> dict[str, str]:
    """Return the context of a question on relevance: what the user wants, and what the agent last said."""
    notes = (each for each in (*run.transcript.history, *run.transcript.unsent) if isinstance(each, Note))
    task = ends_of("\n".join(note.text for note in notes if note.from_user), MAX_TASK_CHARS)
    return {"task": task, "progress": ends_of(run.live.reply.text, MAX_TASK_CHARS // 3) if run.live else ""}


def tokens_in(run: AgentState, text: str) -> int:
    return round(byte_size(text) / run.context.bytes_per_token)


def is_needless(asked: Consultation, number: int) -> bool:
    """Return whether an item can go. If any request of the consultation failed, none can."""
    probability = asked.probability(item_id(number))
    return not asked.error and probability is not None and probability <= UNLIKELY


def relevance_ruling(
    asked: Consultation, number: int, *, keep: bool, subject: str, call_id: str, tokens: int, path: str | None = None
) -> e.Ruling:
    return e.Ruling(
        subject=subject,
        verdict=KEEP if keep else DROP,
        yes=keep,
        probability=asked.probability(item_id(number)),
        call_id=call_id,
        tokens=tokens,
        path=path,
    )
