"""Celery's settings, and sending a hint.

A message holds a run id and nothing more. The store decides who drives a run, so a message that is lost, doubled
or late changes no outcome, and none of Celery's redelivery is wanted.
"""

import asyncio
import logging
from collections.abc import Sequence
from queue import Empty
from typing import Any

from celery import Celery, _state
from kombu import Exchange, Queue
from kombu.transport import redis as kombu_redis
from kombu.utils.json import dumps

from jazz_workers.config.redis_address import Address
from jazz_workers.store.redis.database import Hint
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.redis.pools import broker_pool

log = logging.getLogger(__name__)

TASK_NAME = "jazz.advance"
URGENT, NORMAL = 0, 1
#: A full Redis refuses a plain LPUSH, which would strand the accepted runs that change hands while it is full.
_PUSH_EVEN_IF_FULL = "#!lua flags=allow-oom\nreturn redis.call('LPUSH', KEYS[1], ARGV[1])"


class StoreChannel(kombu_redis.Channel):  # type: ignore[misc]
    """A channel to the Redis at the transport option `address`."""

    #: Otherwise a dropped connection puts the messages of running tasks back, or kills the worker trying to.
    do_restore = False

    def _get_pool(self, asynchronous: bool = False) -> Any:
        """Connect as the store does. Celery never sees the password, and so cannot log it."""
        address: Address = self.connection.client.transport_options["address"]
        self.keyprefix_fanout: str = self.keyprefix_fanout.format(db=address.db)
        pool = broker_pool(address)
        channel = self
        if asynchronous:

            class Polled(pool.connection_class):  # type: ignore[name-defined,misc]
                def disconnect(self, *args: Any, **kwargs: Any) -> None:
                    super().disconnect(*args, **kwargs)
                    if channel._registered:
                        channel._on_connection_disconnect(self)  # This takes its socket out of kombu's event loop.

            pool.connection_class = Polled
        return pool


class HintChannel(StoreChannel):
    def _put(self, queue: str, message: object, **options: Any) -> None:
        key = self._q_for_pri(queue, self._get_message_priority(message, reverse=False))
        with self.conn_or_acquire() as client:
            client.eval(_PUSH_EVEN_IF_FULL, 1, key, dumps(message))

    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            log.warning("dropped a queue entry that is not a Celery message: %r", error)
            raise Empty from error


class Transport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = HintChannel


def store_app(transport: type, address: Address, **transport_options: object) -> Celery:
    """Make a Celery app on the store's Redis, which no `CELERY_*` variable can point elsewhere."""
    app = Celery("jazz", set_as_current=False, fixups=[])
    app.backend_cls = "disabled"  # A setting would be overridden by CELERY_RESULT_BACKEND.
    app.conf.update(
        # These are placeholders, since `StoreChannel` connects. CELERY_BROKER_URL would override `broker_url`.
        broker_read_url="redis://store",
        broker_write_url="redis://store",
        broker_transport=f"{transport.__module__}:{transport.__name__}",
        broker_transport_options={
            "address": address,
            "ack_emulation": False,
            "max_retries": 0,
            "health_check_interval": 5,
            **transport_options,
        },
    )
    return app


def share_current_app() -> None:
    """Let a tool's `shared_task` find the application's Celery app, if this thread has made one.

    An app is current only on the thread that made it, and Celery's own worker makes it the default in the same way.
    """
    if _state.default_app is None or _state.default_app.main == "default":
        _state.get_current_app().set_default()


class Dispatcher:
    def __init__(self, address: Address, namespace: str, queues: Sequence[str] = ("default",)) -> None:
        """`queues` are those that a worker on this app would consume."""
        self._namespace = namespace
        self.app = store_app(Transport, address, priority_steps=[URGENT, NORMAL], sep="#")
        self.app.conf.update(
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            task_queues=[self.queue(name) for name in queues],
            task_default_queue=self.queue(queues[0]).name,
            task_acks_late=True,  # This is only so that a slot counts as taken.
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_prefetch_count_reduction=False,
            worker_enable_remote_control=False,  # `worker/celery_node.py` answers, in terms of runs and not of hints.
        )

    def queue(self, name: str) -> Queue:
        """Describe a queue. It is undeclared and on the anonymous exchange, so its lists are its only keys."""
        full_name = f"{self._namespace}:{Key.urgent_hints.value % name}"
        return Queue(full_name, Exchange(""), routing_key=full_name, no_declare=True)

    async def send(self, hints: Sequence[Hint]) -> None:
        await asyncio.to_thread(self._send, hints)

    def close(self) -> None:
        self.app.close()

    def _send(self, hints: Sequence[Hint]) -> None:
        try:
            for hint in hints:
                priority = URGENT if hint.urgent else NORMAL
                family = {"task_id": hint.run_id, "parent_id": hint.parent_id, "root_id": hint.root_id}
                self.app.send_task(TASK_NAME, [hint.run_id], queue=self.queue(hint.queue), priority=priority, **family)
        except Exception as error:  # kombu passes on redis-py's errors as well as its own.
            log.warning("a hint was not sent, and a sweep will send it again: %s", error)
