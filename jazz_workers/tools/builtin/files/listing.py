"""`ls`, and the bound on how long a list of files may be."""

import stat as modes
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from jazz_workers.tools.builtin.files.read import existing_path, reading_tool
from jazz_workers.tools.framework.context import BuiltinContext

MAX_ENTRIES = 1000


@reading_tool()
def ls(ctx: BuiltinContext, path: str = ".") -> str:
    """List a folder in the workspace, with file sizes in bytes. Folders end with a slash."""
    entries = sorted(existing_path(ctx, path).iterdir())
    text, _ = first_lines(map(_describe, entries), MAX_ENTRIES, "entries")
    return text or "The folder is empty."


def first_lines(lines: Iterable[str], limit: int, what: str) -> tuple[str, int]:
    """Join up to `limit` lines, with a remark if there are more. Returns the text, and how many of them it has."""
    taken = list(islice(lines, limit + 1))
    if len(taken) > limit:
        taken[-1] = f"[stopped after {limit} {what}: narrow the search]"
    return "\n".join(taken), min(len(taken), limit)


def _describe(entry: Path) -> str:
    found = entry.lstat()
    if modes.S_ISLNK(found.st_mode):
        return f"{entry.name} (link)"
    return f"{entry.name}/" if modes.S_ISDIR(found.st_mode) else f"{entry.name} {found.st_size}"
