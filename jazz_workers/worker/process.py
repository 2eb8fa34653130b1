"""A worker that has a process to itself: it consumes through Celery, obeys signals, and always manages to exit."""

import asyncio
import contextlib
import faulthandler
import gc
import logging
import math
import os
import resource
import signal
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from jazz_workers.config.redis_address import Address
from jazz_workers.config.settings import Settings
from jazz_workers.dispatch import Dispatcher
from jazz_workers.embedded.server import redis_address
from jazz_workers.logs import log_to_stderr, plugins_may_configure
from jazz_workers.store.runs.header import Header
from jazz_workers.store.workers.leases import Identity
from jazz_workers.threads import start_thread
from jazz_workers.worker.celery_consumer import CeleryConsumer
from jazz_workers.worker.celery_node import CeleryNode
from jazz_workers.worker.intervals import Intervals
from jazz_workers.worker.plugins import OnImport, import_plugins
from jazz_workers.worker.worker import RETIRE_TIMEOUT_S, Worker

if TYPE_CHECKING:
    from jazz_workers.worker.health import Health

log = logging.getLogger(__name__)

EXIT_TIMEOUT_S = 5
STUCK_LEASES = 3
STDERR = 2
COLLECT_AFTER_OBJECTS = 20_000  # Python's own figure is less than the objects of one step.
WANTED_OPEN_FILES = 10_240  # This is the most that macOS grants. Its default of 256 is too few for a few dozen runs.


class WorkerProcess(Worker):
    def __init__(self, settings: Settings, address: Address, identity: Identity, health: "Health | None") -> None:
        self._health = health
        self._was_signalled = False
        self._watchdog_set = -math.inf
        consumed = [*identity.queues, health.queue] if health else identity.queues
        self._dispatcher = Dispatcher(address, settings.namespace, consumed)
        consumer = CeleryConsumer(self._dispatcher, identity.name, consumed, identity.concurrency)
        self._node = CeleryNode(address, settings.namespace, identity, self._dispatcher)
        super().__init__(settings, address, identity, consumer, self._dispatcher.send, Intervals())

    async def run(self, *, warm_up: bool = True) -> str | None:
        """Start up and serve. Returns the fault that made the worker stop by itself, if one did."""
        await self.start_up(warm_up=warm_up)
        self._node.start()
        gc.freeze()  # Otherwise each full collection walks all that was imported, and stalls every run meanwhile.
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)  # A blocked loop would never run a handler of the loop's.
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, self._node.sign_off)
            if self._health:
                health = self._health.serving(self._dispatcher, self._services.db, self._takes_no_more)
                await stack.enter_async_context(health)
            return await self.serve()

    def drain(self, grace_s: float | None = None) -> None:
        """The process ends soon after the grace time, even if the event loop is stuck."""
        grace_s = self._grace_s if grace_s is None else grace_s
        _exit_within(grace_s + RETIRE_TIMEOUT_S + self._lifespans.max_closing_s + 2, status=1)
        super().drain(grace_s)

    def _tick(self) -> None:
        """Put off the exit that ends this process if its event loop stops.

        A tool that holds the GIL stops every Python thread. `faulthandler` waits in C, prints the stack of each
        thread, which shows the tool, and exits with status 1.
        """
        super()._tick()
        lease_s = self._services.settings.file.worker.lease_ms / 1000
        if time.monotonic() - self._watchdog_set >= lease_s / 10:
            self._watchdog_set = time.monotonic()
            faulthandler.dump_traceback_later(STUCK_LEASES * lease_s, file=STDERR, exit=True)

    async def _advance(self, run_id: str) -> None:
        await self.ready.wait()
        if self._health:
            self._health.consumed.set()
        await super()._advance(run_id)  # A health probe names no run, so it ends at once.

    def _watch(self, claimed: Header) -> contextlib.AbstractAsyncContextManager[None]:
        return self._node.watch(self._services.runs, claimed)

    def _takes_no_more(self) -> bool:
        return self._slots_taken >= self._identity.concurrency or self._services.draining.is_set()

    def _on_signal(self, *_: object) -> None:
        """The first signal drains the worker. The second gives up the running steps at once."""
        self.drain(0 if self._was_signalled else None)
        self._was_signalled = True


def run_worker(
    settings: Settings,
    name: str,
    queues: Sequence[str],
    concurrency: int,
    serve: Callable[[WorkerProcess], Awaitable[str | None]] = WorkerProcess.run,
    health: socket.socket | None = None,
    on_import: OnImport | None = None,
) -> int:
    """Returns the exit status. The process ends soon after, whatever threads its tools have left behind."""
    handler = log_to_stderr(settings)
    faulthandler.enable(STDERR)  # A plugin that crashes the interpreter then leaves its stack in the log.
    _allow_more_files()
    with plugins_may_configure(handler):
        import_plugins(settings, on_import)
    identity = Identity(name, socket.gethostname(), os.getpid(), tuple(queues), concurrency)

    async def main() -> str | None:
        if not health:
            return await serve(WorkerProcess(settings, address, identity, None))
        from jazz_workers.worker.health import Health

        return await serve(WorkerProcess(settings, address, identity, Health(health)))

    with redis_address(settings) as address:
        # `asyncio.run` would wait at the end for every task, and so for every tool that never returns.
        fault = asyncio.new_event_loop().run_until_complete(main())
    faulthandler.cancel_dump_traceback_later()
    logging.getLogger("asyncio").disabled = True  # It would list the tasks that are left.
    status = 1 if fault else 0
    _exit_within(EXIT_TIMEOUT_S, status)
    return status


def _exit_within(seconds: float, status: int) -> None:
    def exit_later() -> None:
        time.sleep(seconds)
        os._exit(status)

    start_thread("exit", exit_later)


def _allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_OPEN_FILES)
    if 0 <= soft < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (OSError, ValueError) as error:
            log.warning("this worker may open only %d files at once: %s", soft, error)
