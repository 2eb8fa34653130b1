"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping
from typing import Literal

from jazz_workers.core.journal.entries import Decision
from jazz_workers.store.redis.script import Reply, Script


class DecideReply(Reply[Literal["decided", "closed", "other_kind", "forbidden", "missing"]]):
    """An approval that is missing or forbidden gets only the status."""

    approval: Mapping[str, str]


class Decide(Script[DecideReply], file="approvals/decide.lua"):
    approval: str
    #: Names this decision, so that a resend is recognised.
    id: str
    decision: Decision
    principal: str
    text: str | None
    always: bool
    wider: bool
    #: The approver's own arguments for the call, as JSON.
    correction: str | None
