"""Who may talk to the bot, approve a call or stop a run, according to the bridge's settings.

The settings are checked at every message and press. The engine then also checks the run's own list of approvers.
"""

from dataclasses import dataclass
from typing import Self

from jazz_bridges.context import BridgeContext
from jazz_bridges.options import Options
from jazz_workers import RunSummary


@dataclass(frozen=True)
class Permissions:
    """What one user of a chat service may do."""

    service: str
    options: Options
    user: str
    listed_as: tuple[str, ...]  # the entries of `approvers` that stand for them: their own id, or their user groups
    is_in_doubt: bool  # whether they may be in a group whose members the service will not list

    @classmethod
    async def of(cls, bridge: BridgeContext, user: str) -> Self:
        approvers = bridge.options.approvers or ()
        members = {entry: await bridge.adapter.members_of(entry) for entry in approvers}
        listed_as = tuple(entry for entry, users in members.items() if user in (users or ()))
        return cls(bridge.box.service, bridge.options, user, listed_as, None in members.values() and not listed_as)

    @property
    def principal(self) -> str:
        return f"{self.service}:{self.user}"

    @property
    def groups(self) -> list[str]:
        return [f"{self.service}:{entry}" for entry in self.listed_as]

    @property
    def may_talk(self) -> bool:
        return self.user in self.options.allow

    @property
    def may_approve(self) -> bool:
        return bool(self.listed_as) if self.options.approvers else self.may_talk

    @property
    def approvers_of_their_runs(self) -> list[str]:
        return ["operator", *(f"{self.service}:{user}" for user in self.options.approvers or [self.user])]

    def may_stop(self, run: RunSummary) -> bool:
        is_their_own = self.may_talk and run.principal == self.principal and not run.tenant
        return is_their_own or bool(self.listed_as)
