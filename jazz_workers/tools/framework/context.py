"""What built-in tools get beyond the public `ToolContext`.

A tool sees neither the driver's state nor Redis. It gets immutable values, stores that are bound to its own run or
principal, and the interfaces below, which `runtime/tool_context.py` implements. Their answers follow the run, and none
of them lets a tool change the run's state. A tool that runs in a thread may use only the members marked thread-safe.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import ContextUse, RunSummary
from jazz_workers.core.journal import entries as e
from jazz_workers.judge.client import Judge
from jazz_workers.store.mailbox.files import OutgoingFile
from jazz_workers.store.memory.linked_memory import LinkedMemory
from jazz_workers.store.peers.peer_store import Peers
from jazz_workers.store.schedules.routines import Routines
from jazz_workers.store.schedules.timers import Timers
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.tool_context import ToolContext
from jazz_workers.tools.workspace import Workspace

if TYPE_CHECKING:
    from jazz_workers.tools.builtin.shell.process import Process


class RunProgress(Protocol):
    """How far the run has come."""

    def limits(self) -> e.RunLimits:
        """Return the run limits that hold now. A resume may have raised those with which the run was created."""

    def steps_left(self) -> int: ...

    def has_unread_message(self) -> bool:
        """Return whether the user has sent a message that the model has not seen yet."""

    def user_messages(self) -> Iterator[str]:
        """Yield what people have written in the run and its conversation, as far back as that is held."""

    def has_price(self) -> bool:
        """Return whether the run's model has a price, without which it cannot have a budget in dollars."""

    def context_use(self) -> ContextUse | None:
        """Work out what fills the model's context. This walks the run's history."""

    def bytes_per_token(self) -> float:
        """Return how many bytes of text make one token for the run's model. Thread-safe."""


class EarlierResults(Protocol):
    """The tool results of the run, and of the runs before it in its conversation."""

    async def whole_text(self, call_id: str) -> str:
        """Return a result in full, even if the model saw only part of it. Raises `ToolError` if it is not kept."""

    def pinned_text(self, name: str) -> str | None:
        """Return the latest result that was pinned under this name."""


class ToolCatalogue(Protocol):
    """The tools that the run has."""

    def has(self, name: str) -> bool:
        """Return whether the run may call this tool. Thread-safe."""

    def is_loaded(self, name: str) -> bool:
        """Return whether this deferred tool has been loaded, so that its schema is sent. Thread-safe."""

    def count_sent(self) -> int:
        """Return how many schemas each request to the model holds."""

    async def deferred(self) -> Mapping[str, Tool[..., Any]]:
        """Return the run's deferred tools by name, without those that this worker cannot reach."""


class JobStatus(NamedTuple):
    number: int
    summary: RunSummary


class BackgroundJobs(Protocol):
    """The run's background jobs, which are numbered from 1 to `count()`."""

    def count(self) -> int: ...

    def report(self, number: int) -> str | None:
        """Return how a job ended, with all of its result, or None if it has not ended."""

    async def statuses(self) -> Sequence[JobStatus]: ...

    async def cancel(self, numbers: Sequence[int]) -> int:
        """Ask these jobs to stop. Returns how many of them had not ended."""


@dataclass(frozen=True, kw_only=True, repr=False)
class BuiltinContext(ToolContext):
    settings: Settings
    #: The first entry of the run's journal, with its agent, its chat and its conversation.
    created: e.Created
    #: The pauses that this call has made so far, by raising `Defer`.
    pauses: Sequence[e.ToolPaused] = ()
    #: What the call's proposal took to be true, such as the digest of a file.
    expects: Mapping[str, str] = field(default_factory=dict)

    progress: RunProgress
    results: EarlierResults
    tools: ToolCatalogue
    jobs: BackgroundJobs
    #: The run's background commands on this worker, by the ids of their calls, and what adds this call's. Thread-safe.
    commands: Mapping[str, "Process"]
    keep_command: Callable[["Process"], None]

    memory: LinkedMemory
    timers: Timers
    routines: Routines
    #: Puts a file in the outbox of the run's chat, once for each key.
    send_file: Callable[[str, OutgoingFile], Awaitable[None]]
    peers: Peers
    judge: Judge
    #: Adds advice to the run's journal, by way of its inbox.
    record_advice: Callable[[e.Advice], Awaitable[object]]

    @cached_property
    def files(self) -> Workspace:
        return Workspace.at(self.workspace, self.settings)
