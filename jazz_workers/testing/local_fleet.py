"""A fleet whose workers and commands run inside the test's process, on a real Redis."""

import contextlib
import logging
import secrets
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from jazz_workers.agents import hosts
from jazz_workers.config.redis_address import Address
from jazz_workers.config.settings import load_settings
from jazz_workers.store.redis.broker import delete_namespace
from jazz_workers.testing import local_cli
from jazz_workers.testing.fleet import Fleet
from jazz_workers.testing.model import ScriptedModel
from jazz_workers.testing.processes import Process
from jazz_workers.testing.shared_redis import shared_redis
from jazz_workers.tools.framework.agent_code import AgentCode


class LocalFleet(Fleet):
    """A `Fleet` that starts in milliseconds, and in whose tools `monkeypatch` and a debugger work.

    Its workers are threads of this process, with the real driver and the real store. All local fleets of a process
    share one Redis server, on which each has a namespace of its own. Use `Fleet` where a process itself matters.
    """

    def __init__(self, model: ScriptedModel, root: Path | None = None) -> None:
        """Files and logs go under `root`; without one, in a temporary folder that is removed at the end."""
        super().__init__(model, root)
        self._server = shared_redis()
        self._namespace = f"test-{secrets.token_hex(4)}"
        self._agents: dict[str, AgentCode] = {}  # by run
        self._adding = threading.Lock()
        self._surroundings = local_cli.Surroundings()
        self.env |= {"JAZZ_REDIS_URL": self._server.url, "JAZZ_NAMESPACE": self._namespace}

    def __enter__(self) -> Self:
        our_log = logging.getLogger("jazz_workers")
        self._cleanup.callback(our_log.setLevel, our_log.level)
        our_log.setLevel(logging.INFO)  # A worker's log has as much as that of a worker process.
        self._cleanup.callback(self._forget_plugins)
        self._cleanup.callback(self._delete_data)
        hosts.local_fleets[self.home] = self._add_to_workers
        self._cleanup.callback(hosts.local_fleets.pop, self.home)
        return super().__enter__()

    def start_redis(self, *options: str) -> None:
        """Start the shared Redis if it is not running. With options, it is restarted with them until the test ends."""
        self.redis = self._server.start(self.env, options)
        if options:
            self._cleanup.callback(self.redis.kill)

    def cli(self, *args: str, stdin: str = "", timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Run `jazz-workers ARGS` in the workspace, inside this process. Only a server gets a process of its own."""
        if local_cli.needs_own_process(args):
            return super().cli(*args, stdin=stdin, timeout=timeout)
        with self._surroundings.entered(self.env, self.workspace):
            return local_cli.run(args, stdin, timeout)

    def _start_worker(self, name: str, concurrency: int, queues: Sequence[str]) -> Process:
        from jazz_workers.testing.local_worker import LocalWorker  # It loads the engine and Celery.

        worker = LocalWorker(load_settings(self.env), name, queues, concurrency, self.root / f"{name}.log")
        self._cleanup.callback(worker.kill)
        for run_id, agent in self._agents.items():
            worker.add_agent(agent, run_id)
        return worker

    def _add_to_workers(self, agent: AgentCode, run_id: str) -> None:
        """An `Agent` that a test submits needs no plugin. If the test has started no worker, this starts one."""
        from jazz_workers.testing.local_worker import LocalWorker

        with self._adding:
            if not self.workers:
                self.start_workers(queues=list({"default", agent.definition.options.queue or "default"}))
            self._agents[run_id] = agent
            for worker in self.workers.values():
                if isinstance(worker, LocalWorker) and worker.alive:
                    worker.add_agent(agent, run_id)

    def _delete_data(self) -> None:
        if self._server.is_running:
            delete_namespace(Address(socket=str(self._server.socket)), self._namespace)

    def _forget_plugins(self) -> None:
        """The next test may put other code under the same name in its own home, and Python must import that."""
        folder = self.home / "plugins"
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))
        if folder.exists():
            for name, module in list(sys.modules.items()):
                if str(vars(module).get("__file__")).startswith(f"{folder}/"):
                    del sys.modules[name]
