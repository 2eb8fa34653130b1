"""`/v1/approvals` and `/v1/grants`"""

from fastapi import APIRouter, Request, Response

from jazz_workers.client.admin import approvals
from jazz_workers.client.names import check_path
from jazz_workers.core.api_models import Approval, Grant
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayApprove, MayRead, MayRun
from jazz_workers.web.routes.keywords import keywords_of
from jazz_workers.web.routes.paging import Limit, ShortText, link_to_next

router = APIRouter(tags=["approvals"])


class PendingApproval(Approval):
    """An approval with what its reader needs in order to decide it. The three `root` fields are of the root run."""

    root_agent: str
    root_title: str
    root_principal: str
    may_decide: bool


@router.get("/approvals")
async def list_approvals(
    access: MayRead,
    request: Request,
    response: Response,
    run: ShortText = None,
    limit: Limit = 200,
    after: ShortText = None,
) -> list[PendingApproval]:
    """The pending ones, those that expire first coming first. With `run`, its own and its descendants'."""
    found = await approvals.page(access.client, run=run, after=after, limit=limit)
    if len(found) == limit:
        link_to_next(request, response, after=found[-1].id)
    roots = await approvals.roots_of(access.client, found)
    return [
        PendingApproval(
            **dict(approval),
            root_agent=root.agent,
            root_title=root.title,
            root_principal=root.principal,
            may_decide=access.may_decide(approval),
        )
        for approval in found
        if (root := roots.get(approval.root_id))  # Otherwise it has just been deleted.
    ]


@router.get("/approvals/{approval_id}")
async def show_approval(access: MayRead, approval_id: str) -> Approval:
    return await access.client.approval(approval_id)


@router.post("/approvals/{approval_id}/approve")
async def approve(access: MayApprove, approval_id: str, body: request_bodies.Approving | None = None) -> Approval:
    return await access.client.approve(approval_id, **keywords_of(access, body))


@router.post("/approvals/{approval_id}/deny")
async def deny(access: MayApprove, approval_id: str, body: request_bodies.Denying | None = None) -> Approval:
    return await access.client.deny(approval_id, **keywords_of(access, body))


@router.post("/approvals/{approval_id}/answer")
async def answer_question(access: MayRun, approval_id: str, body: request_bodies.Saying) -> Approval:
    return await access.answer(await access.client.approval(approval_id), body.text, body.principal)


@router.get("/grants")
async def grants(access: MayRead, scope: ShortText = None) -> list[Grant]:
    return await access.client.grants(scope and _checked(scope))


@router.delete("/grants")
async def revoke(access: MayApprove, scope: str, key: str | None = None) -> list[Grant]:
    """Returns what was taken back."""
    return await access.client.revoke(_checked(scope), key)


def _checked(scope: str) -> str:
    return check_path("scope", scope, max_owners=2)
