"""What a bridge needs of the engine beyond the names that `jazz_workers` exports. It gets this with its options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from jazz_workers import Approval


class Decision(NamedTuple):
    status: Literal["approved", "denied", "answered"]
    text: str = ""  # a denial's reason, or a question's answer
    always: bool = False
    wider: bool = False


class Scheduled(NamedTuple):
    """Something that is to happen in a chat later."""

    id: str  # a routine's if it recurs, and otherwise that of a run
    principal: str
    kind: Literal["reminder", "routine", "wake trigger"]
    text: str
    next: str
    recurs: str | None = None  # its rule, in words
    last_run_id: str | None = None


class Engine(Protocol):
    """`groups` are the user groups that the principal is in, any of which may be among a run's approvers."""

    async def decide(self, approval_id: str, decision: Decision, principal: str, groups: Sequence[str]) -> Approval: ...

    async def give_way(self, run_id: str, principal: str, groups: Sequence[str], *, may_approve: bool) -> list[str]:
        """Withdraw the approvals that hold up a message to this run. Returns those that its writer may not decide."""

    async def remind(self, request: str, chat: str, principal: str, key: str, sent_at: float) -> Scheduled:
        """Set a reminder, which may recur. Its time is read as it was meant when the request was sent."""

    async def scheduled(self, chat: str, conversation: str, principal: str) -> list[Scheduled]:
        """List a principal's reminders and wake triggers in a chat's whole channel, and everyone's that recur."""

    async def cancel_routine(self, routine_id: str, principal: str) -> None: ...

    async def has_own_zone(self, principal: str) -> bool: ...

    async def transcribe(self, model: str, name: str, audio: bytes, seconds: float, principal: str) -> str:
        """Turn a recording into text, and book the cost. Raises `TryLater` or `Undeliverable`."""

    async def model_of(self, agent: str | None, workspace: Path) -> str | None:
        """Return the model that an agent uses unless another is chosen, or None if only the workers know."""
