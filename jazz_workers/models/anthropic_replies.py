"""Reading a reply in the format of Anthropic's Messages API, whole or streamed."""

import json
from typing import Any

from jazz_workers.core.run.tool_calls import RawCall
from jazz_workers.models.chat_completions import Json, our_finish_reason
from jazz_workers.models.interface import Completion, OnDelta
from jazz_workers.models.reported_usage import anthropic_usage_in

#: For each kind of delta, the field of its block that it adds to.
_EXTENDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def read_message(message: Json) -> Completion:
    def blocks(*types: str) -> list[Json]:
        return [block for block in message["content"] if block["type"] in types]

    thinking = blocks("thinking", "redacted_thinking")
    # A server's own tool has paused the turn. What the model has said so far stands.
    reason = "stop" if message["stop_reason"] == "pause_turn" else our_finish_reason(message["stop_reason"])
    return Completion(
        text="".join(block["text"] for block in blocks("text")),
        reasoning="".join(block.get("thinking") or "" for block in thinking),
        calls=[
            RawCall(call["name"], call.get("partial_json") or json.dumps(call["input"])) for call in blocks("tool_use")
        ],
        finish_reason=reason,
        usage=anthropic_usage_in(message.get("usage") or {}),
        extras={"thinking_blocks": thinking} if thinking else {},
    )


class StreamReader:
    """Puts a message together from the events of a stream, and passes each delta on as it arrives."""

    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._blocks: dict[int, dict[str, Any]] = {}
        self._usage: dict[str, Any] = {}
        self._stop_reason: str | None = None

    @property
    def completion(self) -> Completion:
        return read_message({"content": self._blocks.values(), "stop_reason": self._stop_reason, "usage": self._usage})

    async def add(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta" if field := _EXTENDS.get(event["delta"]["type"]):
                await self._extend(self._blocks[event["index"]], field, event["delta"][field])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                if text := event["content_block"].get("text"):
                    await self._on_delta("text", text)
            case "message_start":
                self._blocks = dict(enumerate(event["message"].get("content") or ()))
                self._usage = event["message"].get("usage") or {}
                self._stop_reason = event["message"].get("stop_reason")
            case "message_delta":
                self._usage |= {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason

    async def _extend(self, block: dict[str, Any], field: str, piece: str) -> None:
        block[field] = (block.get(field) or "") + piece
        if piece and field in ("text", "thinking"):
            await self._on_delta("text" if field == "text" else "reasoning", piece)
