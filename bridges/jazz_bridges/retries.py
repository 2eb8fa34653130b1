"""When a bridge tries again: for ever to reach its service, and a few times to transfer a file."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from jazz_bridges.notes import Notes
from jazz_workers import Mailbox, RedisUnavailable, TryLater, Undeliverable

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE_S = 0.5
MAX_PAUSE_S = 10
MAX_TRANSFER_TRIES = 3


async def retry_forever(box: Mailbox, work: Callable[[], Awaitable[T]]) -> T:
    """Call `work` until the service and Redis let it succeed. Meanwhile the bridge is reported as unhealthy."""
    pause_s = FIRST_PAUSE_S
    while True:
        try:
            return await work()
        except (TryLater, RedisUnavailable) as error:
            log.warning("%s; trying again", error)
            await box.report(str(error), healthy=False)
            requested_s = error.seconds if isinstance(error, TryLater) else None
            await asyncio.sleep(requested_s or pause_s)
            pause_s = min(2 * pause_s, MAX_PAUSE_S)


@contextlib.asynccontextmanager
async def limited_tries(letter: Notes, transfer: str, tries: int = MAX_TRANSFER_TRIES) -> AsyncIterator[None]:
    """Give up a file transfer that keeps failing, because all of the chat's messages wait behind it.

    Failures are counted in the letter's notes, under the name `transfer`. A flood wait is not counted.
    """
    try:
        yield
    except TryLater as error:
        if error.seconds is None:
            await letter.save(**{transfer: letter.notes.get(transfer, 0) + 1})
        if letter.notes.get(transfer, 0) >= tries:
            log.warning("gave up after %d tries: %s %s", tries, transfer, error)
            raise Undeliverable("it kept failing, but may work in a while") from error
        raise
