"""Celery's consumer, on a thread of its own. Each task hands its run to the worker's event loop and waits."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer as DefaultConsumer

from jazz_workers.celery import node_name
from jazz_workers.dispatch import TASK_NAME, Dispatcher
from jazz_workers.threads import start_thread
from jazz_workers.worker.consumer import HintListener


class _EagerConsumer(DefaultConsumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Reconnect often and for ever. Celery's own pause grows to 30 s, which every run would have to wait out."""
        conn.ensure_connection(max_retries=None, interval_start=0.25, interval_step=0, interval_max=0.25)
        self.first_connection_attempt = False
        return conn


class _GuestPool(TaskPool):  # type: ignore[misc]
    """A pool of threads that changes none of the state that Celery keeps for the whole process.

    That state belongs to the application, whose tools may send tasks of its own and wait for their results.
    """

    task_join_will_block = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(self.limit, initializer=self.app.set_current)


class CeleryConsumer:
    def __init__(self, dispatcher: Dispatcher, name: str, queues: Sequence[str], concurrency: int) -> None:
        self._dispatcher = dispatcher
        self._name = name
        self._concurrency = concurrency
        self._queues = [dispatcher.queue(queue).name for queue in queues]
        self._controller: Any = None

    def start(self, listener: HintListener) -> None:
        def task(run_id: object) -> None:
            listener.on_hint(str(run_id))

        self._dispatcher.app.task(name=TASK_NAME, shared=False, lazy=False)(task)
        self._controller = self._dispatcher.app.WorkController(
            hostname=node_name(self._name),
            pool_cls=_GuestPool,
            consumer_cls=_EagerConsumer,
            concurrency=self._concurrency,
            queues=self._queues,
            ready_callback=lambda _: listener.on_consuming(),
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )

        def consume() -> None:
            self._dispatcher.app.set_current()  # That holds for this thread alone.
            try:
                self._controller.start()
            finally:
                listener.on_fault("its Celery consumer stopped")

        start_thread("celery", consume)

    def stop_taking(self) -> None:
        """Celery's own shutdown is not used: it sets a process-wide socket timeout under the tools still running."""
        consumer = self._controller.consumer
        for queue in self._queues:
            consumer.call_soon(consumer.cancel_task_queue, queue)
