"""The event loop of one flow's code. It has no clock and no I/O, so the same outcomes always lead to the same steps.

Whatever asyncio builds from futures alone works on it: tasks, `gather`, `wait`, task groups, locks and queues.
"""

import asyncio
import contextlib
import contextvars
import logging
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NoReturn

log = logging.getLogger(__name__)

MAX_TRIES_TO_CLOSE = 10
_WAITS = "use ctx.sleep, or the timeout of a step"
_ACTS = "do that in a @tool, and call it with ctx.call"


class NotAStep(RuntimeError):
    pass


_Base: Any = asyncio.AbstractEventLoop  # mypy would have us write out each method that a flow must not use.


class FlowLoop(_Base):  # type: ignore[misc]
    def __init__(self) -> None:
        #: Set once the code has tried to use a timer, a thread or a socket, even if it caught the error.
        self.fault: NotAStep | None = None
        #: The tasks that are not done, the oldest first. Each has the position of the last side effect that it has seen
        #: end: one of its own, of its creator's before it began, or of a task that it has created.
        self.tasks: dict[asyncio.Task[Any], int] = {}
        self._ready = deque[asyncio.Handle]()
        self._is_closed = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Be this thread's running loop for the length of a block."""
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(None)

    def run_until_idle(self) -> None:
        while self._ready and not self._is_closed:
            handle = self._ready.popleft()
            if not handle.cancelled():
                handle._run()

    def close(self) -> None:
        """Run nothing more. Any thread may call this."""
        self._is_closed = True

    def discard_tasks(self) -> None:
        """Unwind the suspended code now, so that the garbage collector does not do that on some other thread."""
        for task in list(self.tasks):
            for _ in range(MAX_TRIES_TO_CLOSE):  # A task group awaits once more as it is left.
                with contextlib.suppress(BaseException):
                    task.get_coro().close()
                    break

    def is_closed(self) -> bool:
        return self._is_closed

    def is_running(self) -> bool:
        return not self._is_closed

    def get_debug(self) -> bool:
        return False

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coro, loop=self, **options)
        creator = asyncio.current_task(self)
        self.tasks[task] = self.last_effect_of(creator)
        task.add_done_callback(lambda _: self.note_effect(creator, self.tasks.pop(task)))
        return task

    def last_effect_of(self, task: asyncio.Task[Any] | None) -> int:
        return self.tasks.get(task, 0) if task else 0

    def note_effect(self, task: asyncio.Task[Any] | None, ended_at: int) -> None:
        if task and task in self.tasks:
            self.tasks[task] = max(self.tasks[task], ended_at)

    def call_soon(
        self, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None
    ) -> asyncio.Handle:
        handle = asyncio.Handle(callback, args, self, context)
        self._ready.append(handle)
        return handle

    def call_soon_threadsafe(self, *args: Any, **options: Any) -> None:
        """What another thread does must not steer a flow. Code that waits for it is reported as stuck."""

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if not self._is_closed:
            log.warning("in a flow: %s", context["message"], exc_info=context.get("exception"))

    def _refuse(self, what: str, cure: str) -> NoReturn:
        self.fault = self.fault or NotAStep(f"a flow can await only its steps, and not {what}: {cure}")
        raise self.fault

    def _no_timers(self, *args: Any, **options: Any) -> NoReturn:
        self._refuse("a timer of asyncio", _WAITS)

    def _no_io(self, *args: Any, **options: Any) -> NoReturn:
        self._refuse("a thread, a socket or a process", _ACTS)

    time = call_later = call_at = _no_timers
    run_in_executor = getaddrinfo = create_connection = create_unix_connection = create_server = _no_io
    create_datagram_endpoint = sock_connect = sock_recv = sock_recv_into = sock_sendall = _no_io
    add_reader = add_writer = subprocess_exec = subprocess_shell = _no_io
