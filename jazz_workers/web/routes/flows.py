"""`/v1/flows`, and signals."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query

from jazz_workers import trace_context
from jazz_workers.client.admin.flows import FlowInfo, describe_flows
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.api_models import RunInfo, RunSummary
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.web import request_bodies
from jazz_workers.web.allowed_choices import Allowed
from jazz_workers.web.routes.runs import starting_options

OptionalHeader = Annotated[str | None, Header()]
Payload = Annotated[Any, Body(description="Any JSON.")]


def routes(client: AsyncClient, allowed: Allowed) -> APIRouter:
    router = APIRouter(tags=["flows"])

    @router.get("/flows")
    async def list_flows() -> list[FlowInfo]:
        return [flow for flow in await describe_flows(client, detach=True) if allowed.has_flow(flow.name)]

    @router.post("/flows/{name}", status_code=201)
    async def start(
        name: str,
        body: request_bodies.NewFlow | None = None,
        idempotency_key: OptionalHeader = None,
        traceparent: OptionalHeader = None,
    ) -> RunInfo:
        """Store a run of a flow and return at once. The same `Idempotency-Key` gives the same run."""
        body = body or request_bodies.NewFlow()
        flow = allowed.flow(name, [flow.name for flow in await describe_flows(client, detach=True)])
        options = starting_options(body.options("input"), idempotency_key, allowed)
        with trace_context.within(None if trace_context.current() else traceparent):
            run = await client.start(flow, body.input, **options)
        return await run.info()

    @router.post("/runs/{run_id}/signals/{name}")
    async def signal(
        run_id: str, name: str, payload: Payload = None, idempotency_key: OptionalHeader = None
    ) -> RunSummary:
        """The body is the payload. Signals with the same name and `Idempotency-Key` count as one."""
        run = await client.get(run_id)
        await run.signal(name, payload, key=idempotency_key)
        return await run.summary()

    @router.post("/signals/{name}")
    async def signal_by_key(
        name: str,
        run_key: Annotated[str, Query(alias="runKey", min_length=1, description="The run's idempotency key.")],
        principal: Annotated[request_bodies.Principal, Query(description="Whose key that is.")] = OPERATOR,
        payload: Payload = None,
        idempotency_key: OptionalHeader = None,
    ) -> RunSummary:
        """The same, for a sender that knows only the key with which the run was started."""
        run = await client.get(key=run_key, principal=principal)
        await run.signal(name, payload, key=idempotency_key)
        return await run.summary()

    return router
