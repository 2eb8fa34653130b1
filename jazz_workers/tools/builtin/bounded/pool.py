"""`run_bounded`, for work whose cost is chosen by a model, a workspace or the web: patterns, globs and documents.

A thread would not do. It cannot be killed, it shares the worker's memory, and a regular expression holds the GIL.
Processes are kept for the next call, so only the first pays for a start. Each runs under the watchdog, which kills it
when the worker dies.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import psutil

from jazz_workers.core.tenants import qualified
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded import child
from jazz_workers.tools.builtin.shell import watchdog
from jazz_workers.tools.framework.definition import DEFAULT_TIMEOUT_S
from jazz_workers.tools.framework.tool_context import ToolContext

T = TypeVar("T")

log = logging.getLogger(__name__)

MAX_PROCESSES = 32
#: Work that may take longer than this waits while it would leave too few processes for quick work, or for others.
QUICK_CPU_S = 5
MAX_LONG_CALLS = 24
MAX_LONG_CALLS_OF_A_PRINCIPAL = 12
MAX_IDLE_PROCESSES = 2
MAX_IDLE_BYTES = 128 * 2**20  # Python seldom gives memory back, so a process that has grown past this is not kept.
#: Most calls take milliseconds, so a burst of them is served sooner by a few processes than by starting one for each.
START_EVERY_S = 0.5
POLL_EVERY_S = 0.02
_TOO_MUCH_MEMORY = f"needed more than {child.MAX_MEMORY_BYTES >> 20} MB of memory"


class OverLimit(ToolError):
    """The work was ended because it took too much time or memory."""


class _Ended(Exception):
    """The process gave no result. The message completes a sentence about its work."""


def run_bounded(function: Callable[[], T], ctx: ToolContext, *, cpu_s: float, what: str, cure: str) -> T:
    """Call a function in a bounded process, and block until it returns. Its `ToolError` or `OSError` is raised here.

    The function is pickled, so give a `partial` of one at the top of a module that is quick to import.
    `what` names the work and `cure` says what to try instead, for the message of `OverLimit`.
    """
    deadline = time.monotonic() + DEFAULT_TIMEOUT_S  # A process that is blocked, as on a pipe, uses no processor time.

    def check() -> None:
        if ctx.cancelled:
            raise ToolError(f"{what} was stopped")
        if time.monotonic() > deadline:
            raise _Ended(f"did not end within {DEFAULT_TIMEOUT_S:g}s")

    try:
        reply = _POOL.call(function, cpu_s, qualified(ctx.tenant, ctx.principal), check)
    except _Ended as why:
        log.warning("%s %s: run=%s", what, why, ctx.run_id)
        raise OverLimit(f"{what} {why}: {cure}") from None
    for warning in reply.warnings:
        log.warning("%s", warning)
    if reply.error:
        raise reply.error
    return cast(T, reply.value)


class _Process:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        # It finds modules where we do, and -P keeps it from looking in the current folder, which may be a workspace.
        program = [sys.executable, "-P", "-c", f"from {child.__name__} import serve; serve()"]
        search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
        with theirs:
            self._watchdog = subprocess.Popen(
                watchdog.command_line(program, ends_with_us=True),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": search_path},
                start_new_session=True,  # Otherwise Ctrl-C would end the calls that a draining worker waits for.
            )
        self._child: psutil.Process | None = None  # It is known once it has started.

    def call(self, function: Callable[[], object], cpu_s: float, check: Callable[[], None]) -> child.Reply:
        try:
            self._child = self._child or psutil.Process(pickle.loads(self._receive(check)))
            self._connection.send((function, cpu_s))
            reply: child.Reply = pickle.loads(self._receive(check))
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            status = self._watchdog.wait()
            if status == 128 + signal.SIGPROF:
                raise _Ended(f"took more than {cpu_s:g}s of processor time") from None
            raise _Ended(f"ended with the exit status {status}, perhaps for lack of memory") from None
        if isinstance(reply.error, MemoryError):
            raise _Ended(_TOO_MUCH_MEMORY)
        return reply

    def is_reusable(self) -> bool:
        # The connection cannot tell: its other end stays open until the watchdog's last thread has gone too.
        try:
            is_alive = bool(self._child and self._child.status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return False
        return is_alive and self._memory() <= MAX_IDLE_BYTES

    def kill(self) -> None:
        self._connection.close()
        self._watchdog.terminate()
        self._watchdog.wait()

    def _receive(self, check: Callable[[], None]) -> bytes:
        while not self._connection.poll(POLL_EVERY_S):
            check()
            if self._memory() > child.MAX_MEMORY_BYTES:
                raise _Ended(_TOO_MUCH_MEMORY)
        return self._connection.recv_bytes()

    def _memory(self) -> int:
        try:
            return self._child.memory_info().rss if self._child else 0
        except psutil.NoSuchProcess:  # The connection is about to say so.
            return 0


class _Call(NamedTuple):
    principal: str
    is_long: bool


class _Pool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[_Process] = []
        self._running: list[_Call] = []
        self._next_start_at = 0.0

    def call(
        self, function: Callable[[], object], cpu_s: float, principal: str, check: Callable[[], None]
    ) -> child.Reply:
        """Have a process call a function. `check` is called while this waits, and raises to give up."""
        call = _Call(principal, is_long=cpu_s > QUICK_CPU_S)
        process = self._take(call, check)
        is_sound = False
        try:
            reply = process.call(function, cpu_s, check)
            is_sound = True
            return reply
        finally:
            self._give_back(call, process, is_sound=is_sound)

    def _take(self, call: _Call, check: Callable[[], None]) -> _Process:
        with self._changed:
            while True:
                if self._has_room_for(call) and (process := self._idle_process() or self._new_process()):
                    self._running.append(call)
                    return process
                self._changed.wait(START_EVERY_S / 5)
                check()

    def _has_room_for(self, call: _Call) -> bool:
        if not call.is_long:
            return len(self._running) < MAX_PROCESSES
        return len(self._running) < MAX_LONG_CALLS and self._running.count(call) < MAX_LONG_CALLS_OF_A_PRINCIPAL

    def _idle_process(self) -> _Process | None:
        while self._idle:
            if (process := self._idle.pop()).is_reusable():
                return process
            process.kill()
        return None

    def _new_process(self) -> _Process | None:
        if self._running and time.monotonic() < self._next_start_at:
            return None
        self._next_start_at = time.monotonic() + START_EVERY_S
        return _Process()

    def _give_back(self, call: _Call, process: _Process, *, is_sound: bool) -> None:
        with self._changed:
            self._running.remove(call)
            self._changed.notify()
            if is_sound and len(self._idle) < MAX_IDLE_PROCESSES and process.is_reusable():
                self._idle.append(process)
                return
        process.kill()


_POOL = _Pool()
