"""What any program can tell the driver to do next."""

from dataclasses import dataclass

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState


@dataclass(frozen=True)
class Write:
    """Record these entries. Releasing, parking and ending are all this action."""

    entries: tuple[e.Entry, ...]


@dataclass(frozen=True)
class StartCall:
    """Take a call one step further: to its intent, an approval, a child or its result."""

    call: CallState


@dataclass(frozen=True)
class Interrupt:
    """Tell the running steps to stop, and wait for what they report."""


@dataclass(frozen=True)
class Wait:
    """Wait until a step finishes, the inbox has news, or this time comes."""

    until_ms: int | None = None


KernelAction = Write | StartCall | Interrupt | Wait
