"""Laying out a tool's return value as compact text.

It is not JSON, whose braces, quotes and repeated keys would be paid for in every later request to the model.
"""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

log = logging.getLogger(__name__)

#: Text that would be taken for something else, or for part of the layout, if it had no quotes.
_AMBIGUOUS = re.compile(
    r"""^$|^[\s"\[{#-]|\s$|[|\x00-\x1f]|: |:$|^(true|false|null|nan|infinity|\d+(\.\d+)?(e[+-]?\d+)?)$""", re.IGNORECASE
)


def as_text(value: object) -> str:
    """Return any value as text. It never raises, because the tool has had its effect by now."""
    if value is None:
        return "Done."
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        return "\n".join(_lines(to_jsonable_python(value, fallback=str)))
    except (ValueError, RecursionError) as error:
        log.info("a %s cannot be laid out, so its repr is shown: %s", type(value).__name__, type(error).__name__)
        return repr(value)


def _lines(value: Any) -> Iterator[str]:
    if _fits_one_line(value):
        yield _inline(value)
    elif isinstance(value, str):
        yield from (f"| {line}" for line in value.split("\n"))
    elif isinstance(value, dict):
        for key, inner in value.items():
            if _fits_one_line(inner):
                yield f"{_inline(key)}: {_inline(inner)}"
            else:
                yield f"{_inline(key)}:"
                yield from (f"  {line}" for line in _lines(inner))
    elif _is_table(value):
        yield " | ".join(map(_inline, value[0]))
        yield from (" | ".join(_inline(row[key]) for key in value[0]) for row in value)
    else:
        for item in value:
            yield from (f"{'  ' if number else '- '}{line}" for number, line in enumerate(_lines(item)))


def _fits_one_line(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" not in value
    return not (value and isinstance(value, dict | list))


def _is_table(rows: list[Any]) -> bool:
    is_flat = all(isinstance(row, dict) and len(row) > 1 and all(map(_fits_one_line, row.values())) for row in rows)
    return is_flat and len(rows) > 1 and all(row.keys() == rows[0].keys() for row in rows)


def _inline(value: Any) -> str:
    return value if isinstance(value, str) and not _AMBIGUOUS.search(value) else json.dumps(value, ensure_ascii=False)


def hits_in(output: str) -> list[str]:
    """Return the lines of a search's output, without blank ones and without our own remarks, which are in brackets."""
    return [line for line in output.split("\n") if line.strip() and not (line.startswith("[") and line.endswith("]"))]
