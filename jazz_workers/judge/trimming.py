"""Trimming: the judge shortens the long output of a command before the model sees it.

The head and the tail always stay. The lines between are cut into blocks, and a block is left out only if it has no word
such as "error" and the judge finds it unlikely to be needed.
"""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.offload import how_to_read
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.text import ends_of, excerpt
from jazz_workers.judge.batching import about_each
from jazz_workers.judge.client import Judge
from jazz_workers.judge.relevance import is_needless, relevance_ruling, task_of, tokens_in
from jazz_workers.store.runs.journal_store import JournalStore

TRIM_FROM_LINES = 150
HEAD_LINES = 20
TAIL_LINES = 40
MIN_BLOCK_LINES = 20
MAX_BLOCKS = 200
MAX_BLOCK_CHARS = 8000
_TROUBLE = re.compile("error|fail|warn|traceback|exception|fatal|panic", re.IGNORECASE)
_QUESTION = "{} is part of the output of `command`. Does it hold anything that is needed for `task`?"


def long_outputs(run: AgentState) -> list[tuple[CallState, e.ToolResult]]:
    """Return the commands of the latest step whose output is long, and that the judge has not been asked about."""
    return [
        (state, result)
        for state in (run.live.calls if run.live else ())
        if (result := state.result) and result.name == "execute_command"
        if result.has_body or result.text.count("\n") >= TRIM_FROM_LINES
        if not (state.advice and state.advice.use == "trim")
    ]


async def trim(
    judge: Judge, journals: JournalStore, run: AgentState, state: CallState, result: e.ToolResult
) -> e.Advice:
    """Ask about each block of one output. The entry holds the trimmed text, unless it saves nothing or is in shadow."""
    call = state.call
    body = await journals.body(run.created.run_id, call.id) if result.has_body else None
    lines = (body or result.text).split("\n")
    if len(lines) <= TRIM_FROM_LINES:  # The last line is the exit status, and does not count.
        return e.Advice(use="trim", call_id=call.id)

    blocks = _droppable_blocks(lines)
    command = str(state.parsed_arguments.get("command"))
    context = task_of(run) | {"command": ends_of(command, 1000)}
    asked = await judge.ask(run.created.run_id, about_each(context, list(blocks.values()), _QUESTION))
    shadow = await judge.store.is_in_shadow("trim")

    dropped = {line for number, block in enumerate(blocks) if is_needless(asked, number) for line in block}
    trimmed = f"{_without(lines, dropped)}\n[This output is trimmed. {how_to_read(call.id)}]"
    # Of a very long output the model would have seen only the ends, so that is all there is to save.
    saved = max(0, tokens_in(run, result.text) - tokens_in(run, trimmed))
    rulings = [
        relevance_ruling(
            asked,
            number,
            keep=not (saved and is_needless(asked, number)),
            subject=f"lines {block.start + 1}-{block.stop} of {excerpt(command, 100)}",
            call_id=call.id,
            tokens=saved * len(block) // max(1, len(dropped)),
        )
        for number, block in enumerate(blocks)
    ]
    takes_effect = dropped and saved and not shadow
    return asked.entry("trim", rulings, call_id=call.id, shadow=shadow, trimmed=trimmed if takes_effect else None)


def _droppable_blocks(lines: Sequence[str]) -> dict[range, str]:
    """Return the text of each block that the judge may drop, by the numbers of its lines."""
    size = max(MIN_BLOCK_LINES, math.ceil(len(lines) / MAX_BLOCKS))
    end = len(lines) - TAIL_LINES
    blocks = [range(start, min(start + size, end)) for start in range(HEAD_LINES, end, size)]
    texts = {block: "\n".join(lines[block.start : block.stop]) for block in blocks}
    return {block: text for block, text in texts.items() if len(text) <= MAX_BLOCK_CHARS and not _TROUBLE.search(text)}


def _without(lines: Sequence[str], dropped: set[int]) -> str:
    """Join the lines, with a remark in place of each stretch that is dropped."""
    shown = []
    for is_dropped, numbers in groupby(range(len(lines)), lambda number: number in dropped):
        stretch = [lines[number] for number in numbers]
        shown += [f"[{len(stretch)} lines left out]"] if is_dropped else stretch
    return "\n".join(shown)
