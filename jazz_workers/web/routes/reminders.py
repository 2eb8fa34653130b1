"""`/v1/reminders`, and `/v1/timezone`, in which their times are read."""

from typing import Annotated

from fastapi import APIRouter, Header

from jazz_workers.core.api_models import Reminder
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayRead, MayRun, Operator

router = APIRouter(tags=["fleet"])


@router.get("/reminders")
async def reminders(access: MayRead, deliver: str, principal: str | None = None) -> list[Reminder]:
    return await access.client.reminders(deliver, **access.acting_as(principal))


@router.post("/reminders", status_code=201)
async def remind(
    access: Operator, body: request_bodies.NewReminder, idempotency_key: Annotated[str | None, Header()] = None
) -> Reminder:
    return await access.client.remind(
        body.request, deliver=body.deliver, key=idempotency_key, **access.acting_as(body.principal)
    )


@router.get("/timezone")
async def timezone(access: MayRead, principal: str | None = None) -> request_bodies.Zone:
    return request_bodies.Zone(timezone=await access.client.timezone(**access.acting_as(principal)))


@router.put("/timezone")
async def set_timezone(access: MayRun, body: request_bodies.Zone, principal: str | None = None) -> request_bodies.Zone:
    return request_bodies.Zone(timezone=await access.client.timezone(body.timezone, **access.acting_as(principal)))
