"""A worker of a `LocalFleet`, behind the same handle as a worker process."""

import contextvars
import logging
import os
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.errors import ConfigError, InputError, JazzError
from jazz_workers.logs import TextFormatter, plugins_may_configure
from jazz_workers.testing.processes import Process
from jazz_workers.tools.framework.agent_code import AgentCode
from jazz_workers.worker.in_process import InProcessWorker
from jazz_workers.worker.intervals import Intervals
from jazz_workers.worker.plugins import import_plugins

SHORT_INTERVALS = Intervals(sweep_every_s=0.1, tidy_every_s=0.1, hint_lost_after_ms=200, first_retry_pause_ms=10)

#: A debugger can hold every thread of the process for as long as a person likes, and that is no death.
LEASE_MS = 86_400_000

#: The log of the worker to which the running thread or task belongs.
_own_log: contextvars.ContextVar["_WorkerLog"] = contextvars.ContextVar("own_log")


class _WorkerLog(logging.FileHandler):
    """Writes what one worker logs, and nothing that the test or another worker does."""

    def __init__(self, path: Path, settings: Settings) -> None:
        super().__init__(path, "w", encoding="utf-8")
        self.setFormatter(TextFormatter(settings.redact))
        self.addFilter(lambda _: _own_log.get(None) is self)


class LocalWorker(Process):
    """Its `pid` is that of this process. A sync tool's thread cannot be killed, so it runs on after `kill()`."""

    def __init__(self, settings: Settings, name: str, queues: Sequence[str], concurrency: int, log: Path) -> None:
        if settings.address is None:
            raise ConfigError("a LocalFleet needs its JAZZ_REDIS_URL; to test the embedded Redis, use a Fleet")
        self.pid = os.getpid()
        self._log = log
        self._was_killed = False
        self._handler = _WorkerLog(log, settings)

        context = contextvars.copy_context()
        context.run(_own_log.set, self._handler)
        try:
            with plugins_may_configure(self._handler):
                context.run(import_plugins, settings, None)
            self._thread = context.run(
                InProcessWorker,
                _with_long_lease(settings),
                settings.address,
                name,
                queues,
                concurrency,
                SHORT_INTERVALS,
            )
        except JazzError as error:
            self._close_log()
            raise RuntimeError(f"the worker {name} could not start: {error}") from error
        self._thread.stopped.add_done_callback(lambda _: self._close_log())

    @property
    def alive(self) -> bool:
        return not self._thread.stopped.done()

    def add_agent(self, agent: AgentCode, run_id: str) -> None:
        self._thread.worker.add_agent(agent, run_id)

    def signal(self, number: int) -> None:
        """SIGTERM and SIGINT drain the worker. SIGKILL drops its runs in the middle of their steps."""
        if number == signal.SIGKILL:
            self._was_killed = self._was_killed or self.alive
            self._thread.worker.abort()
        elif number in (signal.SIGTERM, signal.SIGINT):
            self._thread.worker.drain()
        else:
            name = signal.Signals(number).name
            raise InputError(f"a LocalFleet's worker is a thread, which cannot take {name}: use a Fleet for this test")

    def wait(self, timeout: float = 60) -> int:
        fault = self._thread.stopped.result(timeout)
        if self._was_killed:
            return -signal.SIGKILL
        return 1 if fault else 0

    def _close_log(self) -> None:
        for logger in (logging.root, logging.getLogger("jazz_workers")):
            logger.removeHandler(self._handler)
        self._handler.close()


def _with_long_lease(settings: Settings) -> Settings:
    worker = settings.file.worker.model_copy(update={"lease_ms": LEASE_MS})
    return replace(settings, file=settings.file.model_copy(update={"worker": worker}))
