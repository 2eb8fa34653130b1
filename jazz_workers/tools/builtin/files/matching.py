"""Matching files against a glob, and their lines against a regular expression. It runs in a bounded process."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import regex
from wcmatch import glob as wcglob
from wcmatch._wcparse import PatternLimitException

from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.files.contents import NotUtf8, decoded, read_bytes, text_of
from jazz_workers.tools.builtin.files.walk import walk_files
from jazz_workers.tools.workspace import Workspace

MAX_MATCH_CHARS = 300
MAX_EXPANSIONS = 1000
MATCH_TIMEOUT_S = 2  # for one line, so that the model soon hears of a pattern that backtracks without end
_GLOB_FLAGS = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB | wcglob.MATCHBASE


@dataclass
class Found:
    """What a search of lines has found, laid out as `grep` does it: a match has colons, and its context dashes."""

    lines: list[str] = field(default_factory=list)
    count: int = 0
    has_more: bool = False
    unread: list[str] = field(default_factory=list)
    not_utf8: list[str] = field(default_factory=list)

    def add(self, shown: str, lines: list[str], matches: dict[int, int], limit: int, context: int) -> None:
        if self.count + len(matches) > limit:
            self.has_more = True
            matches.popitem()
        self.count += len(matches)
        near = {index for at in matches for index in range(max(0, at - context), min(len(lines), at + context + 1))}
        for index in sorted(near):
            if context and self.lines and index - 1 not in near:
                self.lines.append("--")
            line = lines[index]
            start = 0 if len(line) <= MAX_MATCH_CHARS else max(0, matches.get(index, 0) - MAX_MATCH_CHARS // 3)
            mark = ":" if index in matches else "-"
            self.lines.append(f"{shown}{mark}{index + 1}{mark}{line[start : start + MAX_MATCH_CHARS]}")


@dataclass(frozen=True)
class FileSearch:
    """The files under `top` that match a glob. One with no slash matches a file's name at any depth."""

    workspace: Workspace
    top: Path
    glob: str = "*"
    include_ignored: bool = False

    def names(self, limit: int) -> list[str]:
        return [self.workspace.show(file) for file in islice(self._files(), limit)]

    def lines(self, pattern: str, limit: int, *, ignore_case: bool, context: int = 0) -> Found:
        """Return the first matches, each with up to `context` lines before and after it."""
        found = Found()
        try:
            wanted = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
            for file in self._files():
                shown = self.workspace.show(file)
                lines = _lines_of(file, shown, found)
                found.add(shown, lines, dict(islice(_matches(wanted, lines), limit - found.count + 1)), limit, context)
                if found.has_more:
                    break
            return found
        except regex.error as error:
            raise ToolError(f"the pattern is not a regular expression: {error}") from error
        except TimeoutError as error:
            raise ToolError("the pattern took too long on one line: use a simpler one") from error

    def _files(self) -> Iterator[Path]:
        try:
            wanted = wcglob.compile(self.glob.removeprefix("./"), flags=_GLOB_FLAGS, limit=MAX_EXPANSIONS)
        except PatternLimitException:
            raise ToolError(f"the glob's braces make more than {MAX_EXPANSIONS:,} patterns: use fewer") from None
        for file in walk_files(self.workspace, self.top, include_ignored=self.include_ignored):
            if wanted.match(str(file.relative_to(self.top))) or wanted.match(self.workspace.show(file)):
                yield file


def _lines_of(file: Path, shown: str, found: Found) -> list[str]:
    """Return a file's lines. If it cannot be read as UTF-8 text, `found` notes that."""
    try:
        data = read_bytes(file, shown)
        text = text_of(data, shown)
    except NotUtf8:
        found.not_utf8.append(shown)
        text = decoded(data, None, "replace")
    except (ToolError, OSError):
        found.unread.append(shown)
        return []
    return text.removesuffix("\n").split("\n") if text else []


def _matches(wanted: "regex.Pattern[str]", lines: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the index of each line that matches, with the place in it where the match begins."""
    for index, line in enumerate(lines):
        if match := wanted.search(line, timeout=MATCH_TIMEOUT_S):
            yield index, match.start()
