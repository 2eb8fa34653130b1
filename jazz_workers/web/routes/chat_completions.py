"""`/v1/models` and `/v1/chat/completions`: an agent as an OpenAI model."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse

from jazz_workers.core.text import excerpt
from jazz_workers.errors import JazzError
from jazz_workers.web.access import Access
from jazz_workers.web.body_limits import give_up_turn
from jazz_workers.web.failures import Refusal, as_refusal, openai_error
from jazz_workers.web.front_ends.chat_exchange import ChatExchange
from jazz_workers.web.front_ends.chat_requests import ChatRequest
from jazz_workers.web.rights import MayRun
from jazz_workers.web.routes.runs import SEND_TIMEOUT_S

router = APIRouter(tags=["front ends"])


@router.get("/models")
async def list_models(access: MayRun) -> dict[str, Any]:
    """The agents that are on offer."""
    return {"object": "list", "data": list(map(_as_model, (await access.choices()).agents))}


@router.get("/models/{model}")
async def show_model(access: MayRun, model: str) -> dict[str, Any]:
    return _as_model(await _offered(access, model))


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def complete_chat(
    access: MayRun,
    request: Request,
    body: ChatRequest,
    idempotency_key: Annotated[str | None, Header(max_length=256)] = None,
    x_stainless_retry_count: Annotated[int, Header(description="OpenAI's SDKs count their retries in this.")] = 0,
) -> Response:
    """Give the agent the last message, and return its answer, or say that a call waits for approval."""
    body.check()
    await _offered(access, body.model)
    exchange = ChatExchange(access, body)
    await exchange.begin(idempotency_key, is_retry=x_stainless_retry_count > 0)
    await give_up_turn(request)
    headers = {"x-should-retry": "false", "Jazz-Run-Id": exchange.run_id}
    head = {"id": f"chatcmpl-{exchange.run_id}", "created": int(time.time()), "model": body.model}
    if body.stream:
        chunks = _chunks(request, body, exchange, head | {"object": "chat.completion.chunk"})
        return EventSourceResponse(chunks, headers=headers, sep="\n", send_timeout=SEND_TIMEOUT_S)
    message = {"role": "assistant", "content": await _whole_reply(request, exchange)}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    completion = head | {"object": "chat.completion", "choices": choices, "usage": _usage(exchange)}
    return JSONResponse(completion | _own_fields(exchange), headers=headers)


async def _whole_reply(request: Request, exchange: ChatExchange) -> str:
    """Give up if the client has gone, so that the request stays unanswered for its retry."""

    async def read() -> str:
        return "".join([piece async for piece in exchange.reply()])

    reading = asyncio.ensure_future(read())
    leaving = asyncio.ensure_future(request.receive())  # The body has been read, so only a disconnect can come.
    try:
        await asyncio.wait([reading, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not reading.done():
            raise Refusal(408, "too_slow", "the client has stopped waiting")
        return reading.result()
    finally:
        reading.cancel()
        leaving.cancel()


async def _chunks(
    request: Request, body: ChatRequest, exchange: ChatExchange, head: dict[str, Any]
) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: object) -> str:
        return json.dumps(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]} | more)

    yield chunk({"role": "assistant", "content": ""})
    try:
        async with contextlib.aclosing(exchange.reply()) as pieces:
            async for piece in pieces:
                yield chunk({"content": piece})
    except (Refusal, JazzError) as error:
        refusal = as_refusal(request, error)
        yield json.dumps(openai_error(refusal.code, str(refusal)))
    else:
        yield chunk({}, "stop", **_own_fields(exchange))
        if body.stream_options and body.stream_options.include_usage:
            yield json.dumps(head | {"choices": [], "usage": _usage(exchange)})
    yield "[DONE]"


async def _offered(access: Access, model: str) -> str:
    if (name := model.strip().lower()) not in (await access.choices()).agents:
        raise Refusal(404, "model_not_found", f"there is no agent {excerpt(model, 80)!r} here; /v1/models lists them")
    return name


def _as_model(agent: str) -> dict[str, Any]:
    return {"id": agent, "object": "model", "created": 0, "owned_by": "jazz-workers"}


def _usage(exchange: ChatExchange) -> dict[str, int]:
    """A run counts whole, in the reply that tells of its end."""
    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    return {name: sum(getattr(run.token_usage, name) for run in exchange.ended) for name in names}


def _own_fields(exchange: ChatExchange) -> dict[str, Any]:
    """A program learns from these what a person learns from the text."""
    is_finished = any(run.run_id == exchange.run_id for run in exchange.ended)
    approvals = [approval.as_json() for approval in exchange.approvals]
    return {"jazz": {"runId": exchange.run_id, "finished": is_finished, "approvals": approvals}}
