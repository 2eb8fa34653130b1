"""The program that runs a shell command and outlives it: `watchdog.py COMMAND...`.

Its standard input is a pipe that only the worker holds open. When that closes, because the call was stopped or
the worker died in any way, or when the command exits, everything that the command started is killed.

With `--parent PID` first, the command gets that input, as an MCP server must, and is killed when that process is gone.

It runs outside the package, on the standard library alone, so that it starts in a few milliseconds.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

PR_SET_CHILD_SUBREAPER = 36
GIVE_UP_AFTER_S = 2  # on a process that we may not kill, such as one under sudo


def command_line(words: list[str], *, ends_with_us: bool = False) -> list[str]:
    """Return the command that runs `words` under a watchdog, which may also end when this process does."""
    parent = ["--parent", str(os.getpid())] if ends_with_us else []
    return [sys.executable, "-I", "-S", __file__, *parent, *words]


def _adopt_orphans() -> None:
    """On Linux, a descendant whose parent is gone then becomes our child, however it has detached itself."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _parents() -> dict[int, int]:
    """Return the parent of every process, by their ids."""
    if not os.path.isdir("/proc/self"):  # noqa: PTH112
        listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=,ppid="], capture_output=True, check=False).stdout
        return {int(pid): int(parent) for pid, parent in map(bytes.split, listing.splitlines())}
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:  # noqa: PTH123
            parents[int(pid)] = int(file.read().rpartition(b")")[2].split()[1])
    return parents


def _kill_descendants() -> None:
    parents = _parents()
    family = [os.getpid()]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    for pid in family[1:]:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _has_children() -> bool:
    """Reap the children that have ended, and return whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _kill_when_input_closes() -> None:
    os.read(0, 1)
    _kill_descendants()


def _kill_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _kill_descendants()


def supervise(command: list[str]) -> int:
    """Run a command, kill whatever it leaves behind, and return its exit status as a shell would report it."""
    parent = None
    if command[0] == "--parent":
        parent = int(command[1])
        command = command[2:]
    _adopt_orphans()
    was_told_to_stop = False

    def stop(*_: object) -> None:
        nonlocal was_told_to_stop
        was_told_to_stop = True
        _kill_descendants()

    signal.signal(signal.SIGTERM, stop)
    try:
        process = subprocess.Popen(command, stdin=None if parent else subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    if was_told_to_stop:  # The signal came before the command had started, and so found nothing to kill.
        _kill_descendants()
    if parent:
        threading.Thread(target=_kill_when_orphaned, args=[parent], daemon=True).start()
    else:
        threading.Thread(target=_kill_when_input_closes, daemon=True).start()
    status = process.wait()
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    give_up_at = time.monotonic() + GIVE_UP_AFTER_S
    while _has_children() and time.monotonic() < give_up_at:
        _kill_descendants()
        time.sleep(0.005)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
