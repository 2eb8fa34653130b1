"""A command on a pseudo-terminal, at which a test types."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios
import threading

from jazz_workers.testing import wait_until

#: Makes the pseudo-terminal the controlling one, so that Ctrl-C is a signal as it is for a user.
LOGIN = (
    "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, '-m', 'jazz_workers', *sys.argv[1:]])"
)


class Terminal:
    def __init__(self, fleet, *args):
        self.raw, self._seen = "", 0
        self._fd, theirs = pty.openpty()
        env = fleet.env | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOGIN, *args], env=env, cwd=fleet.workspace, stdin=theirs
        )
        os.close(theirs)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.kill()
        self.process.wait()

    def _read(self):
        with contextlib.suppress(OSError), os.fdopen(self._fd, "rb", buffering=0) as screen:
            while data := screen.read(65536):
                self.raw += data.decode(errors="replace")

    def echoes(self):
        return bool(termios.tcgetattr(self._fd)[3] & termios.ECHO)

    def after(self, words, keys=""):
        """Wait for the words to appear anew, and type."""

        def place():
            return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw).find(words, self._seen) + 1

        self._seen = wait_until(place, f"{words!r} on the screen")
        os.write(self._fd, keys.encode()) if keys else None
