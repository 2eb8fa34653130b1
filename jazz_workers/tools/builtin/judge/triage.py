"""`jev_triage`, which asks the judge which files or search hits are worth reading."""

import asyncio
import contextlib
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from jazz_workers.core.context.offload import MAX_SHOWN_CHARS
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.judge import triage
from jazz_workers.tools.builtin.judge.reporting import Text, judge_tool, record_and_report
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.result_format import hits_in

log = logging.getLogger(__name__)

MAX_CANDIDATES = 1000
MAX_ABOUT_CHARS = 600
#: The file's name in `FILE:LINE:TEXT`, `FILE:LINE` or `FILE:TEXT`, as search programs print their hits.
_HIT = re.compile(r"(.+?):(?:\d+(?::|$)|(?=.))")


@judge_tool()
async def jev_triage(
    ctx: BuiltinContext,
    question: Text,
    candidates: Annotated[list[Annotated[str, Field(pattern=r"\S", max_length=500)]], Field(max_length=MAX_CANDIDATES)]
    | None = None,
    hits_of: str | None = None,
) -> str:
    """Ask a fast judge which files or hits matter for a question, before you read any.

    Give paths or lines as `candidates`, or the tool_call_id of a search as `hits_of`.
    """
    hits = hits_in(await ctx.results.whole_text(hits_of)) if hits_of else []
    named = list(dict.fromkeys(candidates or ()))
    found = await asyncio.to_thread(_candidates, ctx, named, hits)
    if not 0 < len(found) <= MAX_CANDIDATES:
        raise ToolError(f"give 1 to {MAX_CANDIDATES} candidates, not {len(found)}")
    judged = await triage.triage(ctx.judge, ctx.run_id, ctx.call_id, question, found)
    return await record_and_report(ctx, judged, triage.report(judged, found))


def _candidates(ctx: BuiltinContext, named: Sequence[str], hits: Sequence[str]) -> list[triage.Candidate]:
    """Return a candidate for each name, and one for each file in which the search has hits."""
    by_file: defaultdict[str, list[str]] = defaultdict(list)
    for hit in hits:
        name = _file_named_in(ctx, hit) or excerpt(hit, 500)
        by_file[name].append(hit.removeprefix(name).removeprefix(":"))
    from_hits = [_candidate(ctx, name, " ".join(texts)) for name, texts in by_file.items()]
    return [_candidate(ctx, name, "") for name in named] + from_hits


def _file_named_in(ctx: BuiltinContext, line: str) -> str | None:
    """Return the file of the workspace that a line names, either as a whole or as a search hit."""
    names = [line.strip()]
    if hit := _HIT.match(line):
        names.append(hit[1])
    for name in names:
        with contextlib.suppress(ToolError, OSError):
            if ctx.files.resolve(name).is_file():
                return name
    return None


def _candidate(ctx: BuiltinContext, name: str, hits: str) -> triage.Candidate:
    file = _file_named_in(ctx, name)
    if not file:
        return triage.Candidate(name)
    path = ctx.files.resolve(file)
    about = hits.strip()
    if not about and file == name.strip() and _run_could_read(ctx, file):
        about = _beginning_of(path)
    tokens = round(min(path.stat().st_size, MAX_SHOWN_CHARS) / ctx.progress.bytes_per_token())
    return triage.Candidate(name, excerpt(ctx.settings.redact(about), MAX_ABOUT_CHARS), str(path), tokens)


def _run_could_read(ctx: BuiltinContext, file: str) -> bool:
    """The judge may see the beginning of a file only if the run could read it without asking anyone."""
    return ctx.tools.has("read_file") and not ctx.files.propose_read(file).ask


def _beginning_of(path: Path) -> str:
    """Return the first text of a file, or nothing if it is binary or cannot be read."""
    try:
        with path.open("rb") as file:
            data = file.read(16 * MAX_ABOUT_CHARS)
    except OSError as error:
        log.info("the judge gets only the name of a file that cannot be read: %s", error)
        return ""
    return "" if b"\0" in data else data.decode(errors="ignore")
