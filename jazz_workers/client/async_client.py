"""`AsyncClient`, which submits runs and finds them. `Client` is the same without `await`."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

from jazz_workers.client import finding
from jazz_workers.client.connection import Connection
from jazz_workers.client.finding import RunFilters, When
from jazz_workers.config.agent_objects import AgentObject, FlowObject, compiled_of
from jazz_workers.config.run_options import AgentChoice, FlowOptions, StartOptions, SubmitOptions
from jazz_workers.config.settings import load_settings
from jazz_workers.core.api_models import (
    Approval,
    Conversation,
    Deleted,
    FleetInfo,
    Grant,
    Message,
    Reminder,
    RunList,
    RunSummary,
    UsageRow,
)
from jazz_workers.core.choices import OutputT
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.errors import InputError
from jazz_workers.store.billing import ledger
from jazz_workers.store.runs.conversation_list import conversations_before
from jazz_workers.store.runs.run_filter import END_OF_TIME_MS
from jazz_workers.store.schedules.timers import Timers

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
        self._connection = Connection(self._settings, own_worker)

    @property
    def embedded(self) -> bool:
        """Whether this client uses the private Redis of `JAZZ_HOME`."""
        return self._settings.address is None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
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

        created, arrival = await self._connection.build(prompt, options)
        return await self._connection.start(
            created,
            arrival,
            detach=bool(options.get("detach")),
            has_own_approvers="approvers" in options,
            agent=compiled_of(options.get("agent")),
            parse=output_parser(options),
        )

    async def start(
        self, flow: FlowObject[OutputT] | str, input: Mapping[str, Any] | None = None, **options: Unpack[FlowOptions]
    ) -> "AsyncRun[OutputT]":
        """Start a flow, with a dict of its parameters. Once this returns, the run is stored."""
        from jazz_workers.config.typed_options import output_parser

        created, arrival = await self._connection.build_flow(flow, input, options)
        return await self._connection.start(
            created,
            arrival,
            detach=bool(options.get("detach")),
            has_own_approvers="approvers" in options,
            agent=compiled_of(flow),
            parse=output_parser(cast(SubmitOptions, {"agent": flow})),
        )

    async def get(self, run_id: str | None = None, *, key: str | None = None, principal: str = OPERATOR) -> "AsyncRun":
        """Find a run by its id, by a prefix that only its id has, or by a principal's idempotency key."""
        if (run_id is None) == (key is None):
            raise InputError("give either a run's id or its key")
        session = await self._connection.session()
        if key is not None:
            from jazz_workers.client.validation import check_key

            check_key(key)
            return await self._connection.run(await session.journals.run_with_key(principal, key))
        return await self._connection.run(await session.runs.resolve(str(run_id)))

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
        runs = await finding.find_runs(await self._connection.session(), status, filters, limit, before)
        if runs.partial:
            log.warning("%s", runs.partial)
        return runs

    async def unattended(self) -> list[RunSummary]:
        """List the unfinished runs, among the newest thousand, whose queue no worker serves."""
        session = await self._connection.session()
        return await finding.find_runs(session, (), {"unattended": True}, finding.MAX_LIST_LIMIT, None)

    async def conversations(self, *, limit: int = 50, until: When | None = None) -> list[Conversation]:
        """List conversations, the most recently used first. For the next page, give the last one's time as `until`."""
        session = await self._connection.session()
        until_ms = finding.to_ms(self._settings, "until", until) if until else END_OF_TIME_MS
        return await conversations_before(
            session.db, session.archive, session.runs, until_ms, finding.check_limit(limit)
        )

    async def messages(self, conversation: str) -> list[Message]:
        """Return all that was written and answered in a conversation, oldest first."""
        return await finding.read_messages(
            await self._connection.session(), _checked("a conversation's id", conversation)
        )

    async def delete_conversation(self, conversation: str) -> Deleted:
        """Delete a conversation for good, with its runs and grants. Unfinished runs are cancelled first."""
        from jazz_workers.client.deletion import Deletion

        return await Deletion(await self._connection.session()).of_conversation(
            _checked("a conversation's id", conversation)
        )

    async def erase(self, *, principal: str) -> Deleted:
        """Delete everything of one principal for good. Unfinished runs are cancelled first."""
        from jazz_workers.client.deletion import Deletion

        return await Deletion(await self._connection.session()).of_principal(_checked("a principal", principal))

    async def conversation(self, conversation: str, *, unfinished: bool = False) -> list[RunSummary]:
        """List a conversation's runs, oldest first. With `unfinished`, only the active one and those behind it."""
        session = await self._connection.session()
        list_headers = session.runs.unfinished_in if unfinished else session.runs.turns
        return [header.summary() for header in await list_headers(conversation)]

    async def approvals(self) -> list[Approval]:
        """List up to a thousand of the fleet's pending approvals and questions, the soonest to expire first."""
        session = await self._connection.session()
        return await session.approvals.pending()

    async def approval(self, approval_id: str) -> Approval:
        """Return an approval. If it is no longer pending, it says who decided it, when and why."""
        session = await self._connection.session()
        return await session.approvals.get(_approval_id(approval_id))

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
        return await session.approvals.decide(
            _approval_id(approval_id),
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
        return await session.approvals.decide(_approval_id(approval_id), "denied", principal, said)

    async def answer(self, question_id: str, text: str, *, principal: str = OPERATOR) -> Approval:
        """Answer a question that a run has asked."""
        from jazz_workers.client.validation import check_text

        said = check_text(self._settings, "answer", text)
        session = await self._connection.session()
        return await session.approvals.decide(_approval_id(question_id), "answered", principal, said)

    async def grants(self, scope: str | None = None) -> list[Grant]:
        """List what "always" has granted: everywhere, or in one conversation or lone run."""
        session = await self._connection.session()
        return await session.grants.of(scope)

    async def revoke(self, scope: str, key: str | None = None) -> list[Grant]:
        """Take back one grant of a conversation or lone run, or all of them. Returns what was taken back."""
        session = await self._connection.session()
        revoked = [grant for grant in await session.grants.of(scope) if scope and key in (None, grant.key)]
        await session.grants.revoke(revoked)
        return revoked

    async def remind(
        self, request: str, *, deliver: str, principal: str = OPERATOR, key: str | None = None
    ) -> Reminder:
        """Send a text to a chat later. The request is a time and then the text, as in `tomorrow 9:00 call the bank`."""
        from jazz_workers.client.validation import check_address, check_key, check_text
        from jazz_workers.core.schedule.reminder_requests import read_request

        check_key(key)
        timers = await self._timers(principal)
        at, text = read_request(check_text(self._settings, "reminder", request), await timers.now())
        if isinstance(at, str):
            raise InputError("a reminder that recurs is set in its chat, with /remind; elsewhere, schedule a workflow")
        _, router = await self._connection.open()
        queue = await router.any_shared_queue()
        return await timers.remind(at, text, check_address(deliver), queue, key)

    async def reminders(self, deliver: str, *, principal: str = OPERATOR) -> list[Reminder]:
        """List a principal's reminders in one chat, the soonest first."""
        from jazz_workers.client.validation import check_address

        timers = await self._timers(principal)
        return await timers.reminders(check_address(deliver))

    async def timezone(self, name: str | None = None, *, principal: str = OPERATOR) -> str:
        """Return the zone in which a principal's times are read. With `name`, set it first."""
        timers = await self._timers(principal)
        if name is not None:
            await timers.set_zone(str(name))
        return (await timers.zone()).key

    async def usage(self, days: int = 30) -> list[UsageRow]:
        """List the fleet's spend by day (in UTC), agent and model, newest first."""
        if not (isinstance(days, int) and 1 <= days <= ledger.KEPT_DAYS):
            raise InputError(f"days: should be from 1 to {ledger.KEPT_DAYS}")
        session = await self._connection.session()
        return await ledger.usage(session.db, days)

    async def fleet(self) -> FleetInfo:
        """Return the workers that are ready, the queues, the concurrency limits in use and the bridges."""
        session = await self._connection.session()
        return await session.leases.fleet()

    async def _timers(self, principal: str) -> Timers:
        session = await self._connection.session()
        return Timers(session.db, session.runs, session.journals, self._settings, _checked("a principal", principal))


def _checked(what: str, name: str) -> str:
    from jazz_workers.client.validation import check_name

    return check_name(what, name)


def _approval_id(given: str) -> str:
    return str(given).strip().lower().replace("\0", "?").encode(errors="replace").decode()
