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

    async def remind(self, request: str, chat: str, principal: str, key: str) -> Scheduled:
        """Set a reminder, which may recur."""

    async def scheduled(self, chat: str, conversation: str, principal: str) -> list[Scheduled]:
        """List what a principal has waiting in any topic or thread of a chat's channel."""

    async def cancel_routine(self, routine_id: str, principal: str) -> None: ...

    async def transcribe(self, model: str, name: str, audio: bytes, seconds: float, principal: str) -> str:
        """Turn a recording into text, and book the cost. Raises `TryLater` or `Undeliverable`."""

    async def model_of(self, agent: str | None, workspace: Path) -> str | None:
        """Return the model that an agent uses unless another is chosen, or None if only the workers know."""
