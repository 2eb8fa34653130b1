"""Formatted text as a flat list of spans. The text holds no markup, so any slice of it is a valid message."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

Style = Literal["bold", "italic", "strike", "code"]


class Span(NamedTuple):
    """A stretch of text that has the same formatting throughout."""

    text: str
    styles: tuple[Style, ...] = ()
    href: str | None = None
    block: Literal["quote", "pre"] | None = None
    language: str = ""  # of a `pre` block
    mention: str | None = None  # the user or the user group whom it notifies; no model's text ever has one


def text_of(spans: Sequence[Span]) -> str:
    return "".join(span.text for span in spans)


def shorten(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else f"{text[: max_chars - 1]}…"


class SpanIndex:
    """Slices a list of spans by positions in their joined text."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.text = text_of(spans)
        self._spans = spans
        self._starts = [0, *accumulate(len(span.text) for span in spans)]

    def between(self, start: int, end: int) -> list[Span]:
        first = bisect_right(self._starts, start) - 1
        stop = min(bisect_right(self._starts, end), len(self._spans))
        sliced = []
        for index in range(first, stop):
            text = self.text[max(start, self._starts[index]) : min(end, self._starts[index + 1])]
            if text:
                sliced.append(self._spans[index]._replace(text=text))
        return sliced


def restyle_matches(spans: Sequence[Span], pattern: re.Pattern[str], change: Callable[[Span], Span]) -> list[Span]:
    """Cut each match out into spans of its own, and apply `change` to those. A match may run across several spans."""
    index = SpanIndex(spans)
    restyled: list[Span] = []
    start = 0
    for found in pattern.finditer(index.text):
        restyled += index.between(start, found.start())
        restyled += map(change, index.between(found.start(), found.end()))
        start = found.end()
    return restyled + index.between(start, len(index.text))


def merge_alike(spans: Sequence[Span]) -> list[Span]:
    """Join neighbours that have the same formatting, and drop empty spans."""
    groups = groupby((span for span in spans if span.text), key=lambda span: span._replace(text=""))
    return [formatting._replace(text=text_of(list(group))) for formatting, group in groups]
