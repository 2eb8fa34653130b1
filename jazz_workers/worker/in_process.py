"""A worker on a thread of the caller's process. It leaves that process's signals, streams and exit alone."""

import asyncio
import os
import socket
from collections.abc import Sequence
from concurrent.futures import Future

from jazz_workers.config.redis_address import Address
from jazz_workers.config.settings import Settings
from jazz_workers.dispatch import Dispatcher
from jazz_workers.store.workers.leases import Identity
from jazz_workers.threads import start_thread
from jazz_workers.worker.intervals import Intervals
from jazz_workers.worker.list_consumer import ListConsumer
from jazz_workers.worker.worker import Worker


class InProcessWorker:
    """Making one starts it, and returns when it is ready for work. An error in its settings is raised then."""

    def __init__(
        self,
        settings: Settings,
        address: Address,
        name: str,
        queues: Sequence[str],
        concurrency: int,
        intervals: Intervals,
    ) -> None:
        self._settings = settings
        self._address = address
        self._identity = Identity(name, socket.gethostname(), os.getpid(), tuple(queues), concurrency)
        self._intervals = intervals
        self._ready: Future[Worker] = Future()
        #: Done when the worker has retired. Its result is the fault that made it stop by itself, if one did.
        self.stopped: Future[str | None] = Future()
        start_thread("worker", lambda: asyncio.run(self._live()))
        self.worker = self._ready.result()

    async def _live(self) -> None:
        """The worker counts as stopped when this returns, though its loop lingers until its last tool has returned."""
        try:
            self.stopped.set_result(await self._serve())
        except Exception as error:
            self.stopped.set_exception(error)
            if not self._ready.done():
                self._ready.set_exception(error)

    async def _serve(self) -> str | None:
        settings = self._settings
        identity = self._identity
        dispatcher = Dispatcher(self._address, settings.namespace)
        consumer = ListConsumer(self._address, settings.namespace, identity.queues, identity.concurrency)
        try:
            worker = Worker(settings, self._address, identity, consumer, dispatcher.send, self._intervals)
            await worker.start_up(warm_up=False)
            serving = asyncio.create_task(worker.serve())
            await asyncio.wait([serving, asyncio.create_task(worker.ready.wait())], return_when="FIRST_COMPLETED")
            self._ready.set_result(worker)
            return await serving
        finally:
            dispatcher.close()
