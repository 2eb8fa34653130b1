"""A worker's life: it starts, serves, drains and retires. `process.py` gives it a process of its own."""

import asyncio
import concurrent.futures
import contextlib
import logging
import math
from collections.abc import Callable, Coroutine
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from jazz_workers.config.redis_address import Address
from jazz_workers.config.settings import Settings
from jazz_workers.errors import RedisUnavailable
from jazz_workers.models.catalog.models_dev import keep_fresh
from jazz_workers.models.providers import Providers
from jazz_workers.runtime.claims import Claims
from jazz_workers.runtime.services import Services
from jazz_workers.store import published_agents
from jazz_workers.store.admission.permits import Admission
from jazz_workers.store.preflight.check import check_server
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database, SendHints
from jazz_workers.store.runs.header import Header
from jazz_workers.store.stores import Stores
from jazz_workers.store.workers.leases import Holdings, Identity
from jazz_workers.threads import ThreadPerCall
from jazz_workers.tools.framework.agent_code import AgentCode
from jazz_workers.tools.framework.registry import load_code
from jazz_workers.tools.toolbox import Toolbox
from jazz_workers.worker.consumer import Consumer
from jazz_workers.worker.intervals import Intervals
from jazz_workers.worker.janitor import Janitor
from jazz_workers.worker.lease import Lease
from jazz_workers.worker.lifespans import Lifespans
from jazz_workers.worker.webhooks import WebhookSender

if TYPE_CHECKING:
    from jazz_workers.runtime.tracing import Tracer

log = logging.getLogger(__name__)

TICK_EVERY_S = 0.1
RETIRE_TIMEOUT_S = 3
PUBLISH_EVERY_S = 60


