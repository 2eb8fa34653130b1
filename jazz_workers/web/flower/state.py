"""What Flower's pages show, set from the store.

Celery's events cannot keep it true: a worker that is killed sends none, a run can be cancelled with no worker, and a
task's state never goes back, as a run's does when it is resumed. So each run's task is simply set to what the run is.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from celery.events.state import Task, Worker
from flower.events import EventsState

from jazz_workers.celery import node_name
from jazz_workers.client.admin.monitoring import RunSnapshot
from jazz_workers.core.api_models import WorkerInfo
from jazz_workers.core.labels import cost_of, count, status_of

MAX_RUNS = 20_000
#: How long after a look at the store its figures are still shown.
CURRENT_FOR_S = 10
#: Celery has no state for a task that waits with no worker.
_STATES = {
    "queued": "RECEIVED",
    "running": "STARTED",
    "waiting": "WAITING",
    "succeeded": "SUCCESS",
    "failed": "FAILURE",
    "cancelled": "REVOKED",
}
#: For each final state: the field that holds its time, after which its event and its worker's counter are named.
_ENDINGS = {"SUCCESS": "succeeded", "FAILURE": "failed", "REVOKED": "revoked"}


class FleetState(EventsState):  # type: ignore[misc]
    def __init__(self, inspected: dict[str, Any], inspect: Callable[[str], object]) -> None:
        """`inspected` is Flower's cache of the workers' own answers, and `inspect` asks one of them afresh."""
        super().__init__(max_tasks_in_memory=MAX_RUNS)
        self._inspected = inspected
        self._inspect = inspect

    def show_workers(self, workers: Sequence[WorkerInfo]) -> None:
        live = {node_name(worker.name): worker for worker in workers}
        for name in self._inspected.keys() - live.keys():
            del self._inspected[name]
        for name, worker in list(self.workers.items()):
            if worker.heartbeats and name not in live:
                self._tell("worker-heartbeat", name, active=0, loadavg=None)
                self._tell("worker-offline", name)
        for name, worker in live.items():
            if name not in self.workers or self.workers[name].pid != worker.pid or not self.workers[name].heartbeats:
                self._inspect(name)
            self._tell("worker-heartbeat", name, freq=CURRENT_FOR_S, active=worker.running, pid=worker.pid)

    def show_heartbeat(self, event: dict[str, Any]) -> None:
        """Take from a worker's own heartbeat what the store does not know."""
        if (worker := self.workers.get(event["hostname"])) and worker.alive:
            worker.update({name: event.get(name) for name in ("loadavg", "sw_ident", "sw_ver", "sw_sys")})

    def show_run(self, snapshot: RunSnapshot) -> None:
        run = snapshot.summary()
        created = run.created_at.timestamp()
        updated = run.updated_at.timestamp()
        if run.run_id not in self.tasks:
            family = {"parent_id": run.parent_id, "root_id": snapshot.root_id}
            self._tell("task-sent", "", uuid=run.run_id, name=run.agent, timestamp=created, **family)
        task = self.tasks[run.run_id]
        self._count(task, -1)
        state_before = task.state
        task.state = _STATES[run.status]
        task.worker = self._worker(node_name(snapshot.worker)) if snapshot.worker else None
        task.args = repr((run.run_id,))
        task.received = created
        task.timestamp = updated
        task.started = task.started or (updated if run.status == "running" else None)
        task.runtime = updated - created if run.finished else None
        # A title or an error's message may quote a prompt.
        task.result = f"{status_of(run)}, {count(run.iterations, 'iteration')}, {cost_of(run)}"
        task.exception = run.error_code
        for state, ending in _ENDINGS.items():
            setattr(task, ending, updated if state == task.state else None)
        self._count(task, +1)
        self.search_engine.upsert(task)
        if run.finished and task.worker and task.state != state_before:
            self.metrics.events.labels(task.worker.hostname, f"task-{_ENDINGS[task.state]}", task.name).inc()
            self.metrics.runtime.labels(task.worker.hostname, task.name).observe(task.runtime)

    def forget_run(self, run_id: str) -> None:
        self._count(self.tasks.pop(run_id), -1)
        self.search_engine.remove(run_id)

    def _worker(self, name: str) -> Worker:
        """Return Flower's record of a worker. One that is known only from the runs that it has ended is offline."""
        if name not in self.workers:
            self.workers[name] = Worker(name, active=0)
        return self.workers[name]

    def _count(self, task: Task, change: int) -> None:
        """A run counts once, for the worker that has it or that ended it."""
        if task.worker:
            counter = self.counter[task.worker.hostname]
            counter["task-received"] += change
            if task.state in _ENDINGS:
                counter[f"task-{_ENDINGS[task.state]}"] += change

    def _tell(self, kind: str, hostname: str, **fields: Any) -> None:
        now = time.time()
        self.event({"type": kind, "hostname": hostname, "timestamp": now, "local_received": now, "clock": 0, **fields})
