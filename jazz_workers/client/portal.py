"""Running coroutines for code that cannot await, through anyio's blocking portal.

anyio's `start_blocking_portal` is a generator that stops its thread when it is collected. For a client that is never
closed, that would wait for a daemon thread while Python exits, and hang. So the thread here is our own.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from jazz_workers.threads import start_thread

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

T = TypeVar("T")

_FORKED = "this Client was used before the process forked: use it only after the fork, or make one in each process"


class Portal:
    """An event loop on a background thread, from its first use until it is closed. Any thread may use it."""

    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._pid: int | None = None  # of the process that has the thread
        self._started: Future[BlockingPortal] = Future()

    @property
    def _was_forked(self) -> bool:
        return self._pid not in (None, os.getpid())

    def wait(self, awaitable: Awaitable[T]) -> T:
        """Block until the awaitable is done, and return its result. Ctrl-C cancels it."""
        if self.closed or self._was_forked:
            if asyncio.iscoroutine(awaitable):
                awaitable.close()  # Python would warn that it was never awaited.
            raise RuntimeError("this Client is closed" if self.closed else _FORKED)
        with self._lock:
            self._pid = os.getpid()
            self._thread = self._thread or start_thread("client", self._serve)
        future = self._started.result().start_task_soon(_in_own_task, awaitable)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        """Cancel the calls that are still under way, and stop the thread."""
        with self._lock:
            was_closed = self.closed
            self.closed = True
        if self._thread and not (was_closed or self._was_forked):
            portal = self._started.result()
            portal.call(portal.stop, True)
            self._thread.join()

    def _serve(self) -> None:
        async def until_stopped() -> None:
            from anyio.from_thread import BlockingPortal  # Imported late, so that `AsyncClient` does not wait for it.

            async with BlockingPortal() as portal:
                self._started.set_result(portal)
                await portal.sleep_until_stopped()

        try:
            asyncio.run(until_stopped())
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)


async def _in_own_task(awaitable: Awaitable[T]) -> T:
    """anyio cancels a task again at every await, which would cut its clean-up short. This cancels it once."""
    task = asyncio.ensure_future(awaitable)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()
