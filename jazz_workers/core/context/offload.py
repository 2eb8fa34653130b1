"""Offloading: what the model sees in place of a long result, and how it is told to get the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import MAX_RESULT_BYTES, excerpt

RETRIEVE_TOOL = "retrieve_tool_result"
MAX_SHOWN_CHARS = 30_000
HEAD_CHARS = MAX_SHOWN_CHARS * 2 // 3
OFFLOAD_FROM_CHARS = 1000
POINTER_CHARS = 250  # at most
EXCERPT_CHARS = 100
POINTER_READS_CHARS = 4 * EXCERPT_CHARS + 1  # The pointer to a result depends on no more of its text than this.
_RUN_AGAIN = "It could not be stored: run the tool again if you need it."


class Marks(NamedTuple):
    """What has been decided about a result since it was recorded."""

    pruned: bool = False
    clipped_to: int | None = None
    trimmed: str | None = None


UNMARKED = Marks()


def first_live(cycles: Sequence[int], live_cycles: int) -> int:
    """Given the places of the cycles, return that of the first live one. The results before it are offloaded by age."""
    return cycles[-live_cycles:][0] if cycles else 0


def shown_part(text: str, call_id: str) -> str:
    """Return what the model first sees of a result: all of it, or its beginning and end with a pointer between."""
    if len(text) <= MAX_SHOWN_CHARS:
        return text
    tail = MAX_SHOWN_CHARS - HEAD_CHARS - 400
    note = (
        f"\n[Output truncated: {len(text) - HEAD_CHARS - tail:,} of the {len(text):,} characters kept are not shown, "
        f"and at most {MAX_RESULT_BYTES // 1024} KB is kept. {_read_on(call_id, HEAD_CHARS)}]\n"
    )
    return text[:HEAD_CHARS] + note + text[-tail:]


def without_body(entry: e.Entry) -> e.Entry:
    """Rewrite a result's entry for when Redis has no room for the whole text, or for its images."""
    if not (isinstance(entry, e.ToolFinished) and (entry.has_body or entry.images)):
        return entry
    text = entry.text.replace(_read_on(entry.call_id, HEAD_CHARS), _RUN_AGAIN)
    if entry.images:
        text += "\n[Its images could not be stored.]"
    return entry.model_copy(update={"text": text, "has_body": False, "body_lost": entry.has_body, "images": ()})


def as_shown(result: e.ToolResult, marks: Marks = UNMARKED, *, live: bool) -> str:
    """Return the text that stands for a result in a request.

    A result is offloaded by age when its cycle is not `live`, and in a batch or by relevance when it is marked.
    """
    if result.offloads and (marks.pruned or not live):
        how = _RUN_AGAIN if result.body_lost else how_to_read(result.call_id)
        beginning = excerpt(result.text, EXCERPT_CHARS)
        return f"[This result of {result.name} was moved out of your context. {how} It began: {beginning}]"
    if marks.trimmed and (marks.clipped_to is None or len(marks.trimmed) <= marks.clipped_to):
        return marks.trimmed
    if (end := marks.clipped_to) is not None:
        return f"{result.text[:end]}\n[Cut here to fit your context. {_read_on(result.call_id, end)} Use length={end}.]"
    return result.text if result.text.strip() else "(no output)"


def how_to_read(call_id: str) -> str:
    return f'To read it, call {RETRIEVE_TOOL} with tool_call_id="{call_id}".'


def _read_on(call_id: str, offset: int) -> str:
    return f'To read on, call {RETRIEVE_TOOL} with tool_call_id="{call_id}" and offset={offset}.'
