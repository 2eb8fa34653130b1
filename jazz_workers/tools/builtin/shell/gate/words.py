"""A command's words as the shell would pass them, as far as that can be known without running anything."""

import codecs
import glob
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import bracex
from tree_sitter import Node

MAX_BRACE_WORDS = 64
_PLAIN = {
    "word",
    "number",
    "raw_string",
    "string",
    "string_content",
    "concatenation",
    "command_name",
    "brace_expression",
}
_BRACES = re.compile(r"\{.*(,|\.\.).*\}")
_PIECES = re.compile(r"""\$'((?:[^'\\]|\\.)*)'|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|(.)""", re.DOTALL)


class Word(NamedTuple):
    text: str  # without quotes; an expansion stays as it was written
    known: bool = True  # it has no expansion
    pattern: str | None = None  # if it is a glob
    source: str = ""  # as it was written


UNKNOWN = Word("$_", known=False)


def source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def words_of(node: Node) -> list[Word]:
    """Return the words that a node stands for. There are several only if it has braces, as in `{a,b}`."""
    source = source_of(node)
    nodes = [node]
    for inner in nodes:
        nodes += inner.named_children
    known = all(inner.type in _PLAIN for inner in nodes)
    return _expanded(source) if known and _BRACES.search(source) else [_unquoted(source, known)]


def _expanded(source: str) -> list[Word]:
    """Expand a word's braces. Its quoted pieces are set aside meanwhile, since their braces and commas are text."""
    quoted: list[str] = []

    def set_aside(piece: re.Match[str]) -> str:
        if piece[5] not in (None, "\0"):
            return piece[0]
        quoted.append(piece[0])
        return f"\0{len(quoted) - 1}\0"

    try:
        expanded = bracex.expand(_PIECES.sub(set_aside, source), limit=MAX_BRACE_WORDS)
    except bracex.ExpansionLimitException:
        return [Word(source, known=False, source=source)]
    restored = (re.sub(r"\0(\d+)\0", lambda mark: quoted[int(mark[1])], text) for text in expanded)
    return [_unquoted(text, known=True)._replace(source=source) for text in restored]


def _unquoted(source: str, known: bool) -> Word:
    text = ""
    pattern = ""  # the same as a glob, in which whatever was quoted is escaped
    bare = ""  # the same with `_` for each quoted piece, so that only what the shell would expand is left
    for found in _PIECES.finditer(source):
        escapes, single, double, escaped, plain = found.groups()
        if escapes is not None:
            piece = codecs.decode(escapes.encode("ascii", "replace"), "unicode_escape", "replace")
            known = False
        elif double is not None:
            piece = re.sub(r'\\([$`"\\])', r"\1", double)
            known = known and not re.search(r"[$`](?!$)|`", re.sub(r"\\.", "", double))
        else:
            piece = single or escaped or plain or ""
        text += piece
        pattern += plain or glob.escape(piece)
        bare += plain or "_"
    known = known and not re.search(r"^~|[$`\[]|\{.*(,|\.\.).*\}", bare)
    return Word(text, known, pattern if re.search(r"[*?]", bare) else None, source)


def texts(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words]


def has_flag(words: Sequence[Word], letters: str = "", *names: str) -> bool:
    """Return whether any of these short or long flags is given. Short ones may be run together, long ones cut short."""
    for text in texts(words):
        if text == "--":
            break
        if text.startswith("--"):
            if any(name.startswith(text[2:].partition("=")[0]) for name in names):
                return True
        elif text.startswith("-") and set(text[1:]) & set(letters):
            return True
    return False


def operands(words: Sequence[Word]) -> list[Word]:
    end = texts(words).index("--") if "--" in texts(words) else len(words)
    return [*(word for word in words[:end] if not word.text.startswith("-")), *words[end + 1 :]]


def after_flags(words: Sequence[Word], valued: Collection[str] = ()) -> list[Word]:
    """Return the words from the first that is neither a flag nor the value of one of the `valued` flags."""
    at = 0
    while at < len(words) and (text := words[at].text).startswith("-"):
        takes_value = text in valued or (text[1:].isalpha() and f"-{text[-1]}" in valued)
        at += 2 if takes_value else 1
        if text == "--":
            break
    return list(words[at:])
