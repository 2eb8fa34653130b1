"""Getting a worker for a run: the client's private worker where that is allowed, and otherwise a warning."""

import asyncio
import contextlib
import math
import time
from collections import Counter

from jazz_workers.client.private_worker import PRIVATE_PREFIX, PrivateWorker
from jazz_workers.client.session import Session
from jazz_workers.config.agent_objects import CompiledAgent
from jazz_workers.core.chats import is_webhook
from jazz_workers.core.journal.entries import OPERATOR, Created
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.errors import RedisUnavailable
from jazz_workers.store.runs.header import Header

FLEET_IS_FRESH_FOR_S = 0.5
MAX_LOOK_PAUSE_S = 30


class QueueRouter:
    def __init__(self, session: Session, own_worker: bool | None) -> None:
        self._session = session
        self._own_worker = own_worker
        self._private = PrivateWorker(session)
        self._may_use_private = session.settings.address is None and own_worker is not False
        self._borrowed: dict[str, str] = {}  # run → the shared queue it was taken from
        self._hosted: dict[str, CompiledAgent] = {}  # run → the `Agent` that a worker inside this process has for it
        self._hosts = contextlib.ExitStack()
        self._seen_served: dict[str, float] = {}  # queue → when it was last seen with a worker
        self._looked_at_children = -math.inf
        #: How many callers wait for each run's result.
        self.awaited: Counter[str] = Counter()

    async def uses_private_worker(self, shared: str, *, detach: bool, is_object: bool = False) -> bool:
        """Whether a run that belongs on the queue `shared` would go to the private worker instead."""
        return (
            self._may_use_private and not detach and (self._own_worker or is_object or not await self.is_served(shared))
        )

    async def queue_for(
        self, shared: str, *, detach: bool, run_id: str = "", agent: CompiledAgent | None = None
    ) -> str:
        """Return the queue for a run that belongs on `shared`, having started a worker for it if that is needed."""
        if agent and not detach and (queue := await self._host(run_id, agent)):
            return queue
        if await self.uses_private_worker(shared, detach=detach):
            await self._private.ensure_running()
            return self._private.queue
        await self.warn_if_unserved(shared)
        return shared

    def agent_of(self, run_id: str) -> CompiledAgent | None:
        return self._hosted.get(run_id)

    async def take_up(self, header: Header, agent: CompiledAgent) -> None:
        """Go on in this process with a run that an earlier one has left."""
        queue = await self._host(header.run_id, agent)
        if queue and not header.finished and not await self.is_served(header.queue):
            await self.move(header, queue)

    async def _host(self, run_id: str, agent: CompiledAgent) -> str | None:
        """Have a worker inside this process serve a run, and return its queue. With a fleet, this returns None."""
        if self._own_worker is False:
            return None
        with contextlib.ExitStack() as stack:
            if queue := await asyncio.to_thread(stack.enter_context, agent.serve(self._session.settings, run_id)):
                self._hosted[run_id] = agent
                self._hosts.push(stack.pop_all())
        return queue

    async def warn_if_unserved(self, queue: str) -> None:
        if not await self.is_served(queue):
            self._warn_unserved(queue)

    async def any_shared_queue(self) -> str:
        """Choose a queue for a run that any worker can do: `default`, unless only other queues have workers."""
        queues = (await self._session.leases.fleet()).queues
        served = [queue.name for queue in queues if queue.workers and not queue.name.startswith(PRIVATE_PREFIX)]
        chosen = "default" if "default" in served or not served else served[0]
        await self.warn_if_unserved(chosen)
        return chosen

    def _is_private(self, queue: str) -> bool:
        return queue == self._private.queue

    async def ensure_worker(self, header: Header) -> None:
        """See that a run has a worker, or warn. Call this now and then while following it.

        The private worker adopts a run from another queue only while a caller waits for that run's result.
        """
        adopt = self.awaited[header.run_id] > 0
        match header.fields.get("waiting_for"):
            case "conversation" if active := await self._session.runs.active_in(header.fields["conversation_id"]):
                # The run ahead of ours is adopted only to let it stop.
                await self._serve(active, adopt=adopt and "stopping" in active.fields)
            case "children" if self._is_time_to_look_at_children(header):
                await self._warn_if_children_unserved(header)
        await self._serve(header, adopt=adopt)

    def _is_time_to_look_at_children(self, parent: Header) -> bool:
        """Looking reads every child's hash, so it is done ever less often while a wait goes on."""
        waited_s = time.time() - parent.number("created_at") / 1000
        if time.monotonic() - self._looked_at_children < min(waited_s / 2, MAX_LOOK_PAUSE_S):
            return False
        self._looked_at_children = time.monotonic()
        return True

    async def _warn_if_children_unserved(self, parent: Header) -> None:
        for child in await self._session.runs.children(parent.run_id):
            if not child.finished and child.queue != parent.queue and not await self.is_served(child.queue):
                self._warn_unserved(child.queue)
            elif child.fields.get("waiting_for") == "children":
                await self._warn_if_children_unserved(child)

    async def _serve(self, header: Header, *, adopt: bool) -> None:
        may_adopt = adopt and self._may_use_private
        if agent := self._hosted.get(header.run_id):
            if not await self.is_served(header.queue):
                await self.take_up(header, agent)
        elif self._is_private(header.queue):
            await self._private.ensure_running()
        elif await self.is_served(header.queue) or (header.owned and not may_adopt):
            return
        elif may_adopt:
            await self._private.ensure_running()
            await self.move(header, self._private.queue)
        elif header.queue.startswith(PRIVATE_PREFIX):
            self._session.warn_once(
                f"no one drives this run; `jazz-workers runs resume {header.run_id}` goes on with it"
            )
        else:
            self._warn_unserved(header.queue)

    async def move(self, header: Header, queue: str) -> None:
        """Move a run to another queue. One that the private worker takes from a shared queue is put back by `close`."""
        moved = queue != header.queue and await self._session.runs.move(header.run_id, header.queue, queue)
        if moved and self._is_private(queue) and not header.queue.startswith(PRIVATE_PREFIX):
            self._borrowed[header.run_id] = header.queue

    async def is_served(self, queue: str) -> bool:
        now = time.monotonic()
        if now - self._seen_served.get(queue, -FLEET_IS_FRESH_FOR_S) >= FLEET_IS_FRESH_FOR_S:
            self._seen_served = {q.name: now for q in (await self._session.leases.fleet()).queues if q.workers}
        return queue in self._seen_served

    async def check_delivery(self, created: Created) -> None:
        """Warn if no bridge would deliver a run's messages, or if no one in its chat could approve its calls."""
        if is_webhook(str(created.deliver)):  # Workers send those.
            return
        service = str(created.deliver).partition(":")[0]
        if all(bridge.service != service for bridge in (await self._session.leases.fleet()).bridges):
            self._session.warn_once(f"no {service} bridge is running, so the run's messages wait for one")
        only_operator_approves = created.approvers == (OPERATOR,) and created.on_approval != "deny"
        if only_operator_approves and self._session.settings.bridge(service):
            self._session.warn_once(
                f"no one in that chat may approve this run's calls: list approvers under [{service}]"
            )

    async def close(self) -> None:
        if self._private.running:
            with contextlib.suppress(RedisUnavailable):
                await self._warn_if_private_worker_is_busy()
        await self._private.stop()
        await asyncio.to_thread(self._hosts.close)
        with contextlib.suppress(RedisUnavailable):
            for run_id, shared in self._borrowed.items():
                await self._session.runs.move(run_id, self._private.queue, shared)

    async def _warn_if_private_worker_is_busy(self) -> None:
        workers = (await self._session.leases.fleet()).workers
        if any(worker.running for worker in workers if self._private.queue in worker.queues):
            grace = format_duration(self._session.settings.file.worker.grace_ms)
            self._session.warn_once(
                f"the private worker stops with this client: its current steps get {grace} to finish, "
                "and then its runs wait to be resumed"
            )

    def _warn_unserved(self, queue: str) -> None:
        command = "jazz-workers worker" + ("" if queue == "default" else f" --queues {queue}")
        self._session.warn_once(f"no worker is on the queue {queue!r}, so the run waits; start one with `{command}`")
