"""`/v1/tokens`, and a tenant's budget."""

from fastapi import APIRouter

from jazz_workers.core.api_models import Budget, Token
from jazz_workers.web import request_bodies
from jazz_workers.web.rights import MayRead, Operator

router = APIRouter(tags=["tenants"])


@router.post("/tokens", status_code=201)
async def create_token(access: Operator, body: request_bodies.NewToken) -> Token:
    """Only this reply has the token's `secret`."""
    return await access.client.tenant(body.tenant).create_token(**body.options("tenant"))


@router.get("/tokens")
async def list_tokens(access: Operator) -> list[Token]:
    return await access.client.tokens()


@router.delete("/tokens/{token_id}")
async def revoke_token(access: Operator, token_id: str) -> Token:
    return await access.client.revoke_token(token_id)


@router.get("/tenants/{tenant}/budget")
async def show_budget(access: MayRead, tenant: str) -> Budget:
    return await access.client.tenant(tenant).budget()


@router.patch("/tenants/{tenant}/budget")
async def set_budget(access: Operator, tenant: str, body: request_bodies.BudgetChange) -> Budget:
    return await access.client.tenant(tenant).set_budget(**body.model_dump(exclude_unset=True))
