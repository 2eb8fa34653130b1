"""What the runtime asks of a model: one attempt at one request. Only a refusal that cost nothing is sent again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from jazz_workers.core.billing.money import Usage
from jazz_workers.core.model.request import Request
from jazz_workers.core.run.tool_calls import RawCall

DeltaKind = Literal["text", "reasoning"]
OnDelta = Callable[[DeltaKind, str], Awaitable[None]]


@dataclass
class Completion:
    """A model's reply, in the same form for every provider."""

    text: str = ""
    reasoning: str = ""
    calls: list[RawCall] = field(default_factory=list)
    #: `stop`, `tool_calls`, `length`, `content_filter` or `malformed`. Any other is the provider's word for a failure.
    finish_reason: str | None = None
    usage: Usage | None = None  # None if the provider reported none
    cost_nanousd: int | None = None  # if the provider reported it
    extras: dict[str, Any] = field(default_factory=dict)  # signed reasoning, to be sent back as it came


@dataclass(eq=False)
class ModelError(Exception):
    """An attempt failed. `code` becomes the run's `errorCode` if there is no further attempt."""

    code: str
    message: str
    transient: bool = False
    retry_after_s: float | None = None
    maybe_billed: bool = False  # the provider had begun to work on it
    rate_limited: bool = False


class Model(Protocol):
    async def complete(self, request: Request, on_delta: OnDelta | None) -> Completion:
        """Make one attempt, and raise `ModelError` if it fails. With `on_delta`, the reply is streamed to it."""

    async def close(self) -> None: ...


class Transcript(NamedTuple):
    text: str
    seconds: float | None  # of the recording, if the provider says
    cost_usd: float | None  # if LiteLLM could work it out
