"""One command, running under the watchdog."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jazz_workers.threads import start_thread
from jazz_workers.tools.builtin.shell import watchdog
from jazz_workers.tools.builtin.shell.output import Output

POLL_EVERY_S = 0.05


class Process:
    """Any thread may use it."""

    def __init__(self, words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            watchdog.command_line(list(words)),
            stdin=subprocess.PIPE,  # When this closes, the watchdog kills what still runs.
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            start_new_session=True,  # Otherwise a signal to the worker's group would kill the watchdog too.
        )
        self._output = Output()
        self._lock = threading.Lock()
        self._ended = threading.Event()
        start_thread("command output", self._collect)

    @property
    def exit_status(self) -> int | None:
        """This is None until the command has ended and all of its output has been read."""
        return self._process.returncode if self._ended.is_set() else None

    def wait(self, timeout_s: float, gives_up: Callable[[], bool] = lambda: False) -> int | None:
        deadline = time.monotonic() + timeout_s
        while not (gives_up() or time.monotonic() >= deadline or self._ended.wait(POLL_EVERY_S)):
            pass
        return self.exit_status

    def take_output(self) -> str:
        with self._lock:
            return self._output.take()

    def kill(self) -> None:
        """Have the command and all that it has started killed. This does not wait for that."""
        assert self._process.stdin
        self._process.stdin.close()

    def _collect(self) -> None:
        with self._process as process, selectors.DefaultSelector() as selector:
            assert process.stdout
            selector.register(process.stdout, selectors.EVENT_READ)
            while True:
                exited = process.poll() is not None  # This comes before the read, so that no last output is missed.
                data = os.read(process.stdout.fileno(), 2**16) if selector.select(POLL_EVERY_S) else None
                if data:
                    with self._lock:
                        self._output.add(data)
                elif data == b"" or exited:
                    break
        self._ended.set()
