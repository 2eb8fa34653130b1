"""A fleet for one test: its own Redis, home, workspace and workers."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import tomli_w

from jazz_workers.client.sync_client import Client
from jazz_workers.config import test_fleets
from jazz_workers.embedded.server import answers, server_command
from jazz_workers.embedded.server_binary import server_program
from jazz_workers.testing.model import ScriptedModel
from jazz_workers.testing.processes import Process, await_start

_PROGRAM = [sys.executable, "-m", "jazz_workers"]


class Fleet:
    """A context manager, which leaves no process behind. It shares nothing with your own `JAZZ_HOME` or Redis.

    Workers get `env`, and can import whatever this process can. While it is open, `Agent.run` uses it.
    """

    def __init__(self, model: ScriptedModel, root: Path | None = None) -> None:
        """Files and logs go under `root`; without one, in a temporary folder that is removed at the end."""
        self._cleanup = contextlib.ExitStack()
        # The socket is always in a temporary folder, because its path must be short.
        scratch = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="jazz-"))).resolve()
        self._model = model
        self._socket = scratch / "redis.sock"
        self._client: Client | None = None
        self.root = (root or scratch).resolve()
        self.home = self.root / "home"
        self.workspace = self.root / "workspace"
        for folder in (self.home / "agents", self.workspace, self.root / "redis"):
            folder.mkdir(parents=True, exist_ok=True)
        self.workers: dict[str, Process] = {}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("JAZZ_")} | {
            "JAZZ_HOME": str(self.home),
            "JAZZ_REDIS_URL": f"unix://{quote(str(self._socket))}",
            "JAZZ_OFFLINE": "1",
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "SCRIPTED_API_KEY": model.api_key,
        }
        self.configure()

    def __enter__(self) -> Self:
        try:
            self.start_redis()
        except BaseException:
            self._cleanup.close()
            raise
        test_fleets.environments.append(self.env)
        self._cleanup.callback(test_fleets.environments.remove, self.env)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    @property
    def client(self) -> Client:
        if self._client is None:
            self._client = self._cleanup.enter_context(Client(env=self.env))
        return self._client

    def configure(self, **settings: Any) -> None:
        """Write `jazz.toml` for whatever starts from now on, as in `configure(plugins=["shop_tools"])`.

        The model `main` is the scripted one, at $1 for a million tokens in and $4 out, and is the default.
        `models={"main": {...}}` changes its keys, and None removes one.
        """
        scripted: dict[str, Any] = {
            "model": "openai/scripted",
            "api_base": self._model.url,
            "api_key_env": "SCRIPTED_API_KEY",
        }
        scripted |= {"context_window": 200_000, "input_usd_per_mtok": 1, "output_usd_per_mtok": 4}
        models = {"main": {}} | settings.pop("models", {})
        tables = {"model": "main", **settings, "models": {alias: scripted | given for alias, given in models.items()}}
        (self.home / "jazz.toml").write_text(tomli_w.dumps(_without_none(tables)), encoding="utf-8")

    def add_agent(self, name: str, instructions: str, **front_matter: Any) -> None:
        keys = "".join(f"{key}: {json.dumps(value)}\n" for key, value in front_matter.items())
        (self.home / "agents" / f"{name}.md").write_text(f"---\n{keys}---\n{instructions}\n", encoding="utf-8")

    def start_redis(self, *options: str) -> None:
        """Start Redis with these extra options. After `fleet.redis.kill()`, this starts it again on the same data."""
        command = server_command(server_program(self.env), self.root / "redis", self._socket)
        self.redis = self._start("redis", [*command, *options])
        await_start(self.redis, lambda: answers(self._socket))

    def start_workers(self, *names: str, concurrency: int = 8, queues: Sequence[str] = ("default",)) -> list[Process]:
        """Start a worker for each name, or one worker if no name is given. Returns when all are ready."""
        names = names or (f"worker-{len(self.workers) + 1}",)
        started = [self._start_worker(name, concurrency, queues) for name in names]
        self.workers |= dict(zip(names, started, strict=True))
        for process in started:
            # `fleet()` would not do: a worker that meets a poison run may be gone again before we look.
            await_start(process, lambda: " is ready: " in process.log)  # noqa: B023
        return started

    def cli(self, *args: str, stdin: str = "", timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Run `jazz-workers ARGS` in the workspace."""
        return subprocess.run(
            [*_PROGRAM, *args],
            env=self.env,
            cwd=self.workspace,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            check=False,
        )

    def _start_worker(self, name: str, concurrency: int, queues: Sequence[str]) -> Process:
        flags = ["--name", name, "--concurrency", str(concurrency), "--queues", ",".join(queues)]
        return self._start(name, [*_PROGRAM, "worker", *flags])

    def _start(self, name: str, command: Sequence[str]) -> Process:
        log = self.root / f"{name}.log"
        log.unlink(missing_ok=True)
        process = Process(command, self.env, self.workspace, log)
        self._cleanup.callback(process.kill)
        return process


def _without_none(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null, so a key whose value is None is left out."""
    return {
        key: _without_none(value) if isinstance(value, Mapping) else value
        for key, value in table.items()
        if value is not None
    }
