"""The secrets that a run's own code has named. They are only in memory, and only that run's text is searched for them.

The tasks and threads that work on a run all inherit the context of its claim, and so share one set.
"""

from collections.abc import Collection
from contextvars import ContextVar

MIN_MARKED_CHARS = 4

_marked: ContextVar[set[str]] = ContextVar("marked_secrets")


def begin_run() -> None:
    _marked.set(set())


def mark(secret: str) -> None:
    """Have a value redacted from now on. Outside a run, as when a test calls a tool, nothing is kept."""
    if not isinstance(secret, str) or len(secret) < MIN_MARKED_CHARS:
        raise ValueError(
            f"a secret is a text of at least {MIN_MARKED_CHARS} characters; a shorter one cannot be hidden"
        )
    _marked.get(set()).add(secret)


def marked() -> Collection[str]:
    return _marked.get(())
