"""A real Postgres on a loopback port."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from jazz_workers.testing import wait_until

from support.processes import free_port


def programs():
    """Debian's build comes first, because as root we run it as a user who may not be able to reach any other."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb:
        pytest.skip("needs Postgres, which .ci/run installs")
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self, port=None, password="a-password-0123"):
        self.port, self.password, self.programs = port or free_port(), password, programs()
        self._folder = Path(tempfile.mkdtemp(prefix="jazz-"))
        self._how = {"cwd": self._folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(self._folder, self._how.setdefault("user", "nobody"))
        (self._folder / "password").write_text(password)
        (self._folder / "password").chmod(0o644)
        options = ["-U", "jazz", "-A", "password", "--pwfile", "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([self.programs / "initdb", "-D", "data", *options], check=True, **self._how)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._process = subprocess.Popen([self.programs / "postgres", "-D", "data", *options], **self._how)
        is_ready = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "jazz"]
        wait_until(lambda: subprocess.run(is_ready).returncode == 0, "Postgres")

    def stop(self, how=signal.SIGINT):
        self._process.send_signal(how)
        self._process.wait(60)

    def url(self, database):
        return f"postgresql://jazz:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name=None):
        name = name or f"test_{secrets.token_hex(4)}"
        subprocess.run([self.programs / "psql", "-qc", f"CREATE DATABASE {name}", self.url("postgres")], check=True)
        return self.url(name)
