"""The Celery app for monitors, as in `celery -A jazz_workers inspect ping`.

It carries remote control and events, and no tasks. They travel as Celery's always do, under a prefix in the namespace.
"""

import atexit
import contextlib
import fnmatch
import os
from functools import cache
from typing import Any

from celery import Celery
from kombu.transport import redis as kombu_redis

from jazz_workers.config.redis_address import Address
from jazz_workers.config.settings import load_settings
from jazz_workers.dispatch import StoreChannel, store_app
from jazz_workers.embedded.server import redis_address
from jazz_workers.errors import JazzError
from jazz_workers.store.redis.keys import Key, full_key

KEEP_REPLIES_MS = 60_000
#: The routing keys of all the events that a worker sends.
_EVENT_KEYS = (
    "worker.heartbeat",
    "worker.offline",
    *(f"task.{kind}" for kind in ("received", "started", "retried", "succeeded", "failed", "revoked")),
)
_ADD_AND_EXPIRE = "redis.call('SADD', KEYS[1], ARGV[1]) redis.call('PEXPIRE', KEYS[1], ARGV[2])"


class MonitorChannel(StoreChannel):
    """It needs no more of Redis than the store does, and leaves no key that lasts, however a process ends."""

    def _subscribe(self) -> None:
        """Name each channel. An ACL allows a pattern only if it has that very pattern."""
        channels = [
            self._get_publish_topic(exchange, routing_key)
            for exchange, wanted in map(self._fanout_queues.get, self.active_fanout_queues)
            for routing_key in (fnmatch.filter(_EVENT_KEYS, wanted) if wanted else [""])
        ]
        self.subclient.subscribe(channels)
        self._in_listen = self.subclient.connection

    def _new_queue(self, queue: str, auto_delete: bool = False, **_: object) -> None:
        """Leave out the queue's expiry, for which kombu would keep an index that never expires."""
        super()._new_queue(queue, auto_delete)

    def _queue_bind(self, exchange: str, routing_key: str, pattern: str, queue: str) -> None:
        if self.typeof(exchange).type == "fanout":  # A broadcast is published, and needs no table.
            self._fanout_queues[queue] = (exchange, routing_key.replace("#", "*"))
            return
        table = self.global_keyprefix + self.keyprefix_queue % exchange
        binding = self.sep.join([routing_key or "", pattern or "", queue])
        with self.conn_or_acquire() as client:
            client.eval(_ADD_AND_EXPIRE, 1, table, binding, KEEP_REPLIES_MS)

    def _put(self, queue: str, message: object, **options: Any) -> None:
        self._expires[queue] = KEEP_REPLIES_MS
        super()._put(queue, message, **options)
        del self._expires[queue]


class MonitorTransport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = MonitorChannel


def monitor_app(address: Address, namespace: str) -> Celery:
    return store_app(MonitorTransport, address, global_keyprefix=full_key(namespace, Key.celery, ""))


def node_name(worker_name: str) -> str:
    return f"jazz@{worker_name}"


def __getattr__(name: str) -> Celery:
    """Give Celery's command line its `app`. Importing this module reads no settings."""
    if name != "app":
        raise AttributeError(name)
    return _app_of_settings()


@cache
def _app_of_settings() -> Celery:
    until_exit = contextlib.ExitStack()
    atexit.register(until_exit.close)
    try:
        settings = load_settings(os.environ)
        app = monitor_app(until_exit.enter_context(redis_address(settings)), settings.namespace)
    except JazzError as error:
        raise SystemExit(f"error: {error}") from None
    app.Worker = _refuse_to_work
    return app


def _refuse_to_work(**_: object) -> None:
    raise SystemExit("error: this app is for monitors; start a worker with `jazz-workers worker`")
