"""Every thread that we start is started here.

All but the one of `before_exit` are daemon threads, and none comes from a pool. A tool that never returns
therefore blocks neither other calls nor the exit of the process.
Each thread sees the context variables of the code that started it.
"""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


def start_thread(name: str, function: Callable[[], object]) -> threading.Thread:
    """Run a function in the background, on a thread named `jazz-NAME`."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=[function], name=f"jazz-{name}", daemon=True)
    thread.start()
    return thread


def before_exit(function: Callable[[], object]) -> None:
    """Call a function once the main thread has ended. Unlike with `atexit`, it may still start threads."""

    def wait_and_call() -> None:
        threading.main_thread().join()
        function()

    threading.Thread(target=wait_and_call, name="jazz-exit", daemon=False).start()


def call_in_thread(name: str, function: Callable[[], T]) -> Future[T]:
    """Run a function on a new thread. The future gets what it returns or raises."""
    future: Future[T] = Future()
    start_thread(name, partial(_settle, future, function))
    return future


class OneThread:
    """Runs functions one after another on the same thread, for a caller with too many to start a thread for each."""

    def __init__(self, name: str) -> None:
        self._jobs = SimpleQueue[Callable[[], None] | None]()
        self.thread = start_thread(name, self._work)

    def call(self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put(partial(contextvars.copy_context().run, _settle, future, function))
        return future

    def close(self) -> None:
        """Let the thread end once it has done what it was given."""
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()


def _settle(future: Future[T], function: Callable[[], T]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(function())
    except StopIteration as error:  # An asyncio future refuses to carry this one.
        future.set_exception(RuntimeError(repr(error)))
    except BaseException as error:
        future.set_exception(error)


def in_own_thread(function: Callable[[], T]) -> "asyncio.Future[T]":
    """Run a tool's code on a new thread, and let the running event loop await it."""
    import asyncio  # It is imported late, because `--help` loads this module.

    return asyncio.wrap_future(call_in_thread("tool", function))


class ThreadPerCall(ThreadPoolExecutor):
    """A worker's default executor. With a pool, tools stuck in `asyncio.to_thread` would starve the engine."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return call_in_thread("call", partial(fn, *args, **kwargs))
