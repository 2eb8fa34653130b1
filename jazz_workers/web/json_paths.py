"""Picking a value out of JSON by a path such as `data.invoice.id`."""

from typing import Any


def value_at(document: Any, path: str) -> Any:
    """Return the value, or None if there is none. A key with dots in it, as a claim that is a URL has, counts first."""
    if not isinstance(document, dict):
        return None
    first, dot, rest = path.partition(".")
    return value_at(document.get(first), rest) if dot and path not in document else document.get(path)


def text_at(document: Any, path: str) -> str | None:
    """Return the value if it is a text or a whole number, as ids are."""
    value = value_at(document, path)
    return str(value) if type(value) in (str, int) else None
