"""`AsyncClient`, which submits runs and finds them. `Client` is the same without `await`."""

import copy
import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

from jazz_workers.client import finding
from jazz_workers.client.connection import Connection
from jazz_workers.client.finding import RunFilters, When
from jazz_workers.client.names import Id
from jazz_workers.client.scope import WHOLE_FLEET
from jazz_workers.client.tenant_options import BudgetOptions, TokenOptions, check_budget, create_token
from jazz_workers.config.agent_objects import AgentObject, FlowObject, compiled_of
from jazz_workers.config.run_options import AgentChoice, FlowOptions, StartOptions, SubmitOptions
from jazz_workers.config.settings import load_settings
from jazz_workers.core.api_models import (
    Approval,
    Budget,
    Conversation,
    Deleted,
    FleetInfo,
    Grant,
    Message,
    Reminder,
    RunList,
    RunSummary,
    Token,
    UsageRow,
)
from jazz_workers.core.choices import OutputT
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.core.tenants import qualified
from jazz_workers.errors import InputError, TokenNotFound
from jazz_workers.store.billing import ledger
from jazz_workers.store.runs.conversation_list import conversations_before
from jazz_workers.store.runs.run_filter import END_OF_TIME_MS
from jazz_workers.store.schedules.timers import Timers
from jazz_workers.store.tenants.budgets import set_budget
from jazz_workers.store.tenants.tokens import Tokens

# This and `validation` are imported where they are used, so that listing runs does not wait for YAML.
if TYPE_CHECKING:
    from jazz_workers.client.async_run import AsyncRun


log = logging.getLogger(__name__)


