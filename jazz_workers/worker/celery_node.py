"""A worker as Celery's monitors see it: it answers `celery inspect`, and sends events once it is asked to.

Celery's own answers and events would tell of hints, of which a run has many and whose ids need not be the run's. These
tell of runs, by id and agent and never by prompt. They have a thread and a connection of their own, so that nothing a
monitor does can hold up a run.
"""

import contextlib
import logging
import math
import os
import resource
import sys
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from importlib import metadata
from typing import Any, NoReturn

from celery.utils.sysinfo import load_average
from kombu import Connection, Producer

from jazz_workers.celery import monitor_app, node_name
from jazz_workers.config.redis_address import Address
from jazz_workers.core.labels import wait_label
from jazz_workers.dispatch import TASK_NAME, Dispatcher
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.run_index import Runs
from jazz_workers.store.workers.leases import Identity
from jazz_workers.threads import start_thread

log = logging.getLogger(__name__)

HEARTBEAT_EVERY_S = 2
SEND_EVERY_S = 0.2
IDLE_WAIT_S = 5
RECONNECT_AFTER_S = 1
LAST_EVENTS_TIMEOUT_S = 1
MAX_UNSENT_EVENTS = 10_000
#: Celery's other settings would show the password of Redis.
_SHOWN_SETTINGS = ("task_acks_late", "task_default_queue", "task_ignore_result", "worker_prefetch_multiplier")
_HANDED_OVER = "handed over"
_CURE = "A run is cancelled with `jazz-workers runs cancel`, and a worker is stopped with SIGTERM."

Fields = dict[str, Any]


