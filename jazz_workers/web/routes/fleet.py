"""What the fleet is and offers: `/v1/fleet`, `/v1/usage`, `/v1/schedules` and `/v1/choices`."""

from typing import Annotated

from fastapi import APIRouter, Query

from jazz_workers.client.admin.agents import published_agents
from jazz_workers.client.admin.schedules import ScheduleInfo, list_schedules
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.api_models import FleetInfo, UsageRow
from jazz_workers.web.allowed_choices import Allowed, Choices


def routes(client: AsyncClient, allowed: Allowed) -> APIRouter:
    router = APIRouter(tags=["fleet"])

    @router.get("/fleet")
    async def fleet() -> FleetInfo:
        return await client.fleet()

    @router.get("/usage")
    async def usage(days: Annotated[int, Query(ge=1, le=400)] = 30) -> list[UsageRow]:
        return await client.usage(days)

    @router.get("/schedules")
    async def schedules() -> list[ScheduleInfo]:
        return await list_schedules(client)

    @router.get("/choices")
    async def choices() -> Choices:
        """What a new run may name."""
        return allowed.choices(await published_agents(client, detach=True))

    return router
