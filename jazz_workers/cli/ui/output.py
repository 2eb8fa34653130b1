"""Standard output carries the payload and nothing else. Whatever is for a person to read goes to standard error.

Text from users, models and tools passes through `inert` on its way to a terminal, where it could otherwise move
the cursor, set the title or write to the clipboard.
"""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from jazz_workers.core.text import escape_controls, excerpt

INTERRUPTED = 130
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


@dataclass
class _Streams:
    concluded: bool = False  # the payload or an error has been printed
    notices_as_json: bool = False


_streams: ContextVar[_Streams] = ContextVar("streams")


def begin_command() -> None:
    """Forget what an earlier command in this process has printed."""
    _streams.set(_Streams())


def _state() -> _Streams:
    return _streams.get(_Streams())


def inert(text: str) -> str:
    """Spell out the control characters of a text, so that a terminal shows them and does not obey them."""
    return escape_controls(text.replace("\r\n", "\n"))


def can_ask() -> bool:
    """Whether there is a person at a terminal to put a question to."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def concluded() -> bool:
    """Whether this command has printed its payload or an error."""
    return _state().concluded


def print_text(text: str) -> None:
    """Print a line of the payload. A pipe gets the text exactly as it is, in UTF-8 whatever the locale."""
    _state().concluded = True
    shown = inert(text).encode(sys.stdout.encoding, "replace") if sys.stdout.isatty() else text.encode(errors="replace")
    sys.stdout.buffer.write(shown if shown.endswith(b"\n") else shown + b"\n")
    sys.stdout.buffer.flush()


def print_json(value: object) -> None:
    print_text(json.dumps(value))


def print_either(as_json: bool, value: object, text: str) -> None:
    """Print `value` if `--json` was given, and `text` if it was not."""
    print_text(json.dumps(value) if as_json else text)


def print_rows(rows: Sequence[Mapping[str, object]], as_json: bool, *columns: str) -> None:
    """Print whole rows as JSON, or else some of their columns as a table."""
    if as_json:
        print_json(rows)
    elif rows:
        cells = [["" if row[name] is None else excerpt(str(row[name]), 80) for name in columns] for row in rows]
        print_table([[name.upper() for name in columns], *cells])
    else:
        notice("there are none")


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[" ".join(inert(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print_text("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def send_notices_as_json() -> None:
    """Print notices as JSON from here on. With `--events`, every line of standard error is one JSON object."""
    _state().notices_as_json = True


def notice(message: str, level: Literal["notice", "error"] = "notice") -> None:
    if level == "error":
        _state().concluded = True
    if _state().notices_as_json:
        line = json.dumps({"type": level, "message": message})
    else:
        line = f"{'error' if level == 'error' else 'note'}: {inert(message)}"
    print(line, file=sys.stderr, flush=True)


class NoticeHandler(logging.Handler):
    """Shows what is logged as a notice. This is how the layers below the command line speak to its user."""

    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())
