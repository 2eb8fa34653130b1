"""The request of OpenAI's Chat Completions, as far as an agent can stand in for a model."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from jazz_workers.errors import InputError
from jazz_workers.web.access import Options

_SAMPLING = {"temperature", "top_p", "seed", "presence_penalty", "frequency_penalty"}


class _Lenient(BaseModel):
    """Clients send many fields that mean nothing to an agent."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class ContentPart(_Lenient):
    type: str
    text: str | None = None


class ChatMessage(_Lenient):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text or "" for part in self.content if part.type == "text")
        return self.content or ""


class StreamOptions(_Lenient):
    include_usage: bool | None = None


class JsonSchema(_Lenient):
    schema_: dict[str, Any] = Field(alias="schema")


class ResponseFormat(_Lenient):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class ChatRequest(_Lenient):
    model: Annotated[str, Field(max_length=200, description="An agent's name.")]
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None
    user: str | None = None
    n: Literal[1] | None = None
    tool_choice: str | dict[str, Any] | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: str | list[str] | None = None

    @property
    def dialogue(self) -> list[ChatMessage]:
        """What the user and the assistant have said. No call or result that a client reports is believed."""
        return [message for message in self.messages if message.role in ("user", "assistant") and message.text.strip()]

    @property
    def system_text(self) -> str:
        return "\n\n".join(message.text for message in self.messages if message.role in ("system", "developer"))

    def check(self) -> None:
        """Refuse what an agent cannot do, where to pass over it would lose something that was sent."""
        last = next((each for each in reversed(self.messages) if each.role not in ("system", "developer")), None)
        if last and isinstance(last.content, list) and (others := {part.type for part in last.content} - {"text"}):
            raise InputError(f"messages: only text is taken, and the last message has a part of the type {min(others)}")
        if not (last and last.role == "user" and last.text.strip()):
            raise InputError("messages: the last one must be the user's, and must not be empty")
        if self.tool_choice not in (None, "auto", "none"):
            raise InputError("tool_choice: an agent calls its own tools, and never the client's")

    def run_options(self) -> Options:
        options: Options = {"agent": self.model, "stream": bool(self.stream), "urgent": True}
        sampling = self.model_dump(include=_SAMPLING, exclude_none=True)
        if self.stop:
            sampling["stop"] = [self.stop] if isinstance(self.stop, str) else self.stop
        if sampling:
            options["model_settings"] = sampling
        if (wanted := self.response_format) and wanted.type != "text":
            options["output_schema"] = wanted.json_schema.schema_ if wanted.json_schema else {"type": "object"}
        return options
