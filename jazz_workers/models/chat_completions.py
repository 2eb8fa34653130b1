"""The Chat Completions format, which the direct client speaks and into which LiteLLM translates."""

import json
from collections.abc import Mapping
from typing import Any

from jazz_workers.core.model.request import PHASE_EXTRA, Message, Request
from jazz_workers.core.run.tool_calls import RawCall
from jazz_workers.models.interface import Completion, OnDelta
from jazz_workers.models.reported_usage import cost_in, usage_in

#: Signed reasoning, which a provider wants back exactly as it sent it.
_MESSAGE_EXTRAS = ("thinking_blocks", "reasoning_items", "reasoning_details")
_CALL_EXTRAS = ("provider_specific_fields", "extra_content")
#: Our finish reasons, and the providers' own for each.
_OURS_AND_THEIRS = {
    "stop": "stop end_turn stop_sequence stop_word end eos eos_token complete completed done finished",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filter refusal safety recitation prohibited_content",
    "malformed": "malformed_function_call malformed_tool_use unexpected_tool_call too_many_tool_calls",
}
_FINISH_REASONS = {theirs: ours for ours, words in _OURS_AND_THEIRS.items() for theirs in words.split()}

Json = Mapping[str, Any]


def request_fields(request: Request, *, stream: bool) -> dict[str, Any]:
    """Return the body of a request, without the model's name. Fields that are not set are left out."""
    messages = list(request.messages)
    for place in request.breakpoints:
        messages[place] = _with_cache_breakpoint(messages[place])
    fields = {
        "messages": messages,
        "prompt_cache_key": request.cache_key,
        "tools": request.tools,
        request.limit_field: request.output_limit,
        "reasoning_effort": request.reasoning,
        "response_format": _response_format(request),
        "stream": stream,
        "stream_options": {"include_usage": True} if stream and request.asks_for_usage else None,
    }
    settings = {
        name: value for name, value in request.settings.items() if request.tools or name != "parallel_tool_calls"
    }
    return settings | {name: value for name, value in fields.items() if value}


def _response_format(request: Request) -> Json | None:
    if not (request.reply_schema and request.reply_format):
        return None
    if request.reply_format == "json_object":
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": request.reply_schema}}


def _with_cache_breakpoint(message: Message) -> Message:
    """Mark the end of a message for the provider's prompt cache. It marks a copy, so that marks never pile up."""
    content = message["content"]
    if not content:
        return message
    *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*parts, last | {"cache_control": {"type": "ephemeral"}}]}


def read_completion(body: Json) -> Completion:
    choice = body["choices"][0]
    message = choice["message"]
    return Completion(
        text=_text(message.get("content") or message.get("refusal")),
        reasoning=_reasoning(message),
        calls=[_extend_call(RawCall(), call) for call in message.get("tool_calls") or ()],
        finish_reason=_finish_reason(choice),
        usage=usage_in(body.get("usage")),
        cost_nanousd=cost_in(body.get("usage")),
        extras=_extras(message),
    )


async def forward_delta(delta: Json, on_delta: OnDelta) -> None:
    """Pass on the reasoning and the text of one streamed delta."""
    if reasoning := _reasoning(delta):
        await on_delta("reasoning", reasoning)
    if text := _text(delta.get("content")):
        await on_delta("text", text)


class StreamReader:
    """Puts a completion together from the chunks of a stream, and passes each delta on as it arrives."""

    def __init__(self, on_delta: OnDelta) -> None:
        self.completion = Completion()
        self._on_delta = on_delta
        self._calls: dict[object, tuple[str | None, RawCall]] = {}

    async def add(self, chunk: Json) -> None:
        so_far = self.completion
        if reported := chunk.get("usage"):
            so_far.usage = usage_in(reported) or so_far.usage
            so_far.cost_nanousd = cost_in(reported) or so_far.cost_nanousd
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            text = delta.get("content")
            if text and isinstance(text, str) and len(delta) == 1 and not choice.get("finish_reason"):
                so_far.text += text  # Nearly every chunk is of this kind.
                await self._on_delta("text", text)
                continue
            so_far.text += _text(delta.get("content") or delta.get("refusal"))
            so_far.reasoning += _reasoning(delta)
            for name, pieces in _picked(delta, _MESSAGE_EXTRAS).items():
                so_far.extras[name] = _extend_blocks(so_far.extras.get(name, []), pieces)
            so_far.finish_reason = _finish_reason(choice) or so_far.finish_reason
            for part in delta.get("tool_calls") or ():
                _extend_call(self._call_for(part), part)
            await forward_delta(delta, self._on_delta)

    def _call_for(self, part: Json) -> RawCall:
        """Return the call that a streamed part belongs to.

        Some servers give every call the same index, or none. So a new id that comes with a name begins a new call.
        """
        index = part.get("index")
        call_id = part.get("id")
        if index in self._calls:
            known_id, call = self._calls[index]
            begins_another = call_id and call_id != known_id and (part.get("function") or {}).get("name")
            if not begins_another:
                return call
        call = RawCall()
        self._calls[index] = (call_id, call)
        self.completion.calls.append(call)
        return call


def our_finish_reason(said: object) -> str | None:
    return _FINISH_REASONS.get(str(said).lower(), str(said)) if said else None


def _finish_reason(choice: Json) -> str | None:
    """Return our word for how a reply ended, or else the provider's.

    LiteLLM and gateways say `tool_calls` even of a reply that was cut off, and LiteLLM says `stop` of any ending that
    it does not know. So the provider's own reason, which they pass on, counts where it is the worse one.
    """
    reason = our_finish_reason(choice.get("finish_reason"))
    before_litellm = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    native = _FINISH_REASONS.get(str(before_litellm or choice.get("native_finish_reason")).lower())
    if native in ("length", "content_filter", "malformed"):
        return native
    return str(before_litellm) if before_litellm and not native and reason in ("stop", "tool_calls") else reason


def _extras(message: Json) -> dict[str, Any]:
    """Return what must go back with a reply. LiteLLM keeps some of it among the provider's own fields."""
    own = message.get("provider_specific_fields") or {}
    phase = {PHASE_EXTRA: {"phase": own["phase"]}} if own.get("phase") else {}
    return _picked(own, ("reasoning_details",)) | _picked(message, _MESSAGE_EXTRAS) | phase


def _extend_blocks(blocks: list[dict[str, Any]], pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add streamed pieces to the blocks of thinking. A block arrives as pieces of its text, and then its signature."""
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        field = next((name for name in ("thinking", "text", "summary") if isinstance(last.get(name), str)), None)
        is_same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if field and is_same_block and not last.get("signature"):
            text = last[field] + (piece.get(field) or "")
            last |= {name: value for name, value in piece.items() if value}
            last[field] = text
        else:
            blocks.append(dict(piece))
    return blocks


def _extend_call(call: RawCall, part: Json) -> RawCall:
    function = part.get("function") or {}
    arguments = function.get("arguments")
    call.name = call.name or str(function.get("name") or "")
    if isinstance(arguments, str):
        call.arguments += arguments
    elif arguments is not None:
        call.arguments += json.dumps(arguments)
    call.extras |= _picked(part, _CALL_EXTRAS)
    return call


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content)
    return str(content or "")


def _reasoning(message: Json) -> str:
    """Mistral has its reasoning among the parts of the content."""
    parts = content if isinstance(content := message.get("content"), list) else ()
    in_parts = "".join(_text(part.get("thinking")) for part in parts)
    return _text(message.get("reasoning_content") or message.get("reasoning")) or in_parts


def _picked(fields: Json, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields[name] for name in names if fields.get(name)}
