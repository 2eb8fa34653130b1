"""The dependencies by which a route names the right that it needs, and gets its `Access`.

OpenAPI lists that right as the route's scope. No caller of a tenant has the right `operator`.
"""

from pathlib import Path
from typing import Annotated

from fastapi import Header, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.errors import NotPermitted
from jazz_workers.web.access import Access
from jazz_workers.web.allowed_choices import Allowed
from jazz_workers.web.auth import Identity, unauthorized
from jazz_workers.web.guard import IDENTITY
from jazz_workers.web.tenant_access import TenantAccess

_TENANT_HEADER = Header(max_length=64, description="With the operator's token: act within this tenant.")


class AccessFactory:
    """Makes each request's `Access`. An app keeps one in its state."""

    def __init__(self, fleet: AsyncClient) -> None:
        self._fleet = fleet
        self._for_operator = Allowed(settings_of(fleet), Path.cwd())
        self._for_tenants = Allowed(settings_of(fleet), Path.cwd(), for_tenants=True)

    def admit(self, identity: Identity, rights: list[str], tenant: str | None) -> Access:
        caller = identity.caller
        if caller is None:
            return Access(self._fleet, self._for_operator, tenant)
        if "operator" in rights:
            raise NotPermitted("this is for the operator, and not for a tenant's caller")
        if lacking := [right for right in rights if right not in caller.can]:
            raise NotPermitted(f"this needs the right to {lacking[0]}, and the caller can only {', '.join(caller.can)}")
        if tenant not in (None, caller.tenant):
            raise NotPermitted("only the operator's token can name a tenant; leave it out")
        return TenantAccess(self._fleet, self._for_tenants, caller)


async def _access(
    needed: SecurityScopes,
    request: Request,
    _: Annotated[object, Security(HTTPBearer(auto_error=False))],  # The guard reads it. This tells OpenAPI of it.
    jazz_tenant: Annotated[str | None, _TENANT_HEADER] = None,
) -> Access:
    if IDENTITY not in request.scope:
        raise unauthorized()
    # People guess at `?tenant=`, and to pass over it would show them every tenant's rows.
    tenant = request.query_params.get("tenant", jazz_tenant)
    doorkeeper: AccessFactory = request.app.state.doorkeeper
    return doorkeeper.admit(request.scope[IDENTITY], needed.scopes, tenant)


MayRead = Annotated[Access, Security(_access, scopes=["read"])]
MayRun = Annotated[Access, Security(_access, scopes=["run"])]
MayRunAndRead = Annotated[Access, Security(_access, scopes=["run", "read"])]
MayApprove = Annotated[Access, Security(_access, scopes=["approve"])]
Operator = Annotated[Access, Security(_access, scopes=["operator"])]