class Worker:
    """It is made and run on one event loop. The methods named `on_*` are for its other threads."""

    def __init__(
        self,
        settings: Settings,
        address: Address,
        identity: Identity,
        consumer: Consumer,
        send_hints: SendHints,
        intervals: Intervals,
    ) -> None:
        #: Set once Redis lists this worker and its consumer takes hints.
        self.ready = asyncio.Event()
        self._identity = identity
        self._consumer = consumer
        self._loop = asyncio.get_running_loop()
        self._loop.set_default_executor(ThreadPerCall())
        self._grace_s = settings.file.worker.grace_ms / 1000
        self._out_of_grace = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots_taken = 0

        strict = settings.file.durability == "strict"
        db = Database(address, settings.namespace, send_hints, strict=strict)
        code = load_code(settings)
        defined = (*code.agents.values(), *code.flows.values())
        self._of_plugins = [each.definition.published for each in defined if each.definition.published]
        self._lifespans = Lifespans()
        self._services = Services(
            name=identity.name,
            settings=settings,
            stores=Stores(db, settings.file, settings.archive),
            admission=Admission(db, settings.file.budgets),
            providers=Providers(settings),
            tools=Toolbox(settings, db, code.tools),
            code=code,
            resources=MappingProxyType(self._lifespans.resources),
            tracer=_tracer(settings, identity.name),
            first_retry_pause_ms=intervals.first_retry_pause_ms,
        )
        self._claims = Claims(self._services, identity.queues, self._watch)
        self._janitor = Janitor(self._services.stores, settings.file, intervals)
        self._webhooks = WebhookSender(settings, self._services.stores)
        lease_db = Database(address, settings.namespace, send_hints, strict=strict)
        self._lease = Lease(lease_db, identity, settings.file.worker, intervals, self)

    async def start_up(self, *, warm_up: bool) -> None:
        """Check Redis, and with `warm_up`, load the model libraries that the first run would otherwise wait for."""
        services = self._services
        await check_server(services.db)  # A wrong address is an error now. Later it would count as an outage.
        await services.db.check_strict()
        for warning in await server.warnings(services.db):
            log.warning("%s", warning)
        if warm_up:
            await services.providers.warm_up()
        try:
            await self._lifespans.open(services.code.lifespans.values())
            await self._publish(replace=True)
        except BaseException:
            await self._lifespans.close()
            raise
        services.db.patience_s = math.inf

    async def serve(self) -> str | None:
        """Drive runs until told to drain. Returns the fault that made the worker stop by itself, if one did."""
        services = self._services
        background = (
            self._tick_forever(),
            self._publish_forever(),
            self._janitor.tidy_forever(),
            services.commands.watch_forever(services.runs, lambda: self._lease.id),
            keep_fresh(services.settings),
            services.judge.warm_up(),
        )
        chores = [asyncio.create_task(chore) for chore in background]
        sending = asyncio.create_task(self._webhooks.send_until_closed())
        chores.append(sending)
        self._lease.start()
        self._consumer.start(self)
        await services.draining.wait()
        await self._hand_over_runs()
        await asyncio.to_thread(self._lease.retire, RETIRE_TIMEOUT_S)
        if not services.fault:
            await self._webhooks.close(sending)
        for chore in chores:
            chore.cancel()
        await self._lifespans.close()
        await asyncio.gather(services.providers.close(), services.tools.aclose(), services.judge.close())
        await asyncio.wait(chores, timeout=RETIRE_TIMEOUT_S)
        await services.stores.archive.close()
        await services.db.close()
        if services.tracer:
            await asyncio.to_thread(services.tracer.close)
        if services.fault:
            log.error("%s stopped, and should be started again: %s", services.name, services.fault)
        else:
            log.info("%s stopped", services.name)
        return services.fault

    def add_agent(self, agent: AgentCode, run_id: str) -> None:
        """Take an agent of this process, for this run. It blocks until the resources of its modules are open."""

        async def add() -> None:
            self._services.code.add_caller(agent, run_id)
            await self._lifespans.open(list(self._services.code.lifespans.values()))

        asyncio.run_coroutine_threadsafe(add(), self._loop).result()

    def drain(self, grace_s: float | None = None) -> None:
        """Start no more steps, and give the running ones the grace time to finish. Any thread may call this."""
        grace_s = self._grace_s if grace_s is None else grace_s
        self._soon(lambda: self._loop.call_later(grace_s, self._out_of_grace.set))
        self._soon(self._services.draining.set)

    def abort(self) -> None:
        """Drop every run in the middle of its step and record nothing more, as a crash does. Any thread may call it."""

        def drop_runs() -> None:
            for task in self._tasks:
                task.cancel()
            self._out_of_grace.set()
            self._services.give_up("it was killed")

        self._soon(drop_runs)

    def on_consuming(self) -> None:
        self._lease.set_ready()

    def on_hint(self, run_id: str) -> None:
        """Returns when the run has been let go, so that its slot is taken for just that long."""
        if not self._services.draining.is_set():
            with contextlib.suppress(concurrent.futures.CancelledError):
                asyncio.run_coroutine_threadsafe(self._advance(run_id), self._loop).result()

    def on_news(self, run_id: str) -> None:
        self._soon(lambda: self._claims.notify(run_id))

    def on_renewed(self, lease: str, holdings: Holdings, *, ready: bool) -> None:
        if ready and not self.ready.is_set():
            identity = self._identity
            queues = ",".join(identity.queues)
            log.info("%s is ready: queues=%s concurrency=%d", identity.name, queues, identity.concurrency)
            self._soon(self.ready.set)
        if holdings.tokens and not self._out_of_grace.is_set():
            self._soon(lambda: self._track(self._claims.reconcile(lease, holdings)))

    def on_lost(self, lease: str) -> None:
        self._soon(lambda: self._claims.lose(lease))

    def on_fault(self, fault: str) -> None:
        self._soon(lambda: self._services.give_up(fault))

    def is_busy(self) -> bool:
        return self._slots_taken > 0 or bool(self._services.abandoned)

    async def _advance(self, run_id: str) -> None:
        await self.ready.wait()
        self._slots_taken += 1
        try:
            await self._track(self._claims.advance(run_id, self._lease.id))
        except Exception:
            log.exception("a hint could not be acted on: run=%s", run_id)
        finally:
            self._slots_taken -= 1

    def _watch(self, claimed: Header) -> contextlib.AbstractAsyncContextManager[None]:
        """Return the context in which a run is driven. A worker that has a process shows it to monitors."""
        return contextlib.nullcontext()

    async def _hand_over_runs(self) -> None:
        log.info("draining: running steps have up to %gs to finish", self._grace_s)
        self._lease.set_stopping(on_request=self._services.fault is None)
        self._consumer.stop_taking()
        self._claims.notify()
        self._loop.call_later(self._grace_s, self._out_of_grace.set)
        while self._tasks and not self._out_of_grace.is_set():
            await asyncio.wait(self._tasks, timeout=TICK_EVERY_S)
        self._out_of_grace.set()
        if self._tasks:
            log.warning("the grace time is over; steps still running are given up")
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=1)

    async def _publish(self, *, replace: bool) -> None:
        if self._of_plugins:
            redact = self._services.settings.redact
            agents = [each.model_copy(update={"instructions": redact(each.instructions)}) for each in self._of_plugins]
            await published_agents.publish(self._services.db, agents, replace=replace)

    async def _publish_forever(self) -> NoReturn:
        """Keep the agents' names alive, and bring them back to a Redis that has lost them."""
        while True:
            await asyncio.sleep(PUBLISH_EVERY_S)
            with contextlib.suppress(RedisUnavailable):
                await self._publish(replace=False)

    def _tick(self) -> None:
        """Show that the event loop is alive."""
        self._lease.tick()

    async def _tick_forever(self) -> NoReturn:
        while True:
            self._tick()
            self._services.parked_flows.tidy()
            await asyncio.sleep(TICK_EVERY_S)

    def _track(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _soon(self, callback: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback)


def _tracer(settings: Settings, name: str) -> "Tracer | None":
    """Make the tracer, if traces are wanted and the `tracing` extra is installed.

    The `worker` command insists on the extra. The worker that `run` brings along does without it, because the
    OpenTelemetry variables in a shell may be meant for another program.
    """
    if not settings.traces:
        return None
    try:
        from jazz_workers.runtime.tracing import Tracer
    except ModuleNotFoundError as error:
        log.warning("no traces are sent, since the extra `tracing` is not installed: %s", error)
        return None
    return Tracer(settings, name)
