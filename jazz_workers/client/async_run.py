"""`AsyncRun`: all that can be done with one run."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any, Generic, Unpack

from jazz_workers.client import event_stream, run_control
from jazz_workers.client.deletion import Deletion
from jazz_workers.client.queue_router import QueueRouter
from jazz_workers.client.scope import WHOLE_FLEET, Scope
from jazz_workers.client.sent_requests import sent_request
from jazz_workers.client.session import Session
from jazz_workers.client.validation import check_key, check_signal, check_text
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import ForkOptions, LimitOptions
from jazz_workers.config.value_types import Misfit
from jazz_workers.core.api_models import Approval, Deleted, RunInfo, RunSummary, SentRequest
from jazz_workers.core.choices import OutputT
from jazz_workers.core.journal.entries import OPERATOR, Steered
from jazz_workers.core.journal.events import Event, event_of, position_of
from jazz_workers.core.labels import wait_label
from jazz_workers.errors import InputError, RunConflict, WaitTimeout
from jazz_workers.store.runs.journal_store import Arrival
from jazz_workers.store.runs.run_ids import new_run_id

ParseOutput = Callable[[RunInfo], Any]


class AsyncRun(Generic[OutputT]):
    """A handle on a run. It holds no state, so it is never out of date."""

    def __init__(
        self,
        run_id: str,
        session: Session,
        attendant: QueueRouter,
        parse: ParseOutput | None = None,
        *,
        scope: Scope = WHOLE_FLEET,
    ) -> None:
        self.id = run_id
        self._session = session
        self._router = attendant  # The parameter keeps its released name.
        self._parse = parse
        self._scope = scope

    def __repr__(self) -> str:
        return f"<run {self.id}>"

    async def info(self) -> RunInfo[OutputT]:
        """Return the run object as it is now."""
        info = self._scope.shown(await run_control.describe(self._session, self.id))
        if not (self._parse and info.status == "succeeded" and info.answer is not None):
            return info
        try:
            return info.model_copy(update={"output": self._parse(info)})
        except Misfit as error:
            cure = f"`get({self.id!r})` reads it as it is"
            raise RunConflict(f"the answer of run {self.id} does not have the output type ({error}); {cure}") from None

    async def request(self, iteration: int) -> SentRequest:
        """Return what the model was sent at an iteration, counted from 1."""
        return await sent_request(self._session, self.id, iteration)

    async def tool_result(self, call_id: str) -> str:
        """Return the whole result of a call, of which the model and the events may have got only a part."""
        return await run_control.tool_result(self._session, self.id, str(call_id))

    async def summary(self) -> RunSummary:
        """Return the status and the totals. Unlike `info`, this takes no longer for a long run."""
        return self._scope.shown((await self._session.runs.header(self.id)).summary())

    async def descendants(self) -> list[RunSummary]:
        """List the run's sub-agents and theirs, each before its own children."""
        return list(map(self._scope.shown, await run_control.descendants(self._session, self.id)))

    async def approvals(self) -> list[Approval]:
        """List the pending approvals and questions of this run and its descendants, oldest first."""
        return await self._session.approvals.pending(self.id)

    async def result(self, timeout: float | None = None) -> RunInfo[OutputT]:
        """Wait until the run has finished, and return the run object. Its `ok` says whether it went well.

        On the embedded Redis, waiting for a run that no worker serves makes this client's private worker take it.
        After `timeout` seconds this raises `WaitTimeout`, and the run is not cancelled.
        """
        if not isinstance(timeout, int | float | None):
            raise InputError(f"the timeout is a number of seconds, not {timeout!r}")
        try:
            async with asyncio.timeout(timeout):
                await event_stream.until_finished(self._session, self._router, self.id)
        except TimeoutError:
            info = await self.info()
            if not info.finished:
                why = f": it is {label}" if (label := wait_label(info)) else ""
                raise WaitTimeout(f"run {self.id} is still {info.status} after {timeout:g}s{why}") from None
        return await self.info()

    async def events(
        self, after: str | None = None, *, follow: bool = True, deltas: bool = False
    ) -> AsyncGenerator[Event]:
        """Yield the events after a cursor until the run has finished. Without `follow`, only those there are now.

        With `deltas`, also yield the text of a streamed run as it is written. Deltas are not stored.
        """
        position = 0 if after is None else position_of(after)
        header = await self._session.runs.header(self.id)
        run_control.check_readable(header)
        if position > header.position:
            raise InputError(f"run {self.id} has no event with the cursor {after}")
        if not follow:
            async with contextlib.aclosing(
                self._session.journals.records(self.id, position, header.position)
            ) as records:
                async for record in records:
                    yield event_of(self.id, record)
            return
        events = event_stream.follow(self._session, self._router, self.id, position, deltas)
        async with contextlib.aclosing(events):
            async for event in events:
                yield event

    async def cancel(self, *, force: bool = False, principal: str = OPERATOR) -> None:
        """Ask the run and its sub-agents to stop. Returns once that is stored, and this run starts no further step.

        A flow still takes the steps of its `finally` blocks, unless this is forced.
        """
        await run_control.cancel(self._session, self.id, self._scope.actor(principal), force=bool(force))

    async def signal(
        self, name: str, payload: Any = None, *, key: str | None = None, principal: str = OPERATOR
    ) -> None:
        """Send a signal, which is stored once this returns. Two with the same name and `key` count as one."""
        await self._session.journals.signal(
            self.id, check_signal(self._session.settings, name, payload, key, self._scope.actor(principal))
        )

    async def delete(self) -> Deleted:
        """Delete the run and its sub-agents for good, having cancelled them if they have not finished."""
        return await Deletion(self._session).of_run(self.id)

    async def resume(self, *, detach: bool = False, **limits: Unpack[LimitOptions]) -> None:
        """Go on from the last checkpoint: after a failure or a cancel, or because the run's worker is gone."""
        session = self._session
        router = self._router
        header = await session.runs.header(self.id)
        state = await run_control.load(session, header)
        new_limits = check_options(limits, LimitOptions).over(state.limits)
        run_control.check_resumable(state, new_limits)
        if not header.finished and await router.is_served(header.queue):
            return
        agent = router.agent_of(self.id)
        queue = await router.queue_for(state.created.agent.queue, detach=detach, run_id=self.id, agent=agent)
        if header.finished:
            await run_control.reopen(session, router, header, new_limits, queue, self._scope.actor(OPERATOR))
        else:
            await router.move(header, queue)

    async def steer(self, text: str, *, key: str | None = None, principal: str = OPERATOR) -> None:
        """Give the model a message at its next step. The run does not succeed without having seen it.

        Two messages of one principal with the same `key` count as one.
        """
        check_key(key)
        message = check_text(self._session.settings, "message", text)
        steered = Steered(text=message, principal=self._scope.actor(principal))
        await run_control.check_steerable(self._session, self.id)
        if not await self._session.journals.steer(self.id, steered, key):
            raise RunConflict(f"run {self.id} has finished, and did not get the message")

    async def answer(self, text: str, *, principal: str = OPERATOR) -> Approval:
        """Answer the oldest open question of this run or its descendants."""
        message = check_text(self._session.settings, "answer", text)
        question = run_control.oldest_question(self.id, await self.approvals())
        return await self._scope.decide(self._session, question.id, "answered", principal, message)

    async def fork(
        self, at: int, *, key: str | None = None, detach: bool = False, **options: Unpack[ForkOptions]
    ) -> "AsyncRun[OutputT]":
        """Start a new run that begins with this one's first `at` iterations. Their tools are not run again.

        Two forks of this run with the same `key` are one run.
        """
        check_key(key)
        checked = check_options(options, ForkOptions)
        source = await run_control.load(self._session, await self._session.runs.header(self.id))
        run_id = new_run_id()
        agent = self._router.agent_of(self.id)
        queue = await self._router.queue_for(source.created.agent.queue, detach=detach, run_id=run_id, agent=agent)
        # An application must hear of all that its tenants run, but not of a fork with which the operator debugs.
        keeps_webhook = self._scope.tenant is not None
        arrival = Arrival(queue, urgent=True, key=key and f"fork of {self.id}: {key}")
        run_id = await run_control.fork(
            self._session, source, at, checked, run_id, arrival, keeps_webhook=keeps_webhook
        )
        return AsyncRun(run_id, self._session, self._router, self._parse, scope=self._scope)
