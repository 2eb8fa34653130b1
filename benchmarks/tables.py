"""Figures as Markdown tables."""

from collections.abc import Iterable, Sequence

Row = Sequence[str]


def target(what: str, at_most: str, measured: str, met: bool | None = None) -> Row:
    return what, at_most, measured, {True: "met", False: "**missed**", None: ""}[met]


def print_table(head: Row, rows: Iterable[Row]) -> None:
    print()
    for cells in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(cells)} |")
