"""`find` and `grep`, which search the workspace by name and by content."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field

from jazz_workers.core.text import excerpt
from jazz_workers.tools.builtin.bounded.pool import run_bounded
from jazz_workers.tools.builtin.files.contents import MAX_FILE_BYTES
from jazz_workers.tools.builtin.files.listing import MAX_ENTRIES, first_lines
from jazz_workers.tools.builtin.files.matching import FileSearch
from jazz_workers.tools.builtin.files.read import existing_path, reading_tool
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.invocation import Returned

T = TypeVar("T")

MAX_MATCHES = 200
MAX_SEARCH_CPU_S = 120
Pattern = Annotated[str, Field(min_length=1, max_length=1000)]


@reading_tool()
def find(ctx: BuiltinContext, pattern: Pattern, path: str = ".", include_ignored: bool = False) -> Returned:
    """Find files under a folder of the workspace by a glob, such as *.py or src/**/test_*.py."""
    search = FileSearch(ctx.files, existing_path(ctx, path), pattern, include_ignored)
    names = _run(partial(search.names, MAX_ENTRIES + 1), ctx)
    text, hits = first_lines(names, MAX_ENTRIES, "files")
    return Returned("ok", text or "No file matches.", hits=hits)


@reading_tool()
def grep(
    ctx: BuiltinContext,
    pattern: Pattern,
    path: str = ".",
    glob: Pattern = "*",
    ignore_case: bool = False,
    context_lines: Annotated[int, Field(ge=0, le=20)] = 0,
    include_ignored: bool = False,
) -> Returned:
    """Search the workspace's text files for a regular expression. Returns FILE:LINE:TEXT for each match."""
    search = FileSearch(ctx.files, existing_path(ctx, path), glob, include_ignored)
    found = _run(partial(search.lines, pattern, MAX_MATCHES, ignore_case=ignore_case, context=context_lines), ctx)
    lines = found.lines or ["No match."]
    if found.has_more:
        lines.append(f"[stopped after {MAX_MATCHES} matches: narrow the search]")
    lines += _remark(found.unread, f"not searched, as binary, unreadable or over {MAX_FILE_BYTES >> 20} MB")
    lines += _remark(found.not_utf8, "not UTF-8, so only their ASCII could match")
    return Returned("ok", "\n".join(lines), hits=found.count)


def _remark(names: list[str], what: str) -> list[str]:
    return [f"[{len(names)} {what}: {excerpt(', '.join(names), 200)}]"] if names else []


def _run(search: Callable[[], T], ctx: BuiltinContext) -> T:
    cure = "use a simpler pattern or a smaller folder"
    return run_bounded(search, ctx, cpu_s=MAX_SEARCH_CPU_S, what="the search", cure=cure)
