"""A step is a model call or a tool call. It runs as a task, writes nothing, and returns the entry to record."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import Any, NamedTuple, TypeVar

from jazz_workers.core.journal.entries import Advice, ChildResumed, ChildSpawned, Created, Entry, Verdict

T = TypeVar("T")


class StepResult(NamedTuple):
    entry: Entry
    bodies: Mapping[str, str] = {}


class Plan(NamedTuple):
    """What to record for a step. If the first entry is a start, the step then begins."""

    entries: tuple[Entry, ...]
    bodies: Mapping[str, str] = {}
    children: tuple[Created, ...] = ()
    unadmitted: str | None = None  # the model of a start that skipped admission, which the commit then checks

    @property
    def is_decision(self) -> bool:
        """Whether news would outdate it.

        A verdict or advice has been given, and holds whatever the news. So do the later items of a map that has begun:
        the earlier ones keep ending, and they would never get their turn.
        """
        first = self.entries[0]
        is_later_item = isinstance(first, ChildSpawned | ChildResumed) and first.item
        return not (isinstance(first, Verdict | Advice) or is_later_item)


class Throttled(NamedTuple):
    """A concurrency limit or a budget holds the step up: until this time, or else until an offer comes."""

    until_ms: int | None = None
    #: Whether its turn is near enough to be worth keeping the worker's slot for.
    is_soon: bool = True


class Behind(NamedTuple):
    """A call needs nothing more, but earlier calls of its reply must end before it starts."""

    only_reads: bool = False


#: This future is done once the step is to stop.
Stop = asyncio.Future[None]


async def finishes(work: asyncio.Future[Any], stop: Stop, timeout_s: float) -> bool:
    """Wait for `work`, but not past `stop` or the timeout. Returns whether it is done, and never cancels it."""
    await asyncio.wait([work, stop], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
    return work.done()


async def until_stopped(work: Awaitable[T], stop: Stop, timeout_s: float) -> T | None:
    """Await `work`. If `stop` or the timeout comes first, cancel it and return None."""

    def expire(_: Stop) -> None:
        if is_working and not limit.expired():
            limit.reschedule(0)

    is_working = True
    try:
        async with asyncio.timeout(timeout_s) as limit:
            stop.add_done_callback(expire)
            return await work
    except TimeoutError:
        if limit.expired():
            return None
        raise
    finally:
        is_working = False
