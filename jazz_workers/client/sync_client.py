"""`Client` and `Run`: `AsyncClient` and `AsyncRun` for code that does not await. Threads may share them."""

import copy
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Generic, Self, Unpack, overload

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.finding import RunFilters, When
from jazz_workers.client.names import Id
from jazz_workers.client.portal import Portal
from jazz_workers.client.tenant_options import BudgetOptions, TokenOptions
from jazz_workers.config.agent_objects import AgentObject, FlowObject
from jazz_workers.config.run_options import (
    AgentChoice,
    FlowOptions,
    ForkOptions,
    LimitOptions,
    StartOptions,
    SubmitOptions,
)
from jazz_workers.core.api_models import (
    Approval,
    Budget,
    Conversation,
    Deleted,
    FleetInfo,
    Grant,
    Message,
    Reminder,
    RunInfo,
    RunList,
    RunSummary,
    SentRequest,
    Token,
    UsageRow,
)
from jazz_workers.core.choices import OutputT
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.core.journal.events import Event


class Run(Generic[OutputT]):
    """A handle on a run. Its methods are those of `AsyncRun`."""

    def __init__(self, run: AsyncRun[OutputT], portal: Portal) -> None:
        self.id = run.id
        self._run = run
        self._portal = portal

    def __repr__(self) -> str:
        return repr(self._run)

    def info(self) -> RunInfo[OutputT]:
        """Return the run object as it is now."""
        return self._portal.wait(self._run.info())

    def result(self, timeout: float | None = None) -> RunInfo[OutputT]:
        """Wait until the run has finished, well or not. Raises `WaitTimeout` after `timeout` seconds."""
        return self._portal.wait(self._run.result(timeout))

    def events(self, after: str | None = None, *, follow: bool = True, deltas: bool = False) -> Generator[Event]:
        """Yield the events after a cursor until the run has finished. Without `follow`, only those there are now."""
        events = self._run.events(after, follow=follow, deltas=deltas)
        try:
            while event := self._portal.wait(anext(events, None)):
                yield event
        except GeneratorExit:
            if not self._portal.closed:
                self._portal.wait(events.aclose())
            raise

    def cancel(self, *, force: bool = False, principal: str = OPERATOR) -> None:
        """Ask the run to stop. Returns once the request is stored."""
        self._portal.wait(self._run.cancel(force=force, principal=principal))

    def signal(self, name: str, payload: Any = None, *, key: str | None = None, principal: str = OPERATOR) -> None:
        """Send a signal, which is stored once this returns. Two with the same name and `key` count as one."""
        self._portal.wait(self._run.signal(name, payload, key=key, principal=principal))

    def delete(self) -> Deleted:
        """Delete the run and its sub-agents for good, having cancelled them if they have not finished."""
        return self._portal.wait(self._run.delete())

    def resume(self, *, detach: bool = False, **limits: Unpack[LimitOptions]) -> None:
        """Go on from the last checkpoint."""
        self._portal.wait(self._run.resume(detach=detach, **limits))

    def steer(self, text: str, *, key: str | None = None, principal: str = OPERATOR) -> None:
        """Give the model a message at its next step."""
        self._portal.wait(self._run.steer(text, key=key, principal=principal))

    def answer(self, text: str, *, principal: str = OPERATOR) -> Approval:
        """Answer the oldest open question of this run or its descendants."""
        return self._portal.wait(self._run.answer(text, principal=principal))

    def fork(
        self, at: int, *, key: str | None = None, detach: bool = False, **options: Unpack[ForkOptions]
    ) -> "Run[OutputT]":
        """Start a new run that begins with this one's first `at` iterations."""
        return Run(self._portal.wait(self._run.fork(at, key=key, detach=detach, **options)), self._portal)

    def request(self, iteration: int) -> SentRequest:
        """Return what the model was sent at an iteration, counted from 1."""
        return self._portal.wait(self._run.request(iteration))

    def tool_result(self, call_id: str) -> str:
        """Return the whole result of a call."""
        return self._portal.wait(self._run.tool_result(call_id))

    def summary(self) -> RunSummary:
        return self._portal.wait(self._run.summary())

    def descendants(self) -> list[RunSummary]:
        return self._portal.wait(self._run.descendants())

    def approvals(self) -> list[Approval]:
        return self._portal.wait(self._run.approvals())


