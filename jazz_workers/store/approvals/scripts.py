"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping, Sequence
from typing import Literal

from jazz_workers.core.journal.entries import Decision
from jazz_workers.store.redis.script import Ok, Reply, Script


class DecideReply(Reply[Literal["decided", "closed", "other_kind", "forbidden", "missing"]]):
    """An approval that is missing or forbidden gets only the status."""

    approval: Mapping[str, str]


class Decide(Script[DecideReply], file="approvals/decide.lua"):
    approval: str
    #: Names this decision, so that a resend is recognised.
    id: str
    decision: Decision
    principal: str
    #: The groups that the principal is in, any of which may be among the approvers.
    groups: Sequence[str]
    text: str | None
    always: bool
    wider: bool
    #: The approver's own arguments for the call, as JSON.
    correction: str | None


class GiveWayReply(Ok):
    remaining: Sequence[str]


class GiveWay(Script[GiveWayReply], file="approvals/give_way.lua"):
    run: str
    principal: str
    groups: Sequence[str]
    may_approve: bool
    #: What the model is told if the message is for the run that asked, and if it waits behind that run.
    text: str
    text_for_another_run: str