class CeleryNode:
    def __init__(self, address: Address, namespace: str, identity: Identity, dispatcher: Dispatcher) -> None:
        self._app = monitor_app(address, namespace)
        self._address = address
        self._identity = identity
        self._name = node_name(identity.name)
        self._dispatcher = dispatcher
        self._started_at = time.monotonic()
        # The event loop writes these three, and the node's thread reads them.
        self._active: dict[object, Fields] = {}
        self._claims_by_agent = Counter[str]()
        self._unsent: deque[tuple[str, Fields]] = deque(maxlen=MAX_UNSENT_EVENTS)
        self._sends_task_events = False
        self._next_heartbeat_at: float | None = None  # It is None until a monitor has asked.

    def start(self) -> None:
        start_thread("celery-node", self._serve_forever)

    def sign_off(self) -> None:
        """Block for a moment while the last events go out, if a monitor is listening."""
        if self._next_heartbeat_at is None:
            return
        self._next_heartbeat_at = math.inf
        self._unsent.append(("worker-offline", self._heartbeat()))
        give_up_at = time.monotonic() + LAST_EVENTS_TIMEOUT_S
        while self._unsent and time.monotonic() < give_up_at:
            time.sleep(SEND_EVERY_S / 4)

    @contextlib.asynccontextmanager
    async def watch(self, runs: Runs, claimed: Header) -> AsyncIterator[None]:
        """Count a run as this worker's active task for the length of the block."""
        run_id = claimed.run_id
        agent = claimed.fields["agent"]
        task = {"name": agent, "root_id": claimed.fields["root_id"], "parent_id": claimed.fields.get("parent_id")}
        began = time.time()
        claim = object()  # A run can come back before its last claim has been cleared away.
        self._active[claim] = {"id": run_id, "args": [run_id], "kwargs": {}, "time_start": began, **task}
        self._claims_by_agent[agent] += 1
        self._tell("task-received", {"uuid": run_id, "args": repr((run_id,)), "kwargs": "{}", **task})
        self._tell("task-started", {"uuid": run_id})
        try:
            yield
        except BaseException:  # as when the worker's grace time is over
            self._tell("task-retried", {"uuid": run_id, "exception": _HANDED_OVER})
            raise
        finally:
            del self._active[claim]
        if self._sends_task_events:
            for header in await runs.in_redis([run_id]):
                kind, fields = _how_it_left(header, self._identity.name)
                self._tell(kind, {"uuid": run_id, "runtime": time.time() - began, **fields})

    def _tell(self, kind: str, fields: Fields) -> None:
        if self._sends_task_events:
            self._unsent.append((kind, fields))

    # The node's thread

    def _serve_forever(self) -> NoReturn:
        while True:
            try:
                with self._app.connection_for_read() as connection:
                    self._serve(connection)
            except Exception as error:  # The worker's own connection logs an outage.
                log.debug("Celery's monitors get no answer for now: %r", error)
            time.sleep(RECONNECT_AFTER_S)

    def _serve(self, connection: Connection) -> NoReturn:
        mailbox = self._app.control.mailbox(connection)
        mailbox.producer_pool = None  # Replies then go out on this connection.
        channel = connection.default_channel
        mailbox.Node(self._name, channel=channel, handlers=_Commands(self._commands())).listen()
        events = self._app.events.Dispatcher(connection, hostname=self._name, enabled=False, buffer_while_offline=False)
        producer = Producer(channel)
        while True:
            with contextlib.suppress(TimeoutError):
                connection.drain_events(timeout=IDLE_WAIT_S if self._next_heartbeat_at is None else SEND_EVERY_S)
            if self._next_heartbeat_at is not None and time.monotonic() >= self._next_heartbeat_at:
                self._next_heartbeat_at = time.monotonic() + HEARTBEAT_EVERY_S
                events.publish("worker-heartbeat", self._heartbeat(), producer)
            while self._unsent:
                events.publish(*self._unsent[0], producer)
                self._unsent.popleft()

    def _commands(self) -> dict[str, Callable[[], object]]:
        return {
            "ping": lambda: {"ok": "pong"},
            "stats": self._stats,
            "active": self._active_tasks,
            "active_queues": lambda: [self._dispatcher.queue(name).as_dict(True) for name in self._identity.queues],
            "registered": lambda: [TASK_NAME],
            "conf": lambda: {name: self._dispatcher.app.conf[name] for name in _SHOWN_SETTINGS},
            # A worker holds no run that it is not driving.
            "reserved": list,
            "scheduled": list,
            "revoked": list,
            "heartbeat": self._begin_heartbeats,
            "enable_events": lambda: self._set_task_events(enabled=True),
            "disable_events": lambda: self._set_task_events(enabled=False),
        }

    def _active_tasks(self) -> list[Fields]:
        whose = {"hostname": self._name, "worker_pid": os.getpid(), "type": TASK_NAME, "acknowledged": True}
        return [task | whose for task in self._active.copy().values()]

    def _stats(self) -> Fields:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        return {
            "pid": os.getpid(),
            "uptime": round(time.monotonic() - self._started_at),
            "total": dict(self._claims_by_agent),
            "pool": {"implementation": "asyncio", "max-concurrency": self._identity.concurrency},
            "prefetch_count": self._identity.concurrency,
            "broker": {"transport": "redis", "hostname": str(self._address), "virtual_host": str(self._address.db)},
            "rusage": {name.removeprefix("ru_"): getattr(usage, name) for name in dir(usage) if name.startswith("ru_")},
        }

    def _heartbeat(self) -> Fields:
        software = {"sw_ident": "jazz-workers", "sw_ver": metadata.version("jazz-workers"), "sw_sys": sys.platform}
        processed = sum(dict(self._claims_by_agent).values())
        load = {"active": len(self._active), "processed": processed, "loadavg": load_average()}
        return {"freq": HEARTBEAT_EVERY_S, **load, **software}

    def _begin_heartbeats(self) -> Fields:
        self._next_heartbeat_at = time.monotonic()
        return {"ok": "heartbeats are sent"}

    def _set_task_events(self, *, enabled: bool) -> Fields:
        self._sends_task_events = enabled
        if enabled and self._next_heartbeat_at is None:
            self._begin_heartbeats()
        return {"ok": f"task events {'enabled' if enabled else 'disabled'}"}


class _Commands:
    """The handlers of kombu's mailbox, by name. No command needs its arguments, and any other is refused."""

    def __init__(self, known: dict[str, Callable[[], object]]) -> None:
        self._known = known

    def __getitem__(self, name: str) -> Callable[..., object]:
        if name not in self._known:
            refusal = f"A Jazz worker knows only the commands {', '.join(self._known)}. {_CURE}"
            log.warning("refused Celery's command %.40r. %s", name, refusal)
            return lambda *_, **__: {"error": refusal}
        return lambda *_, **__: self._known[name]()


def _how_it_left(header: Header, worker_name: str) -> tuple[str, Fields]:
    """Return the event for a run that a worker has let go. In Celery's words, one that goes on later is retried."""
    run = header.summary()
    if not run.finished or header.last_worker != worker_name:
        return "task-retried", {"exception": wait_label(run) or _HANDED_OVER}
    if run.status == "succeeded":
        return "task-succeeded", {"result": run.status}
    return "task-failed" if run.status == "failed" else "task-revoked", {"exception": run.error_code}
