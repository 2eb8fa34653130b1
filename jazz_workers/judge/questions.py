"""The judge's questions and answers, and the interface that each of its providers implements."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from jazz_workers.core.billing.money import Spend

KEEP = "keep"
UNSURE = "unsure"
MAX_STATE_CHARS = 60_000
MAX_LEVELS = 10
MAX_OPTIONS = 100
LIKELY = 0.7
UNLIKELY = 0.3

State = str | Mapping[str, Any]


class Question(NamedTuple):
    """A choice among `options`, a score on `levels`, or with neither, a question of yes or no."""

    text: str
    options: Mapping[str, str] | None = None  # each with what it means
    levels: Sequence[str] | None = None  # the lowest first

    @property
    def kind(self) -> Literal["noul", "choice", "score"]:
        """Return Jev's name for this type of question. A "noul" is one of yes or no."""
        if self.options:
            return "choice"
        return "score" if self.levels else "noul"


class Answer(NamedTuple):
    probability: float  # of yes; or of the choice, or of the level nearest to the score
    choice: str | None = None
    score: float | None = None  # from 0, the first level


class Part(NamedTuple):
    """One request to the judge: a state, and questions about it by their ids."""

    state: State
    questions: Mapping[str, Question]


class Reply(NamedTuple):
    answers: dict[str, Answer]  # only those that could be read
    spend: Spend | None  # None if the provider reported no usage


class Provider(Protocol):
    name: str
    alias: str | None  # of the model whose limit and pauses it shares

    async def estimate(self, part: Part) -> Spend:
        """Return the most that a part can cost. Raises `ModelError` if this provider cannot take it."""

    async def answer(self, part: Part) -> Reply:
        """Make one attempt to answer a part. Raises `ModelError` if it fails."""

    async def close(self) -> None: ...


def as_text(state: object) -> str:
    return state if isinstance(state, str) else json.dumps(state, ensure_ascii=False)


def number_within(value: object, maximum: float = 1) -> float | None:
    """Return a JSON value if it is a number from 0 to `maximum`, and otherwise None."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= maximum:
        return float(value)
    return None
