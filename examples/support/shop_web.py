"""The web application. The header X-User stands in for your own sign-in."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from shop_agents import Resolution, Ticket, support

from jazz_workers import AsyncClient, JazzError, NotPermitted, RunInfo, WaitTimeout

MANAGERS = ["manager"]
PATIENCE_S = 1


class NewTicket(BaseModel):
    message: str


class TicketState(BaseModel):
    id: str
    status: str
    resolution: Resolution | None


class Decision(BaseModel):
    cents: int | None = None  # in place of the amount that the model asked for


@contextlib.asynccontextmanager
async def connect(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncClient() as app.state.jazz:
        yield


def client_of(request: Request) -> AsyncClient:
    client: AsyncClient = request.app.state.jazz
    return client


app = FastAPI(lifespan=connect)
Jazz = Annotated[AsyncClient, Depends(client_of)]
User = Annotated[str, Header(alias="X-User")]


@app.exception_handler(JazzError)
def refuse(_: Request, error: JazzError) -> JSONResponse:
    status = 403 if isinstance(error, NotPermitted) else 404 if isinstance(error, LookupError) else 400
    return JSONResponse({"error": str(error), "code": error.code}, status)


@app.post("/tickets")
async def open_ticket(
    ticket: NewTicket, jazz: Jazz, user: User, idempotency_key: Annotated[str | None, Header()] = None
) -> TicketState:
    """Answer at once if the agent is quick. Otherwise the caller asks again later."""
    run = await jazz.submit(
        ticket.message,
        agent=support,
        context=Ticket(customer=user),
        principal=user,
        approvers=MANAGERS,
        key=idempotency_key,
    )
    with contextlib.suppress(WaitTimeout):
        await run.result(PATIENCE_S)
    return _state(await run.info())


@app.get("/tickets/{run_id}")
async def show_ticket(run_id: str, jazz: Jazz, user: User) -> TicketState:
    info = await (await jazz.get(run_id)).info()
    if info.principal != user:
        raise HTTPException(404)
    return _state(info)


@app.get("/approvals")
async def list_approvals(jazz: Jazz, user: User) -> dict[str, str]:
    if user not in MANAGERS:
        raise HTTPException(403)
    return {approval.id: approval.preview for approval in await jazz.approvals()}


@app.post("/approvals/{approval_id}")
async def approve(approval_id: str, decision: Decision, jazz: Jazz, user: User) -> None:
    asked = await jazz.approval(approval_id)
    arguments = None if decision.cents is None else asked.arguments | {"cents": decision.cents}
    await jazz.approve(approval_id, arguments=arguments, principal=user)


def _state(info: RunInfo[Any]) -> TicketState:
    return TicketState(id=info.run_id, status=info.waiting_for or info.status, resolution=info.output)
