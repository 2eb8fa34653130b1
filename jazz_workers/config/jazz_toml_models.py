"""The tables of `jazz.toml` for models and the judge."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator

from jazz_workers.config.field_types import (
    Count,
    DurationMs,
    Lowercase,
    Name,
    Names,
    Number,
    Price,
    Tokens,
    Url,
    Variable,
)
from jazz_workers.config.sections import Section
from jazz_workers.core.model.profile import PromptCache
from jazz_workers.core.model.request import Api

Penalty = Annotated[float, Number, Field(ge=-2, le=2)]
#: The engine fills these, and counts on what it has put there.
_OWN_FIELDS = {
    "model",
    "messages",
    "input",
    "tools",
    "stream",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "n",
}


class ModelSettings(Section):
    """How a model samples. What is not set is left to the provider."""

    temperature: Annotated[float, Number, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Number, Field(ge=0, le=1)] | None = None
    top_k: Count | None = None
    seed: Annotated[int, Number] | None = None
    stop: (
        Annotated[list[Annotated[str, StringConstraints(strip_whitespace=False, min_length=1)]], Field(max_length=16)]
        | None
    ) = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    parallel_tool_calls: bool | None = None


class ModelSection(Section):
    model: Name
    base_model: Name | None = None
    api: Annotated[Api, Lowercase] | None = None
    settings: ModelSettings = Field(default_factory=ModelSettings)
    headers: Annotated[dict[str, str], Field(max_length=100)] = Field(default_factory=dict)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    api_base: Url | None = None
    api_key_env: Variable | None = None
    context_window: Tokens | None = None
    max_output_tokens: Tokens | None = None
    input_usd_per_mtok: Price | None = None
    output_usd_per_mtok: Price | None = None
    cached_usd_per_mtok: Price | None = None
    cache_write_usd_per_mtok: Price | None = None
    input_usd_per_minute: Price | None = None  # of audio, for a transcriber
    vision: bool | None = None
    prompt_cache: Annotated[PromptCache, Lowercase] | None = None
    client: Annotated[Literal["direct", "litellm"], Lowercase] | None = None
    concurrency: Count | None = None
    retries: Annotated[int, Number, Field(ge=0, le=100)] = 10
    timeout_ms: DurationMs = Field(900_000, alias="timeout")
    #: A reasoning model, or a local one on a long prompt, can be silent for minutes.
    idle_timeout_ms: DurationMs = Field(300_000, alias="idle_timeout")
    fallbacks: Annotated[Names, Field(max_length=10)] = ()

    def __hash__(self) -> int:
        return hash((self.model, self.api_base))

    @property
    def known_as(self) -> str:
        """The name under which catalogs list the model."""
        return self.base_model or self.model

    @property
    def provider(self) -> str:
        """The provider is the part before the first slash. It is empty for a bare name such as gpt-5.5."""
        return self.model.rpartition("/")[0].partition("/")[0]

    @property
    def direct(self) -> bool:
        """Say whether our own Chat Completions adapter makes this model's chat calls. If not, LiteLLM does."""
        return self.client == "direct" or (self.client is None and self._speaks_chat_completions)

    @property
    def _speaks_chat_completions(self) -> bool:
        return self.model.startswith("openai/") and self.api_base is not None

    @field_validator("model")
    @classmethod
    def _lower_provider(cls, model: str) -> str:
        provider, slash, name = model.partition("/")
        return f"{provider.lower()}/{name}" if slash else model

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise ValueError(f"{name!r} should be a header's name, with a value of printable ASCII on one line")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _check_extra_body(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_OWN_FIELDS & body.keys()):
            cure = "; the table's own max_output_tokens limits a reply" if "max_" in "".join(taken) else ""
            raise ValueError(f"may not set {', '.join(taken)}{cure}")
        return body

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.client == "direct" and self.api == "responses":
            raise ValueError('api = "responses" goes through LiteLLM, so leave out client = "direct"')
        if self.client == "direct" and not self._speaks_chat_completions:
            raise ValueError('client = "direct" needs an api_base and a model that begins with openai/')
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("give both input_usd_per_mtok and output_usd_per_mtok, or neither")
        if self.input_usd_per_mtok is None and {self.cached_usd_per_mtok, self.cache_write_usd_per_mtok} != {None}:
            raise ValueError("a cache price needs input_usd_per_mtok and output_usd_per_mtok beside it")
        return self


class JudgeProviderSection(Section):
    kind: Annotated[Literal["jev", "model"], Lowercase]
    model: Name | None = None
    api_base: Url | None = None
    api_key_env: Variable | None = None
    input_usd_per_mtok: Price | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.kind == "model" and not self.model:
            raise ValueError('kind = "model" needs a model: an alias or a LiteLLM name')
        if self.kind == "model" and self.model_fields_set - {"kind", "model"}:
            raise ValueError('with kind = "model", the address, key and prices belong in that model\'s own table')
        return self


class JudgeSection(Section):
    providers: Annotated[tuple[JudgeProviderSection, ...], Field(max_length=10)] = ()
    deadline_ms: DurationMs = Field(2500, alias="deadline", le=120_000)
    timeout_ms: DurationMs = Field(10_000, alias="timeout", le=300_000)
    commands: bool = True
    prompt: bool = True
    hints: bool = True
    trim: bool = True
    prune: bool = True
