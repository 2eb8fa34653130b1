"""`ToolContext`: what a tool, a hook or another function of an application is told of the run that calls it."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from jazz_workers.config import marked_secrets
from jazz_workers.core.api_models import ToolCall
from jazz_workers.core.choices import ContextT
from jazz_workers.core.journal.entries import OPERATOR


@dataclass(frozen=True, kw_only=True)
class ToolContext(Generic[ContextT]):
    """Given to a tool that has a parameter of this type. The model does not see that parameter."""

    run_id: str = ""
    call_id: str = ""
    #: Pass this to services that take one. A repeat of a call whose outcome is unknown has the first call's key.
    idempotency_key: str = ""
    #: Two tenants may each have a principal of this name.
    principal: str = OPERATOR
    tenant: str | None = None
    workspace: Path = field(default_factory=Path.cwd)
    #: When the call times out, on the clock of `time.time()`.
    deadline: float = math.inf
    #: The run's `context`. In a `ToolContext[T]` it is a `T`, and otherwise it has the agent's `context_type`.
    context: ContextT = field(default=None, repr=False)  # type: ignore[assignment]
    #: What the worker's `@lifespan` functions have yielded.
    resources: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: For a `before_tool` or `after_tool` hook: the call that it is about.
    tool_call: ToolCall | None = None
    _stop: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def cancelled(self) -> bool:
        """True once the result is no longer awaited. A thread cannot be killed, so a long tool should check it."""
        return self._stop.is_set()

    def mark_secret(self, value: str) -> str:
        """Keep a value out of what this run stores, logs and sends to its model from now on. Returns the value."""
        marked_secrets.mark(value)
        return value
