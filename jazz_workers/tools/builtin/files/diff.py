"""The diff that a person is shown before a file is written."""

import difflib
import re
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

from jazz_workers.config.text_files import encoding_of
from jazz_workers.tools.builtin.files.contents import decoded

MAX_DIFF_LINES = 10_000
LINE_END = re.compile(r"(?:\r\n|\r(?!\n)|\n)")
_LINE_END_NAMES = {"\r\n": "CRLF", "\n": "LF", "\r": "CR"}


def describe_change(
    path: str, before: bytes | None, after: bytes, context: int, encoding: str | None = None, *, coarse: bool = False
) -> str:
    """Return a unified diff, followed in words by what a diff cannot show, such as a change of encoding.

    difflib can take cubic time, so call this in a bounded process. A `coarse` diff has one hunk, and takes linear time.
    """
    old_lines = _lines_of(before, encoding)
    new_lines = _lines_of(after, encoding)
    if coarse or len(old_lines) + len(new_lines) > MAX_DIFF_LINES:
        lines = _single_hunk(path, old_lines, new_lines)
    else:
        lines = list(_unified_diff(path, old_lines, new_lines, context, is_new=before is None))
    for old, new in zip(_format_of(before or after), _format_of(after), strict=True):
        if old != new:
            lines.append(f"Also: {old} becomes {new}")
    return "\n".join(lines) or f"{path}: no line changes"


def _lines_of(data: bytes | None, encoding: str | None) -> list[str]:
    return decoded(data, encoding, "replace").removesuffix("\n").split("\n") if data else []


def _format_of(data: bytes) -> tuple[str, str, str]:
    """Describe a file's encoding, its kind of line end, and whether its last line has one."""
    text = data.decode(encoding_of(data), "replace")
    found = {end[0] for end in LINE_END.finditer(text)}
    ends = " and ".join(name for end, name in _LINE_END_NAMES.items() if end in found) or "LF"
    final = "a final line end" if text.endswith(("\n", "\r")) else "no final line end"
    return f"the encoding {encoding_of(data)}", f"the line end {ends}", final


def _unified_diff(path: str, old: list[str], new: list[str], context: int, *, is_new: bool) -> Iterable[str]:
    if is_new and not new:
        return [f"{path}: a new, empty file"]
    return difflib.unified_diff(old, new, "/dev/null" if is_new else f"a/{path}", f"b/{path}", n=context, lineterm="")


def _single_hunk(path: str, old: list[str], new: list[str]) -> list[str]:
    """Return a diff that replaces everything between the first line that differs and the last."""
    same_head = sum(takewhile(bool, map(eq, old, new)))
    same_tail = sum(takewhile(bool, map(eq, reversed(old[same_head:]), reversed(new[same_head:]))))
    removed = [f"-{line}" for line in old[same_head : len(old) - same_tail]]
    added = [f"+{line}" for line in new[same_head : len(new) - same_tail]]
    hunk = f"@@ -{same_head + 1},{len(removed)} +{same_head + 1},{len(added)} @@"
    return [f"--- a/{path}", f"+++ b/{path}", hunk, *removed, *added]
