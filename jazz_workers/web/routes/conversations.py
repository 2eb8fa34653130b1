"""`/v1/conversations`, and `/v1/erase`."""

from fastapi import APIRouter, Request, Response

from jazz_workers.core.api_models import Conversation, Deleted, Message
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayRead, MayRun, Operator
from jazz_workers.web.routes.paging import Limit, When, link_to_next

router = APIRouter(tags=["conversations"])


@router.get("/conversations")
async def list_conversations(
    access: MayRead, request: Request, response: Response, limit: Limit = 50, until: When = None
) -> list[Conversation]:
    """The most recently used first. A page runs over its limit rather than end within a millisecond."""
    found = await access.client.conversations(limit=limit, until=until)
    if len(found) >= limit:
        link_to_next(request, response, until=found[-1].updated_at.isoformat())
    return found


@router.get("/conversations/{conversation:path}")
async def read_conversation(access: MayRead, conversation: str) -> list[Message]:
    """All that was written and answered in it, oldest first."""
    return await access.client.messages(conversation)


@router.delete("/conversations/{conversation:path}")
async def delete_conversation(access: MayRun, conversation: str) -> Deleted:
    """Delete it for good, with its runs and grants."""
    return await access.client.delete_conversation(conversation)


@router.post("/erase")
async def erase(access: Operator, body: request_bodies.Erasing) -> Deleted:
    """Delete everything of a principal or a tenant for good."""
    return await access.client.erase(**body.options())
