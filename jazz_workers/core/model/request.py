"""A request to a model, in the Chat Completions form, with what an adapter needs to fit it to its provider."""

from dataclasses import dataclass, field
from typing import Any, Literal

from jazz_workers.core.journal.entries import Reasoning

Message = dict[str, Any]
Api = Literal["chat", "responses"]
#: Among a reply's extras, this says whether its text was a preamble or the answer. It is bound to no prefix.
PHASE_EXTRA = "provider_specific_fields"


@dataclass(frozen=True)
class Request:
    """One request. Its messages are shared with later requests, and must not be changed."""

    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)
    reasoning: Reasoning | None = None
    output_limit: int | None = None
    context_window: int | None = None  # for a server that has to be told
    reply_schema: dict[str, Any] | None = None  # of the JSON that the reply must be
    cache_key: str | None = None
    breakpoints: tuple[int, ...] = ()  # the messages up to which the provider is to cache
    settings: dict[str, Any] = field(default_factory=dict)  # such as the temperature

    api_key: str | None = field(default=None, repr=False)  # in place of the worker's own
    #: Where an adapter keeps its work on one request of a run for the next. Losing it costs only time.
    memo: dict[object, Any] = field(default_factory=dict, repr=False, compare=False)
    # These differ by server, and are set on the way to it.
    api: Api | None = None  # None leaves it to LiteLLM
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    reply_format: Literal["json_schema", "json_object"] | None = "json_schema"
    asks_for_usage: bool = True
