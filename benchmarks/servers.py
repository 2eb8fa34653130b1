"""The model server, Postgres and Restate, on loopback, for the length of a `with`."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import platformdirs
import tomli_w

from jazz_workers.testing import wait_until

RESTATE_VERSION = "1.8.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(port: int, *command: str | Path) -> Iterator[str]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: listens(port), str(command[-1]))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@contextlib.contextmanager
def model_server() -> Iterator[str]:
    port = free_port()
    with serving(port, sys.executable, "-m", "benchmarks.model", str(port)) as url:
        yield f"{url}/v1"


@contextlib.contextmanager
def restate(*service_arguments: str) -> Iterator[str]:
    """Run a Restate with one partition that does not wait for the disk, and our service on it. Yields its ingress.

    As it starts, the server asks GitHub for its latest release, and has no setting against that.
    """
    node, admin, ingress, service = (free_port() for _ in range(4))
    no_fsync = {"rocksdb-disable-wal-fsync": True}
    with tempfile.TemporaryDirectory(prefix="jazz-") as data, contextlib.ExitStack() as stack:
        config = {"base-dir": data, "listen-mode": "tcp", "bind-ip": "127.0.0.1", "advertised-host": "127.0.0.1"}
        config |= {"bind-port": node, "admin": {"bind-port": admin}, "ingress": {"bind-port": ingress}}
        config |= {"disable-telemetry": True, "default-num-partitions": 1, "log-filter": "error"}
        config |= {"log-server": no_fsync, "bifrost": {"local": no_fsync}}
        (path := Path(data, "restate.toml")).write_text(tomli_w.dumps(config))
        admin_url = stack.enter_context(serving(admin, _restate_server(), "--config-file", path))
        program = [sys.executable, "-m", "benchmarks.restate_service", str(service), *service_arguments]
        service_url = stack.enter_context(serving(service, *program))
        wait_until(lambda: httpx.post(f"{admin_url}/deployments", json={"uri": service_url}).is_success, "Restate")
        wait_until(lambda: listens(ingress), "Restate's ingress")
        yield f"http://127.0.0.1:{ingress}"


def _restate_server() -> Path:
    """Return the server's program, which npm installs into the cache folder once."""
    folder = platformdirs.user_cache_path("jazz-workers") / f"restate-{RESTATE_VERSION}"
    pattern = "node_modules/@restatedev/restate-server-*/bin/restate-server"
    if not any(folder.glob(pattern)):
        if not shutil.which("npm"):
            sys.exit("the race needs npm, which installs Restate: put it on PATH, or leave the race out with --only")
        package = f"@restatedev/restate-server@{RESTATE_VERSION}"
        subprocess.run(["npm", "install", "--prefix", folder, "--ignore-scripts", "--silent", package], check=True)
    return next(folder.glob(pattern))


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Run a Postgres that does not wait for the disk at a commit, since Redis does not by default either."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb:
        sys.exit("this part needs Postgres: put its initdb on PATH, or leave it out with --only")
    programs = Path(initdb).resolve().parent
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="jazz-") as data:
        how: dict[str, Any] = {"cwd": data, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(data, how.setdefault("user", "nobody"))
        subprocess.run([initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"], check=True, **how)
        options = ["-h", "127.0.0.1", "-p", str(port), "-k", data, "-c", "synchronous_commit=off"]
        is_ready = [str(programs / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([programs / "postgres", "-D", data, *options], **how) as process:
            try:
                wait_until(lambda: subprocess.run(is_ready, check=False).returncode == 0, "Postgres")
                yield f"postgresql://postgres@127.0.0.1:{port}"
            finally:
                process.send_signal(signal.SIGINT)
