"""How far a flow's code has got. A replay works this out from the journal, and it is never stored."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from jazz_workers.core.journal import entries as e


@dataclass(frozen=True)
class Request:
    """A step as the code asks for it."""

    id: str
    kind: e.StepKind
    name: str = ""
    arguments: str = "{}"
    count: int = 0
    for_ms: int | None = None
    value: str | None = None
    is_harmless: bool = True

    def entry(self, *, is_inserted: bool) -> e.StepBegan:
        return e.StepBegan(
            call_id=self.id,
            step=self.kind,
            name=self.name,
            arguments=self.arguments,
            count=self.count,
            for_ms=self.for_ms,
            value=self.value,
            is_inserted=is_inserted,
        )


@dataclass
class Progress:
    has_begun: bool = False
    #: The steps that the code awaits now, in the order in which it asked for them.
    wanted: dict[str, Request] = field(default_factory=dict)
    #: The times and ids that it has been given, until they are recorded.
    values: list[Request] = field(default_factory=list)
    asked: set[str] = field(default_factory=set)
    #: The journal's steps with side effects that it has not asked for, in their order.
    missing: dict[str, None] = field(default_factory=dict)
    has_seen_cancel: bool = False
    ending: e.Ended | None = None
    next_input: str | None = None  # if it has asked to start afresh


class StepIds:
    """A step is known by what it is, and by which occurrence of that. Its position among the others does not count."""

    def __init__(self, restarts: int) -> None:
        self._restarts = restarts
        self._occurrences = Counter[bytes]()

    def next(self, kind: e.StepKind, name: str, identity: str) -> str:
        digest = hashlib.sha256(f"{self._restarts}\0{kind}\0{name}\0{identity}".encode()).digest()
        self._occurrences[digest] += 1
        return f"{digest[:8].hex()}{self._occurrences[digest]}"
