"""What lies behind an `AsyncClient`: its session with Redis and its queue router, both opened on first use."""

import asyncio
import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from jazz_workers.client.queue_router import QueueRouter
from jazz_workers.client.scope import WHOLE_FLEET, Scope
from jazz_workers.client.session import Session
from jazz_workers.config import test_fleets
from jazz_workers.config.agent_objects import CompiledAgent
from jazz_workers.config.run_options import FlowOptions, SubmitOptions
from jazz_workers.config.settings import Settings
from jazz_workers.core.journal.entries import Created
from jazz_workers.store.runs.cancellation import finalize_unowned
from jazz_workers.store.runs.journal_store import Arrival

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun, ParseOutput
    from jazz_workers.config.agents import Published


class Connection:
    def __init__(self, settings: Settings, own_worker: bool | None, *, is_default: bool) -> None:
        """`is_default` says that the caller has chosen neither a Redis nor an environment."""
        self.settings = settings
        self._is_default = is_default
        self._own_worker = own_worker
        self._stack = contextlib.AsyncExitStack()
        self._opening = asyncio.Lock()
        self._opened: tuple[Session, QueueRouter] | None = None

    async def open(self) -> tuple[Session, QueueRouter]:
        """Connect to Redis, unless that has been done."""
        async with self._opening:
            if self._opened is None:
                if self._is_default:
                    test_fleets.warn_if_not_used(self.settings.env)
                async with contextlib.AsyncExitStack() as stack:
                    session = await Session.open(self.settings, stack)
                    router = QueueRouter(session, self._own_worker)
                    stack.push_async_callback(router.close)
                    self._stack = stack.pop_all()
                    self._opened = (session, router)
            return self._opened

    async def session(self) -> Session:
        session, _ = await self.open()
        return session

    async def close(self) -> None:
        self._opened = None
        await self._stack.aclose()

    async def run(self, run_id: str, parse: "ParseOutput | None" = None, scope: Scope = WHOLE_FLEET) -> "AsyncRun":
        """Return a handle on the run with exactly this id."""
        from jazz_workers.client.async_run import AsyncRun  # It loads YAML, which listing runs should not wait for.

        return AsyncRun(run_id, *await self.open(), parse, scope=scope)

    async def published(self, name: str | None = None, *, detach: bool = False, flows: bool = False) -> "Published":
        """Return the agents or the flows of workers' plugins: the one with this name, or else all of them."""
        from jazz_workers.store import published_agents

        session, router = await self.open()
        if self.settings.file.plugins and await router.uses_private_worker("default", detach=detach):
            await router.queue_for("default", detach=detach)  # It publishes today's code as it starts.
        return await published_agents.find(session.db, name and name.strip().lower(), flows=flows)

    async def build(self, prompt: str, options: SubmitOptions, scope: Scope = WHOLE_FLEET) -> tuple[Created, Arrival]:
        """Check a caller's arguments and describe the run. Redis is asked only for an agent that has no file."""
        from jazz_workers.client.validation import agent_name_in, build_run, workspace_of
        from jazz_workers.config.agents import may_be_published

        name = agent_name_in(options)
        is_wanted = name and may_be_published(self.settings, workspace_of(options), name)
        published = await self.published(name, detach=bool(options.get("detach"))) if is_wanted else {}
        return build_run(self.settings, prompt, options, published, scope)

    async def build_flow(
        self, flow: object, input: object, options: FlowOptions, scope: Scope = WHOLE_FLEET
    ) -> tuple[Created, Arrival]:
        """Check a caller's arguments and describe a flow's run. Redis is asked only for a flow that is named."""
        from jazz_workers.client.validation import build_flow_run
        from jazz_workers.config.agents import provisional_flow

        published: Published = {}
        if isinstance(flow, str):
            published = await self.published(flow, detach=bool(options.get("detach")), flows=True)
            _, router = await self.open()
            if self.settings.address and not await router.is_served("default"):  # No one is there to say what exists.
                published = {**provisional_flow(flow), **published}
        return build_flow_run(self.settings, flow, input, options, published, scope)

    async def start(
        self,
        created: Created,
        arrival: Arrival,
        *,
        detach: bool,
        has_own_approvers: bool = False,
        agent: CompiledAgent | None = None,
        parse: "ParseOutput | None" = None,
        scope: Scope = WHOLE_FLEET,
    ) -> "AsyncRun":
        """Store a run that `build_run` has made, on a queue where a worker will take it if that can be arranged."""
        session, router = await self.open()
        await session.warn_of_risky_server()
        is_private = await router.uses_private_worker(arrival.queue, detach=detach, is_object=agent is not None)
        if is_private and not (created.agent.model or created.agent.is_flow):
            self.settings.default_model()  # The private worker has our settings, so raise now what it would raise.
        queue = await router.queue_for(arrival.queue, detach=detach, run_id=created.run_id, agent=agent)
        run_id = await session.journals.create(created, replace(arrival, queue=queue))
        if agent and run_id != created.run_id and not detach:
            await router.take_up(await session.runs.header(run_id), agent)
        if created.conversation_id and (active := await session.runs.active_in(created.conversation_id)):
            await finalize_unowned(session.runs, session.journals, active.run_id)  # This message may have stopped it.
        if created.deliver and not has_own_approvers:
            await router.check_delivery(created)
        if run_id != created.run_id and not created.conversation_id:
            await _warn_if_different(session, run_id, created)
        return await self.run(run_id, parse, scope)


async def _warn_if_different(session: Session, first_id: str, again: Created) -> None:
    """An idempotency key has found an earlier run. Say so if that was given something else."""
    first = await session.journals.created(first_id)
    differs = {
        "input" if again.agent.is_flow else "prompt": first.prompt != again.prompt,
        "agent": first.agent.name != again.agent.name,
        "context": first.context != again.context,
    }
    if other := " and ".join(name for name in differs if differs[name]):
        session.warn_once(f"this key already belongs to run {first_id}, which was given another {other}")


def connection_of(client: "AsyncClient") -> Connection:
    """The one way behind a client, which no tenant's has. It is a function, since a client's methods are public."""
    client._scope.refuse_tenant("this")  # noqa: SLF001
    return client._connection  # noqa: SLF001


def scoped_connection_of(client: "AsyncClient") -> tuple[Scope, Connection]:
    """The way behind any client, for code that asks the scope before it reads anything."""
    return client._scope, client._connection  # noqa: SLF001


async def session_of(client: "AsyncClient") -> Session:
    return await connection_of(client).session()
