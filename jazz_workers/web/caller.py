"""`Caller`: who has sent a request to the HTTP API, if that is not the operator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jazz_workers.client.names import Id
from jazz_workers.client.scope import TENANT_ITSELF, WHOLE_FLEET
from jazz_workers.client.tenant_options import check_rights


@dataclass(frozen=True)
class Caller:
    """What the `authenticate` of `create_app` returns for someone who is signed in. A token stands for one too."""

    #: A number or a UUID becomes text, here and among the principals.
    tenant: Id
    #: With a principal, the caller sees only that principal's things. Without one, it sees the whole tenant's.
    principal: Id | None = None
    #: Any of `run`, `read` and `approve`.
    can: Sequence[str] = field(default=("run", "read"), kw_only=True)
    #: The `context` of the runs that it starts.
    context: Any = field(default=None, kw_only=True, repr=False)
    #: The principals who may decide those runs' approvals. With None, whoever sees one and can `approve` may.
    approvers: Sequence[Id] | None = field(default=None, kw_only=True)
    #: With None, it has the rate of `[serve]`.
    requests_per_minute: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        scope = WHOLE_FLEET.narrowed(self.tenant, self.principal)
        object.__setattr__(self, "tenant", scope.tenant)
        object.__setattr__(self, "principal", scope.principal)
        if self.approvers is not None and not self.approvers:  # Someone who has no manager must not approve alone.
            object.__setattr__(self, "approvers", [f"{TENANT_ITSELF}{scope.tenant}"])
        object.__setattr__(self, "can", check_rights(self.can.split(",") if isinstance(self.can, str) else self.can))
