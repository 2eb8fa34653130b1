"""`/v1/agui/{agent}`"""

import contextlib
from collections.abc import AsyncIterator

from ag_ui.core import RunAgentInput, RunErrorEvent
from fastapi import APIRouter, Request, Response
from sse_starlette import EventSourceResponse

from jazz_workers.core.text import excerpt
from jazz_workers.errors import JazzError
from jazz_workers.web.body_limits import give_up_turn
from jazz_workers.web.failures import Refusal, as_refusal
from jazz_workers.web.front_ends.agui_thread import AguiThread
from jazz_workers.web.rights import MayRunAndRead
from jazz_workers.web.routes.runs import SEND_TIMEOUT_S

router = APIRouter(tags=["front ends"])


@router.post("/agui/{agent}", response_class=EventSourceResponse, status_code=200)
async def run_agent(access: MayRunAndRead, request: Request, agent: str, body: RunAgentInput) -> Response:
    """Take the thread's new messages and its answers to interrupts, and stream its events until the agent waits."""
    if agent.lower() not in (await access.choices()).agents:
        raise Refusal(404, "not_found", f"there is no agent {excerpt(agent, 80)!r} here; /v1/choices lists them")
    thread = AguiThread(access, agent, body)
    await thread.begin()
    await give_up_turn(request)

    async def stream() -> AsyncIterator[str]:
        try:
            async with contextlib.aclosing(thread.events()) as events:
                async for event in events:
                    yield event.model_dump_json(by_alias=True)
        except JazzError as error:
            refusal = as_refusal(request, error)
            yield RunErrorEvent(message=str(refusal), code=refusal.code).model_dump_json(by_alias=True)

    return EventSourceResponse(stream(), sep="\n", send_timeout=SEND_TIMEOUT_S)
