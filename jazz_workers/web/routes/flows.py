"""`/v1/flows`, and signals."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from jazz_workers import trace_context
from jazz_workers.client.admin.flows import FlowInfo
from jazz_workers.core.api_models import RunInfo, RunSummary
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayRun, MayRunAndRead
from jazz_workers.web.routes.keywords import OptionalHeader, with_key

Payload = Annotated[Any, Body(description="Any JSON.")]


router = APIRouter(tags=["flows"])


@router.get("/flows")
async def list_flows(access: MayRun) -> list[FlowInfo]:
    return await access.flows()


@router.post("/flows/{name}", status_code=201)
async def start(
    access: MayRun,
    name: str,
    body: request_bodies.NewFlow | None = None,
    idempotency_key: OptionalHeader = None,
    traceparent: OptionalHeader = None,
) -> RunInfo:
    """Store a run of a flow and return at once. The same `Idempotency-Key` gives the same run."""
    body = body or request_bodies.NewFlow()
    with trace_context.within(None if trace_context.current() else traceparent):
        run = await access.start(name, body.input, with_key(body.options("input"), idempotency_key))
    return await run.info()


@router.post("/runs/{run_id}/signals/{name}")
async def signal(
    access: MayRunAndRead, run_id: str, name: str, payload: Payload = None, idempotency_key: OptionalHeader = None
) -> RunSummary:
    """The body is the payload. Signals with the same name and `Idempotency-Key` count as one."""
    run = await access.client.get(run_id)
    await access.signal(run, name, payload, idempotency_key)
    return await run.summary()


@router.post("/signals/{name}")
async def signal_by_key(
    access: MayRunAndRead,
    name: str,
    run_key: Annotated[str, Query(alias="runKey", min_length=1, description="The run's idempotency key.")],
    principal: Annotated[request_bodies.Principal | None, Query(description="Whose key that is.")] = None,
    payload: Payload = None,
    idempotency_key: OptionalHeader = None,
) -> RunSummary:
    """Send a signal to the run that was started with this idempotency key."""
    run = await access.client.get(key=run_key, **access.acting_as(principal))
    await access.signal(run, name, payload, idempotency_key)
    return await run.summary()
