"""The worker inside this process that serves `Agent` objects on the embedded Redis, since no other has their code.

It starts with the first run and stays until the process ends, so that resources are opened once. It takes only the
runs that this process gives it. If the settings change, as in a notebook, a new one takes its place.
"""

import concurrent.futures
import contextlib
import contextvars
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.threads import before_exit
from jazz_workers.tools.framework.agent_code import AgentCode


class _Host:
    def __init__(self, settings: Settings) -> None:
        from jazz_workers.client.private_worker import PRIVATE_PREFIX
        from jazz_workers.embedded.server import redis_address
        from jazz_workers.worker.in_process import InProcessWorker
        from jazz_workers.worker.intervals import Intervals

        self.settings = settings
        self.queue = f"{PRIVATE_PREFIX}{secrets.token_hex(6)}"
        self.users = 0
        with contextlib.ExitStack() as stack:
            address = stack.enter_context(redis_address(settings))
            slots = settings.file.worker.concurrency
            # It must not inherit the span or anything else of the caller that happens to start it.
            self.thread = contextvars.Context().run(
                InProcessWorker, settings, address, f"private-{os.getpid()}", [self.queue], slots, Intervals()
            )
            holding_redis = stack.pop_all()
        self.thread.stopped.add_done_callback(lambda _: holding_redis.close())

    def stop(self) -> None:
        self.thread.worker.drain()
        concurrent.futures.wait([self.thread.stopped])


@dataclass
class _Process:
    hosts: list[_Host] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)
    stops_at_exit: bool = False


_process = _Process()
os.register_at_fork(after_in_child=lambda: vars(_process).update(vars(_Process())))  # Threads do not survive a fork.

#: A local test fleet gives agents to its own workers. These do that, by the fleet's home.
local_fleets: dict[Path, Callable[[AgentCode, str], None]] = {}


@contextlib.contextmanager
def serve(settings: Settings, agent: AgentCode, run_id: str) -> Iterator[str | None]:
    """Give a run's agent to a worker of this process, and yield that worker's queue. With a fleet, yield None."""
    if settings.address:
        if add_to_workers := local_fleets.get(settings.home):
            add_to_workers(agent, run_id)
        yield None
        return
    host = _take(settings)
    try:
        host.thread.worker.add_agent(agent, run_id)
        yield host.queue
    finally:
        with _process.lock:
            host.users -= 1


def _take(settings: Settings) -> _Host:
    with _process.lock:
        for host in list(_process.hosts):
            if host.thread.stopped.done() or (host.settings != settings and not host.users):
                _process.hosts.remove(host)
                host.stop()
        found = next((host for host in _process.hosts if host.settings == settings), None)
        if not found:
            _process.hosts.append(found := _Host(settings))
        if not _process.stops_at_exit:
            _process.stops_at_exit = True
            before_exit(stop_all)
        found.users += 1
        return found


def stop_all() -> None:
    """Let the running steps finish, and close the resources. Unfinished runs wait to be submitted again."""
    while _process.hosts:
        _process.hosts.pop().stop()
