"""The model server, in a process of its own. It does not parse a request, so that its time hides no one's."""

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from aiohttp import web

Json = dict[str, Any]

_PLAN = re.compile(rb"plan:(\d+):(\d+):(\w+):")
_STREAMED = re.compile(rb'"stream": ?true')
#: What a streamed reply says before its call, one word in each chunk.
WORDS = ["word "] * 20


class Turn(NamedTuple):
    number: int
    tool: str | None  # None in the last turn, which answers
    delay_s: float
    tokens: int
    is_streamed: bool

    @property
    def pieces(self) -> list[str]:
        return [*(WORDS if self.is_streamed else []), *([] if self.tool else [f"read {self.number}"])]

    @property
    def arguments(self) -> str:
        return json.dumps({"number": self.number})


async def turn_of(request: web.Request, mark_of_result: bytes) -> Turn:
    body = await request.read()
    plan = _PLAN.search(body)
    assert plan
    number = body.count(mark_of_result)
    tool = plan[3].decode() if number + 1 < int(plan[1]) else None
    return Turn(number, tool, int(plan[2]) / 1000, len(body) // 4, bool(_STREAMED.search(body)))


async def chat_completions(request: web.Request) -> web.StreamResponse:
    turn = await turn_of(request, b'"tool"')
    function = {"name": turn.tool, "arguments": turn.arguments}
    calls = [{"id": f"call_{turn.number}", "type": "function", "function": function}] if turn.tool else None
    ending = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": turn.tokens, "completion_tokens": 20, "total_tokens": turn.tokens + 20}
    head = {"id": f"chatcmpl-{turn.number}", "object": "chat.completion", "created": 0, "model": "scripted"}
    if not turn.is_streamed:
        message = {"role": "assistant", "content": "".join(turn.pieces) or None, "tool_calls": calls}
        return await whole(turn, head | {"choices": [ending | {"message": message}], "usage": usage})
    deltas: list[Json] = [{"role": "assistant"}, *({"content": piece} for piece in turn.pieces)]
    deltas += [{"tool_calls": [call | {"index": 0}]} for call in calls or ()]
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [ending | {"delta": {}}]}, {"choices": [], "usage": usage}]
    events = [f"data: {json.dumps(head | {'object': 'chat.completion.chunk'} | chunk)}" for chunk in chunks]
    return await streamed(request, turn, [*events, "data: [DONE]"])


async def messages(request: web.Request) -> web.StreamResponse:
    turn = await turn_of(request, b'"tool_result"')
    call = {"type": "tool_use", "id": f"toolu_{turn.number}", "name": turn.tool, "input": {"number": turn.number}}
    head = {"id": f"msg_{turn.number}", "type": "message", "role": "assistant", "model": "scripted"}
    ending = {"stop_reason": "tool_use" if turn.tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": turn.tokens, "output_tokens": 20}
    if not turn.is_streamed:
        content = [call] if turn.tool else [{"type": "text", "text": "".join(turn.pieces)}]
        return await whole(turn, head | ending | {"content": content, "usage": usage})
    events: list[Json] = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    events += block(0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in turn.pieces])
    if turn.tool:
        events += block(1, call | {"input": {}}, [{"type": "input_json_delta", "partial_json": turn.arguments}])
    events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 20}}, {"type": "message_stop"}]
    return await streamed(request, turn, [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events])


async def generate_content(request: web.Request) -> web.StreamResponse:
    turn = await turn_of(request, b'"function_response"')
    call = {"functionCall": {"name": turn.tool, "args": {"number": turn.number}}}
    content = {"role": "model", "parts": [call if turn.tool else {"text": "".join(turn.pieces)}]}
    usage = {"promptTokenCount": turn.tokens, "candidatesTokenCount": 20, "totalTokenCount": turn.tokens + 20}
    return await whole(turn, {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage})


def block(index: int, start: Json, deltas: list[Json]) -> Iterator[Json]:
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


async def whole(turn: Turn, reply: Json) -> web.Response:
    if turn.delay_s:
        await asyncio.sleep(turn.delay_s)
    return web.json_response(reply)


async def streamed(request: web.Request, turn: Turn, events: list[str]) -> web.StreamResponse:
    """Spread the events evenly over the turn's delay."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    loop = asyncio.get_running_loop()
    began = loop.time()
    for number, event in enumerate(events, 1):
        if turn.delay_s:
            await asyncio.sleep(began + turn.delay_s * number / len(events) - loop.time())
        await response.write(f"{event}\n\n".encode())
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", chat_completions)
    app.router.add_post("/v1/messages", messages)
    app.router.add_post("/v1/models/{model}:generateContent", generate_content)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, access_log=None, print=None)
