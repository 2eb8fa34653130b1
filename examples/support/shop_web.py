"""The web application of two shops, each of which is a tenant.

The header X-User stands in for your own sign-in: it is a name and a shop, as in c7@kitchen.
"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel
from shop_agents import Resolution, support

from jazz_workers import AsyncClient, Caller, JazzError, NotPermitted, RunInfo, WaitTimeout, create_app

SHOPS = ("kitchen", "garden")
MANAGER = "manager"
PATIENCE_S = 1


class NewTicket(BaseModel):
    message: str


class TicketState(BaseModel):
    id: str
    status: str
    resolution: Resolution | None


class Decision(BaseModel):
    cents: int | None = None  # in place of the amount that the model asked for


def authenticate(request: Request) -> Caller | None:
    """Say who has signed in, and what they may do."""
    name, _, shop = request.headers.get("X-User", "").partition("@")
    if shop not in SHOPS or not name.isalnum():
        return None
    if name == MANAGER:
        return Caller(shop, name, can=["read", "approve"])
    return Caller(shop, name, context={"customer": name}, approvers=[MANAGER])


def signed_in(request: Request) -> Caller:
    if not (caller := authenticate(request)):
        raise HTTPException(401)
    return caller


User = Annotated[Caller, Depends(signed_in)]


def client_of(user: User) -> AsyncClient:
    """This client finds only the user's own runs, and the approvals that name the user."""
    return fleet.tenant(user.tenant, principal=user.principal)


@contextlib.asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with fleet:
        yield


Jazz = Annotated[AsyncClient, Depends(client_of)]
fleet = AsyncClient()
app = FastAPI(lifespan=lifespan)
app.mount("/jazz", create_app(authenticate=authenticate, client=fleet))


@app.exception_handler(JazzError)
def refuse(_: Request, error: JazzError) -> JSONResponse:
    status = 403 if isinstance(error, NotPermitted) else 404 if isinstance(error, LookupError) else 400
    return JSONResponse({"error": str(error), "code": error.code}, status)


@app.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("page.html"))


@app.post("/tickets")
async def open_ticket(
    ticket: NewTicket, jazz: Jazz, user: User, idempotency_key: Annotated[str | None, Header()] = None
) -> TicketState:
    """Answer at once if the agent is quick. Otherwise the caller asks again later."""
    run = await jazz.submit(
        ticket.message, agent=support, context=user.context, approvers=user.approvers, key=idempotency_key
    )
    with contextlib.suppress(WaitTimeout):
        await run.result(PATIENCE_S)
    return _state(await run.info())


@app.get("/tickets/{run_id}")
async def show_ticket(run_id: str, jazz: Jazz) -> TicketState:
    return _state(await (await jazz.get(run_id)).info())


@app.get("/approvals")
async def list_approvals(jazz: Jazz) -> dict[str, str]:
    return {approval.id: approval.preview for approval in await jazz.approvals()}


@app.post("/approvals/{approval_id}")
async def approve(approval_id: str, decision: Decision, jazz: Jazz) -> None:
    asked = await jazz.approval(approval_id)
    arguments = None if decision.cents is None else asked.arguments | {"cents": decision.cents}
    await jazz.approve(approval_id, arguments=arguments)


def _state(info: RunInfo[Any]) -> TicketState:
    return TicketState(id=info.run_id, status=info.waiting_for or info.status, resolution=info.output)
