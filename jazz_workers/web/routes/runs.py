"""`/v1/runs`"""

import contextlib
import json
import logging
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sse_starlette import EventSourceResponse

from jazz_workers import trace_context
from jazz_workers.client.run_control import oldest_question
from jazz_workers.config.option_kinds import parse_labels
from jazz_workers.core.api_models import Approval, Deleted, RunInfo, RunSummary, SentRequest
from jazz_workers.core.journal.events import Event
from jazz_workers.core.text import excerpt
from jazz_workers.errors import JazzError, WaitTimeout
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayRead, MayRun, MayRunAndRead, Operator
from jazz_workers.web.routes.keywords import OptionalHeader, keywords_of, with_key
from jazz_workers.web.routes.paging import Limit, ShortText, When, link_to_next

log = logging.getLogger(__name__)

#: A follower that takes no event for this long is dropped.
SEND_TIMEOUT_S = 60


router = APIRouter(prefix="/runs", tags=["runs"])


@router.post("", status_code=201)
async def submit(
    access: MayRun,
    body: request_bodies.NewRun,
    idempotency_key: OptionalHeader = None,
    traceparent: OptionalHeader = None,
) -> RunInfo:
    """Store a run and return at once. The same `Idempotency-Key` gives the same run."""
    with trace_context.within(None if trace_context.current() else traceparent):
        run = await access.submit(body.prompt, with_key(body.options("prompt"), idempotency_key))
    return await run.info()


@router.get("")
async def list_runs(
    access: MayRead,
    request: Request,
    response: Response,
    status: Annotated[str, Query(max_length=200, description="Such as running,waiting.")] = "",
    agent: Annotated[str, Query(max_length=200)] = "",
    principal: Annotated[str, Query(max_length=200)] = "",
    search: Annotated[str, Query(max_length=200, description="In the prompt, the answer or the id.")] = "",
    conversation: ShortText = None,
    since: When = None,
    until: When = None,
    metadata: Annotated[list[str] | None, Query(max_length=50, description="Each as NAME=VALUE.")] = None,
    unattended: Annotated[bool, Query(description="Only those on queues that no worker serves.")] = False,
    limit: Limit = 50,
    before: ShortText = None,
) -> list[RunSummary]:
    """Root runs, newest first. If runs that match may be missing from the page, `Jazz-Partial` says why."""
    runs = await access.client.runs(
        status.split(",") if status else (),
        limit=limit,
        before=before or None,
        agent=agent,
        principal=principal,
        search=search,
        conversation=conversation,
        since=since,
        until=until,
        metadata=parse_labels(metadata or ()),
        unattended=unattended,
    )
    if runs.next_before:
        link_to_next(request, response, before=runs.next_before)
    if runs.partial:
        response.headers["Jazz-Partial"] = excerpt(runs.partial, 500).encode("ascii", "backslashreplace").decode()
    return runs


@router.get("/{run_id}")
async def show(access: MayRead, run_id: str, wait: Annotated[float, Query(ge=0, le=60)] = 0) -> RunInfo:
    """With `wait`, it is returned once it has finished, or after that many seconds."""
    run = await access.client.get(run_id)
    with contextlib.suppress(WaitTimeout):
        return await (run.result(wait) if wait else run.info())
    return await run.info()


@router.delete("/{run_id}")
async def delete(access: MayRun, run_id: str) -> Deleted:
    """Delete a run and its sub-agents for good, having cancelled them if they have not finished."""
    return await (await access.client.get(run_id)).delete()


@router.get(
    "/{run_id}/events",
    response_class=EventSourceResponse,
    status_code=200,
    responses={204: {"description": "The run has finished, and no event follows."}},
)
async def events(
    access: MayRead,
    run_id: str,
    after: ShortText = None,
    follow: bool = True,
    deltas: bool = False,
    last_event_id: OptionalHeader = None,
) -> Response:
    """Server-sent events until the run has finished. Each has its cursor as its id, and its type in its data."""
    run = await access.client.get(run_id)
    cursor = last_event_id or after
    had_finished = (await run.summary()).finished
    async with contextlib.aclosing(run.events(cursor, follow=False)) as stored:
        has_events = await anext(stored, None) is not None  # A bad cursor is an error now.
    if had_finished and not has_events:
        return Response(status_code=204)  # This tells a browser not to reconnect.

    async def stream() -> AsyncIterator[dict[str, str]]:
        try:
            async with contextlib.aclosing(run.events(cursor, follow=follow, deltas=deltas)) as later:
                async for event in later:
                    yield _as_sse(event)
        except JazzError as error:  # The follower's next request tells it why.
            log.warning("a stream of events was cut short: run=%s %s", run.id, error)

    return EventSourceResponse(stream(), send_timeout=SEND_TIMEOUT_S)


@router.get("/{run_id}/descendants")
async def descendants(access: MayRead, run_id: str) -> list[RunSummary]:
    return await (await access.client.get(run_id)).descendants()


@router.get("/{run_id}/requests/{iteration}")
async def sent_request(access: Operator, run_id: str, iteration: int) -> SentRequest:
    """What the model was sent at one iteration, counted from 1."""
    return await (await access.client.get(run_id)).request(iteration)


@router.get("/{run_id}/tool-result")
async def tool_result(access: MayRead, run_id: str, call: Annotated[str, Query(max_length=1000)]) -> str:
    """The whole result of the call that has this id."""
    return await (await access.client.get(run_id)).tool_result(call)


@router.post("/{run_id}/cancel")
async def cancel(access: MayRunAndRead, run_id: str, body: request_bodies.Cancelling | None = None) -> RunInfo:
    run = await access.client.get(run_id)
    await run.cancel(**keywords_of(access, body))
    return await run.info()


@router.post("/{run_id}/resume")
async def resume(access: MayRunAndRead, run_id: str, body: request_bodies.Limits | None = None) -> RunInfo:
    run = await access.client.get(run_id)
    await access.resume(run, body.options() if body else {})
    return await run.info()


@router.post("/{run_id}/steer")
async def steer(
    access: MayRunAndRead, run_id: str, body: request_bodies.Saying, idempotency_key: OptionalHeader = None
) -> RunInfo:
    """Messages with the same `Idempotency-Key` count as one."""
    run = await access.client.get(run_id)
    await access.steer(run, body.text, body.principal, idempotency_key)
    return await run.info()


@router.post("/{run_id}/answer")
async def answer(access: MayRun, run_id: str, body: request_bodies.Saying) -> Approval:
    """Answer the oldest open question of the run or its descendants."""
    run = await access.client.get(run_id)
    return await access.answer(oldest_question(run.id, await run.approvals()), body.text, body.principal)


@router.post("/{run_id}/fork", status_code=201)
async def fork(
    access: MayRunAndRead, run_id: str, body: request_bodies.Forking, idempotency_key: OptionalHeader = None
) -> RunInfo:
    """The same `Idempotency-Key` gives the same fork."""
    run = await access.fork(await access.client.get(run_id), body.at, body.options("at"), idempotency_key)
    return await run.info()


def _as_sse(event: Event) -> dict[str, str]:
    return {"id": event.cursor, "data": json.dumps(event.as_json())}
