"""What the fleet is and offers: `/v1/fleet`, `/v1/usage`, `/v1/schedules`, `/v1/choices` and `/v1/me`."""

from typing import Annotated

from fastapi import APIRouter, Query

from jazz_workers.client.admin.schedules import ScheduleInfo, list_schedules
from jazz_workers.core.api_models import FleetInfo, UsageRow
from jazz_workers.web.access import Me
from jazz_workers.web.allowed_choices import Choices
from jazz_workers.web.rights import MayRead, MayRun, Operator

router = APIRouter(tags=["fleet"])


@router.get("/fleet")
async def fleet(access: Operator) -> FleetInfo:
    return await access.client.fleet()


@router.get("/usage")
async def usage(access: MayRead, days: Annotated[int, Query(ge=1, le=400)] = 30) -> list[UsageRow]:
    return await access.client.usage(days)


@router.get("/schedules")
async def schedules(access: Operator) -> list[ScheduleInfo]:
    return await list_schedules(access.client)


@router.get("/choices")
async def choices(access: MayRun) -> Choices:
    """What a new run may name."""
    return await access.choices()


@router.get("/me")
async def me(access: MayRead) -> Me:
    """Who the caller is, and what it can do."""
    return access.me()
