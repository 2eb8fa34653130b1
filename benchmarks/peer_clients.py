"""The ways in which a peer calls the model: by hand over aiohttp, or with a provider's SDK."""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp

from benchmarks import work

Message = dict[str, Any]
Ask = Callable[[list[Message]], Awaitable[Message]]

_SYSTEM = {"role": "system", "content": work.SYSTEM_PROMPT}
_FETCH = {"name": "fetch", "description": "Fetch a page."}
_PARAMETERS = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
_TOOLS = [{"type": "function", "function": _FETCH | {"parameters": _PARAMETERS}}]


@contextlib.asynccontextmanager
async def over_aiohttp(url: str, stream: bool) -> AsyncIterator[Ask]:
    async def ask(messages: list[Message]) -> Message:
        body = {"model": "scripted", "messages": [_SYSTEM, *messages], "tools": _TOOLS, "stream": stream}
        async with session.post(f"{url}/chat/completions", json=body) as response:
            if not stream:
                return dict((await response.json())["choices"][0]["message"])
            reply: Message = {"role": "assistant", "content": "", "tool_calls": []}
            async for line in response.content:
                for choice in json.loads(line[6:])["choices"] if line.startswith(b"data: {") else ():
                    reply["content"] += choice["delta"].get("content", "")
                    reply["tool_calls"] += choice["delta"].get("tool_calls", [])
            return reply

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield ask


@contextlib.asynccontextmanager
async def with_openai(url: str, stream: bool) -> AsyncIterator[Ask]:
    import openai

    async def ask(messages: list[Message]) -> Message:
        create: Any = client.chat.completions.create
        response = await create(model=work.GPT, messages=[_SYSTEM, *messages], tools=_TOOLS, stream=stream)
        if not stream:
            return dict(response.choices[0].message.model_dump(include={"role", "content", "tool_calls"}))
        reply: Message = {"role": "assistant", "content": "", "tool_calls": []}
        async for chunk in response:
            for choice in chunk.choices:
                reply["content"] += choice.delta.content or ""
                reply["tool_calls"] += [call.model_dump(exclude={"index"}) for call in choice.delta.tool_calls or ()]
        return reply

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        yield ask


@contextlib.asynccontextmanager
async def with_anthropic(url: str, stream: bool) -> AsyncIterator[Ask]:
    import anthropic

    async def ask(messages: list[Message]) -> Message:
        request: Any = {"model": work.CLAUDE, "system": work.SYSTEM_PROMPT, "messages": messages, "max_tokens": 4096}
        request["tools"] = [_FETCH | {"input_schema": _PARAMETERS}]
        if stream:
            async with client.messages.stream(**request) as events:
                reply = await events.get_final_message()
        else:
            reply = await client.messages.create(**request)
        return {"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in reply.content]}

    async with anthropic.AsyncAnthropic(base_url=url.removesuffix("/v1"), api_key="none") as client:
        yield ask


CLIENTS = {"aiohttp": over_aiohttp, "openai": with_openai, "anthropic": with_anthropic}


def call_in(reply: Message) -> Message | None:
    """Return the tool call of a reply in either format, if it has one."""
    if isinstance(reply["content"], list):
        return next((block for block in reply["content"] if block["type"] == "tool_use"), None)
    return next(iter(reply["tool_calls"] or ()), None)


def text_of(reply: Message) -> str:
    content = reply["content"]
    return str(content[0]["text"] if isinstance(content, list) else content)


async def perform(call: Message) -> Message:
    if call["type"] == "tool_use":
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": work.page(**call["input"])}
        return {"role": "user", "content": [result]}
    page = work.page(**json.loads(call["function"]["arguments"]))
    return {"role": "tool", "tool_call_id": call["id"], "content": page}


async def agent_loop(prompt: str, ask: Ask, perform: Callable[[Message], Awaitable[Message]]) -> str:
    messages = [{"role": "user", "content": prompt}]
    while call := call_in(reply := await ask(messages)):
        messages += [reply, await perform(call)]
    return text_of(reply)