class AsyncClient:
    """Submits runs and finds them. Settings come from the environment and `jazz.toml`, as for the command line.

    `redis_url` wins over `JAZZ_REDIS_URL`, and `env` stands in for the whole environment. With the embedded Redis
    the client brings a private worker for runs that no other worker would take; `own_worker` makes that always
    or never. That worker stops with the client, and a run that is unfinished then waits to be resumed.
    """

    def __init__(
        self, redis_url: str | None = None, *, env: Mapping[str, str] | None = None, own_worker: bool | None = None
    ) -> None:
        chosen = {"JAZZ_REDIS_URL": redis_url} if redis_url else {}
        self._settings = load_settings({**(os.environ if env is None else env), **chosen})
        self._connection = Connection(self._settings, own_worker, is_default=env is None and not redis_url)
        self._scope = WHOLE_FLEET

    def tenant(self, name: Id, *, principal: Id | None = None) -> "AsyncClient":
        """Return a client that sees, and can name, only this tenant's things, or only those of one of its principals.

        It shares this client's connection, so it costs nothing to make, and closing it does nothing.
        """
        narrower = copy.copy(self)
        narrower._scope = self._scope.narrowed(name, principal)  # noqa: SLF001
        return narrower

    @property
    def embedded(self) -> bool:
        """Whether this client uses the private Redis of `JAZZ_HOME`."""
        return self._settings.address is None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        if not self._scope.tenant:
            await self._connection.close()

    @overload
    async def submit(
        self, prompt: str, *, output_type: type[OutputT], agent: AgentChoice = ..., **options: Unpack[StartOptions]
    ) -> "AsyncRun[OutputT]": ...
    @overload
    async def submit(
        self, prompt: str, *, agent: AgentObject[OutputT], **options: Unpack[StartOptions]
    ) -> "AsyncRun[OutputT]": ...
    @overload
    async def submit(self, prompt: str, **options: Unpack[SubmitOptions]) -> "AsyncRun": ...
    async def submit(self, prompt: str, **options: Unpack[SubmitOptions]) -> "AsyncRun":
        """Start a run. Once this returns, the prompt is stored. The keywords are the flags of `jazz-workers run`.

        In a conversation with an active run, the prompt steers that run by default, and that run is returned.
        """
        from jazz_workers.config.typed_options import output_parser

        created, arrival = await self._connection.build(prompt, options, self._scope)
        return await self._connection.start(
            created,
            arrival,
            detach=bool(options.get("detach")),
            has_own_approvers="approvers" in options,
            agent=compiled_of(options.get("agent")),
            parse=output_parser(options),
            scope=self._scope,
        )

    async def start(
        self, flow: FlowObject[OutputT] | str, input: Mapping[str, Any] | None = None, **options: Unpack[FlowOptions]
    ) -> "AsyncRun[OutputT]":
        """Start a flow, with a dict of its parameters. Once this returns, the run is stored."""
        from jazz_workers.config.typed_options import output_parser

        created, arrival = await self._connection.build_flow(flow, input, options, self._scope)
        return await self._connection.start(
            created,
            arrival,
            detach=bool(options.get("detach")),
            has_own_approvers="approvers" in options,
            agent=compiled_of(flow),
            parse=output_parser(cast(SubmitOptions, {"agent": flow})),
            scope=self._scope,
        )

    async def get(self, run_id: str | None = None, *, key: str | None = None, principal: str = OPERATOR) -> "AsyncRun":
        """Find a run by its id, by a prefix that only its id has, or by a principal's idempotency key."""
        if (run_id is None) == (key is None):
            raise InputError("give either a run's id or its key")
        session = await self._connection.session()
        if key is not None:
            from jazz_workers.client.validation import check_key

            check_key(key)
            found = await session.journals.run_with_key(self._scope.stored_principal(principal), key)
        else:
            found = await self._scope.run_id(session, str(run_id))
        return await self._connection.run(found, scope=self._scope)

    async def runs(
        self,
        status: str | Sequence[str] = (),
        *,
        limit: int = 50,
        before: str | None = None,
        **filters: Unpack[RunFilters],
    ) -> RunList:
        """List root runs, newest first. For the next page, give the list's `next_before` as `before`.

        If runs that match may be missing from the page, its `partial` says why, and that is logged as a warning.
        """
        runs = await finding.find_runs(await self._connection.session(), self._scope, status, filters, limit, before)
        if runs.partial:
            log.warning("%s", runs.partial)
        return runs

    async def unattended(self) -> list[RunSummary]:
        """List the unfinished runs, among the newest thousand, whose queue no worker serves."""
        session = await self._connection.session()
        return await finding.find_runs(session, self._scope, (), {"unattended": True}, finding.MAX_LIST_LIMIT, None)

    async def conversations(self, *, limit: int = 50, until: When | None = None) -> list[Conversation]:
        """List conversations, the most recently used first. For the next page, give the last one's time as `until`."""
        session = await self._connection.session()
        until_ms = finding.to_ms(self._settings, "until", until) if until else END_OF_TIME_MS
        found = await conversations_before(
            session.db, session.archive, session.runs, self._scope, until_ms, finding.check_limit(limit)
        )
        return list(map(self._scope.shown, found))

    async def messages(self, conversation: str) -> list[Message]:
        """Return all that was written and answered in a conversation, oldest first."""
        stored = self._scope.stored_conversation(conversation)
        return await finding.read_messages(await self._connection.session(), stored)

    async def delete_conversation(self, conversation: str) -> Deleted:
        """Delete a conversation for good, with its runs and grants. Unfinished runs are cancelled first."""
        from jazz_workers.client.deletion import Deletion

        stored = self._scope.stored_conversation(conversation)
        return await Deletion(await self._connection.session()).of_conversation(stored)

    async def erase(self, *, principal: Id | None = None, tenant: Id | None = None) -> Deleted:
        """Delete everything of a principal, a tenant or a tenant's principal for good, having cancelled its runs."""
        from jazz_workers.client.deletion import Deletion

        scope = self._scope if tenant is None else self._scope.narrowed(tenant, self._scope.principal)
        if principal is None and tenant is None:
            raise InputError("say whose data to erase: a principal, a tenant, or both")
        deletion = Deletion(await self._connection.session())
        if principal is None:
            return await deletion.of_tenant(scope.whole_tenant("erasing a tenant"))
        return await deletion.of_principal(scope.stored_principal(principal))

    async def conversation(self, conversation: str, *, unfinished: bool = False) -> list[RunSummary]:
        """List a conversation's runs, oldest first. With `unfinished`, only the active one and those behind it."""
        session = await self._connection.session()
        list_headers = session.runs.unfinished_in if unfinished else session.runs.turns
        headers = await list_headers(qualified(self._scope.name, conversation))
        return [self._scope.shown(header.summary()) for header in headers]

    async def approvals(self) -> list[Approval]:
        """List up to a thousand pending approvals and questions, the soonest to expire first."""
        session = await self._connection.session()
        return await (self._scope.approvals(session) if self._scope.tenant else session.approvals.pending())

    async def approval(self, approval_id: str) -> Approval:
        """Return an approval. If it is no longer pending, it says who decided it, when and why."""
        session = await self._connection.session()
        return await self._scope.approval(session, approval_id)

    async def approve(
        self,
        approval_id: str,
        *,
        always: bool = False,
        wider: bool = False,
        arguments: Mapping[str, Any] | None = None,
        principal: str = OPERATOR,
    ) -> Approval:
        """Let a call run. With `always`, its `grants` also cover later calls of this conversation.

        `wider` does that, and grants its `wider_grants` too. With `arguments`, the call runs with those in place of all
        the model's. Raises `AlreadyDecided` if the approval is no longer pending.
        """
        session = await self._connection.session()
        corrected = None
        if arguments is not None:
            from jazz_workers.config.typed_options import check_correction

            if always or wider:
                raise InputError("a corrected call can be approved only once: leave out `always`")
            corrected = check_correction(self._settings, await self.approval(approval_id), arguments)
        return await self._scope.decide(
            session,
            approval_id,
            "approved",
            principal,
            always=bool(always),
            wider=bool(wider),
            arguments=corrected,
        )

    async def deny(self, approval_id: str, reason: str | None = None, *, principal: str = OPERATOR) -> Approval:
        """Refuse a call. The model is told the reason."""
        from jazz_workers.client.validation import check_text

        said = check_text(self._settings, "reason", reason) if reason else None
        session = await self._connection.session()
        return await self._scope.decide(session, approval_id, "denied", principal, said)

    async def answer(self, question_id: str, text: str, *, principal: str = OPERATOR) -> Approval:
        """Answer a question that a run has asked."""
        from jazz_workers.client.validation import check_text

        said = check_text(self._settings, "answer", text)
        session = await self._connection.session()
        return await self._scope.decide(session, question_id, "answered", principal, said)

    async def grants(self, scope: str | None = None) -> list[Grant]:
        """List what "always" has granted: everywhere, or in one conversation or lone run."""
        session = await self._connection.session()
        return list(map(self._scope.shown, await self._scope.grants(session, scope)))

    async def revoke(self, scope: str, key: str | None = None) -> list[Grant]:
        """Take back one grant of a conversation or lone run, or all of them. Returns what was taken back."""
        session = await self._connection.session()
        revoked = [grant for grant in await self._scope.grants(session, scope) if scope and key in (None, grant.key)]
        await session.grants.revoke(revoked)
        return list(map(self._scope.shown, revoked))

    async def remind(
        self, request: str, *, deliver: str, principal: str = OPERATOR, key: str | None = None
    ) -> Reminder:
        """Send a text to a chat later. The request is a time and then the text, as in `tomorrow 9:00 call the bank`."""
        from jazz_workers.client.validation import check_deliver, check_key, check_text
        from jazz_workers.core.schedule.reminder_requests import read_request

        check_key(key)
        timers = await self._timers(principal)
        at, text = read_request(check_text(self._settings, "reminder", request), await timers.now())
        if isinstance(at, str):
            raise InputError("a reminder that recurs is set in its chat, with /remind; elsewhere, schedule a workflow")
        _, router = await self._connection.open()
        queue = await router.any_shared_queue()
        return await timers.remind(at, text, check_deliver(self._settings, deliver), queue, key)

    async def reminders(self, deliver: str, *, principal: str = OPERATOR) -> list[Reminder]:
        """List a principal's reminders in one chat, the soonest first."""
        from jazz_workers.client.validation import check_deliver

        timers = await self._timers(principal)
        return await timers.reminders(check_deliver(self._settings, deliver))

    async def timezone(self, name: str | None = None, *, principal: str = OPERATOR) -> str:
        """Return the zone in which a principal's times are read. With `name`, set it first."""
        timers = await self._timers(principal)
        if name is not None:
            await timers.set_zone(str(name))
        return (await timers.zone()).key

    async def usage(self, days: int = 30) -> list[UsageRow]:
        """List the spend by day (in UTC), tenant, agent and model, newest first."""
        if not (isinstance(days, int) and 1 <= days <= ledger.KEPT_DAYS):
            raise InputError(f"days: should be from 1 to {ledger.KEPT_DAYS}")
        tenant = self._scope.tenant and self._scope.whole_tenant("usage")
        return await ledger.usage((await self._connection.session()).db, days, tenant)

    async def set_budget(self, **limits: Unpack[BudgetOptions]) -> Budget:
        """Change this tenant's limits, from its runs' next steps on. None removes one, and one left out stays."""
        tenant = self._scope.whole_tenant("a budget")
        return await set_budget((await self._connection.session()).db, tenant, check_budget(limits))

    async def budget(self) -> Budget:
        """Return this tenant's limits, and how much of them is in use."""
        return await self.set_budget()

    async def create_token(self, **options: Unpack[TokenOptions]) -> Token:
        """Make a token with which this tenant can use the HTTP API. Its `secret` cannot be read again."""
        return await create_token(await self._connection.session(), self._scope, options)

    async def tokens(self) -> list[Token]:
        """List the tokens that have neither expired nor been revoked, oldest first."""
        return await Tokens((await self._connection.session()).db).of(self._scope)

    async def revoke_token(self, token_id: str) -> Token:
        """Make a token worthless at once. It is named by its id, or by its secret."""
        tokens = Tokens((await self._connection.session()).db)
        if not (token := await tokens.get(self._scope, str(token_id).strip())):
            raise TokenNotFound("there is no such token; it may have expired, or been revoked already")
        await tokens.revoke(token)
        return token

    async def fleet(self) -> FleetInfo:
        """Return the workers that are ready, the queues, the concurrency limits in use and the bridges."""
        self._scope.refuse_tenant("the state of the fleet")
        session = await self._connection.session()
        return await session.leases.fleet()

    async def _timers(self, principal: str) -> Timers:
        session = await self._connection.session()
        return Timers(
            session.db, session.runs, session.journals, self._settings, self._scope.stored_principal(principal)
        )
