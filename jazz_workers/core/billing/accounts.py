"""Whose budget is meant: a run's, the fleet's, an agent's, a principal's or a tenant's."""

from typing import Literal, NamedTuple

#: `fleet`, `agent`, `user` and `tenant` have daily budgets, and `month` is a tenant's monthly one.
#: An `allowance` is one budget for all the runs of a principal.
AccountKind = Literal["run", "fleet", "agent", "user", "tenant", "month", "allowance"]


class Account(NamedTuple):
    kind: AccountKind
    name: str = ""

    @property
    def key(self) -> str:
        """The account as Redis and the journal name it."""
        return self.kind if self.kind == "fleet" else f"{self.kind}:{self.name}"