class Client:
    """Submits runs and finds them. Its arguments and methods are those of `AsyncClient`."""

    def __init__(
        self, redis_url: str | None = None, *, env: Mapping[str, str] | None = None, own_worker: bool | None = None
    ) -> None:
        self._client = AsyncClient(redis_url, env=env, own_worker=own_worker)
        self._portal = Portal()
        self._is_a_tenants = False

    def tenant(self, name: Id, *, principal: Id | None = None) -> "Client":
        """Return a client that sees, and can name, only this tenant's things. Closing it does nothing."""
        narrower = copy.copy(self)
        narrower._client = self._client.tenant(name, principal=principal)  # noqa: SLF001
        narrower._is_a_tenants = True  # noqa: SLF001
        return narrower

    @property
    def embedded(self) -> bool:
        """Whether this client uses the private Redis of `JAZZ_HOME`."""
        return self._client.embedded

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        if not (self._portal.closed or self._is_a_tenants):
            try:
                self._portal.wait(self._client.close())
            finally:
                self._portal.close()

    @overload
    def submit(
        self, prompt: str, *, output_type: type[OutputT], agent: AgentChoice = ..., **options: Unpack[StartOptions]
    ) -> Run[OutputT]: ...
    @overload
    def submit(self, prompt: str, *, agent: AgentObject[OutputT], **options: Unpack[StartOptions]) -> Run[OutputT]: ...
    @overload
    def submit(self, prompt: str, **options: Unpack[SubmitOptions]) -> Run: ...
    def submit(self, prompt: str, **options: Unpack[SubmitOptions]) -> Run:
        """Start a run. Once this returns, the prompt is stored. The keywords are the flags of `jazz-workers run`."""
        return Run(self._portal.wait(self._client.submit(prompt, **options)), self._portal)

    def start(
        self, flow: FlowObject[OutputT] | str, input: Mapping[str, Any] | None = None, **options: Unpack[FlowOptions]
    ) -> Run[OutputT]:
        """Start a flow, with a dict of its parameters. Once this returns, the run is stored."""
        return Run(self._portal.wait(self._client.start(flow, input, **options)), self._portal)

    def get(self, run_id: str | None = None, *, key: str | None = None, principal: str = OPERATOR) -> Run:
        """Find a run by its id, by a prefix that only its id has, or by a principal's idempotency key."""
        return Run(self._portal.wait(self._client.get(run_id, key=key, principal=principal)), self._portal)

    def runs(
        self,
        status: str | Sequence[str] = (),
        *,
        limit: int = 50,
        before: str | None = None,
        **filters: Unpack[RunFilters],
    ) -> RunList:
        """List root runs, newest first. For the next page, give the list's `next_before` as `before`."""
        return self._portal.wait(self._client.runs(status, limit=limit, before=before, **filters))

    def conversations(self, *, limit: int = 50, until: When | None = None) -> list[Conversation]:
        """List conversations, the most recently used first."""
        return self._portal.wait(self._client.conversations(limit=limit, until=until))

    def messages(self, conversation: str) -> list[Message]:
        """Return all that was written and answered in a conversation, oldest first."""
        return self._portal.wait(self._client.messages(conversation))

    def delete_conversation(self, conversation: str) -> Deleted:
        """Delete a conversation for good, with its runs and grants."""
        return self._portal.wait(self._client.delete_conversation(conversation))

    def erase(self, *, principal: Id | None = None, tenant: Id | None = None) -> Deleted:
        """Delete everything of a principal, a tenant or a tenant's principal for good."""
        return self._portal.wait(self._client.erase(principal=principal, tenant=tenant))

    def unattended(self) -> list[RunSummary]:
        """List the unfinished runs whose queue no worker serves."""
        return self._portal.wait(self._client.unattended())

    def conversation(self, conversation: str, *, unfinished: bool = False) -> list[RunSummary]:
        return self._portal.wait(self._client.conversation(conversation, unfinished=unfinished))

    def approvals(self) -> list[Approval]:
        return self._portal.wait(self._client.approvals())

    def approval(self, approval_id: str) -> Approval:
        return self._portal.wait(self._client.approval(approval_id))

    def approve(
        self,
        approval_id: str,
        *,
        always: bool = False,
        wider: bool = False,
        arguments: Mapping[str, Any] | None = None,
        principal: str = OPERATOR,
    ) -> Approval:
        return self._portal.wait(
            self._client.approve(approval_id, always=always, wider=wider, arguments=arguments, principal=principal)
        )

    def deny(self, approval_id: str, reason: str | None = None, *, principal: str = OPERATOR) -> Approval:
        return self._portal.wait(self._client.deny(approval_id, reason, principal=principal))

    def answer(self, question_id: str, text: str, *, principal: str = OPERATOR) -> Approval:
        return self._portal.wait(self._client.answer(question_id, text, principal=principal))

    def grants(self, scope: str | None = None) -> list[Grant]:
        return self._portal.wait(self._client.grants(scope))

    def revoke(self, scope: str, key: str | None = None) -> list[Grant]:
        return self._portal.wait(self._client.revoke(scope, key))

    def remind(self, request: str, *, deliver: str, principal: str = OPERATOR, key: str | None = None) -> Reminder:
        return self._portal.wait(self._client.remind(request, deliver=deliver, principal=principal, key=key))

    def reminders(self, deliver: str, *, principal: str = OPERATOR) -> list[Reminder]:
        return self._portal.wait(self._client.reminders(deliver, principal=principal))

    def timezone(self, name: str | None = None, *, principal: str = OPERATOR) -> str:
        return self._portal.wait(self._client.timezone(name, principal=principal))

    def usage(self, days: int = 30) -> list[UsageRow]:
        return self._portal.wait(self._client.usage(days))

    def set_budget(self, **limits: Unpack[BudgetOptions]) -> Budget:
        """Change this tenant's limits. None removes one, and one left out stays."""
        return self._portal.wait(self._client.set_budget(**limits))

    def budget(self) -> Budget:
        return self._portal.wait(self._client.budget())

    def create_token(self, **options: Unpack[TokenOptions]) -> Token:
        """Make a token with which this tenant can use the HTTP API. Its `secret` cannot be read again."""
        return self._portal.wait(self._client.create_token(**options))

    def tokens(self) -> list[Token]:
        return self._portal.wait(self._client.tokens())

    def revoke_token(self, token_id: str) -> Token:
        return self._portal.wait(self._client.revoke_token(token_id))

    def fleet(self) -> FleetInfo:
        return self._portal.wait(self._client.fleet())
