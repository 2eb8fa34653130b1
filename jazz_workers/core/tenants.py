"""How a tenant's names are stored.

A principal or a conversation of a tenant is stored with that tenant before it, as in `acme~alice`. No caller's name has
a `~`. So whatever is kept by such a name (keys, grants, memory, timers, zones, daily spend) is kept apart by tenant,
and code that knows nothing of tenants cannot mix two of them up. `runs/_tenants.lua` reads the same names.
"""

from dataclasses import dataclass

SEPARATOR = "~"
TENANT_NAME = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}"


def qualified(owner: str | None, name: str) -> str:
    return f"{owner}{SEPARATOR}{name}" if owner else name


def tenant_of(stored: str) -> str | None:
    tenant, separator, _ = stored.partition(SEPARATOR)
    return tenant if separator else None


def unqualified(stored: str) -> str:
    return stored.rpartition(SEPARATOR)[2]


@dataclass(frozen=True)
class Owner:
    """Whose things are meant: everyone's, one tenant's, or those of one principal of a tenant."""

    tenant: str | None = None
    principal: str | None = None

    @property
    def name(self) -> str | None:
        """What stands before the names of its conversations."""
        return qualified(self.tenant, self.principal) if self.principal else self.tenant

    def owns(self, stored_principal: str) -> bool:
        """Return whether the runs and grants of this principal are among its things."""
        if self.principal:
            return stored_principal == self.name
        return self.tenant in (None, tenant_of(stored_principal))


EVERYONE = Owner()
