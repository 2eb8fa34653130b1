"""Creating a run, and writing to its journal and its inbox."""

import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from jazz_workers.config.jazz_toml import ConfigFile
from jazz_workers.core.journal import compact
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import next_action
from jazz_workers.core.run.actions import Write
from jazz_workers.core.run.endings import finalize
from jazz_workers.core.run.kernel import Moment
from jazz_workers.core.run.last_word import relayed
from jazz_workers.core.run.signals import receipt_of
from jazz_workers.core.tenants import unqualified
from jazz_workers.errors import ArchiveUnavailable, InputError, RunConflict, RunNotFound
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.redis.script import Blob
from jazz_workers.store.runs.checkpoints import Checkpoints
from jazz_workers.store.runs.effects import effects_of, move_of, run_fields
from jazz_workers.store.runs.history import History, Past
from jazz_workers.store.runs.journal_reader import JournalReader, Loaded
from jazz_workers.store.runs.pages import Row, compress
from jazz_workers.store.runs.run_ids import looks_like_an_id
from jazz_workers.store.runs.scripts import (
    Checked,
    Commit,
    ConversationMessage,
    PostStatus,
    PostToInbox,
    SendSignal,
    Steer,
    Steering,
    Submit,
)

#: The messages that a run's model has yet to be sent, and those that wait for their turn in a conversation.
MAX_UNREAD_MESSAGES = 200
MAX_UNREAD_BYTES = 8 * 2**20
MAX_BACKLOG = 1000
MAX_SIGNALS_OF_A_NAME = 1000
MAX_SIGNALS = 5000
#: Redis's clock is taken to have been set when it is further than this from what a writer expects.
MAX_CLOCK_SKEW_MS = 10_000
_INBOX_IS_FULL = (
    f"the run has not yet read its earlier messages, and holds at most {MAX_UNREAD_MESSAGES} or "
    f"{MAX_UNREAD_BYTES >> 20} MB of them: send this one again when it has, or cancel the run"
)


class Fenced(Exception):
    """The run has another writer, or is not where this one left it. The writer must drop what it knows."""


@dataclass(frozen=True)
class Fence:
    """The right to append at one place. With no token, it holds only while the run has no owner."""

    run_id: str
    position: int
    token: str | None = None
    format: int = 1  # in which to write. Every journal can take the entries of format 1.


class Staged(NamedTuple):
    """Entries that their writer has folded already. They go before a commit's own, even if those are refused."""

    at_ms: int
    entries: list[e.Entry]


class Receipt(NamedTuple):
    """The answer to a commit."""

    written: bool  # False when a decision was refused because there is news
    fence: Fence  # for the next commit
    at_ms: int
    now_ms: int
    unread: Sequence[str]
    commit_id: str
    rows: list[Row]  # as they were stored
    others_waited_ms: int  # the longest wait among the ready runs of this run's queue


@dataclass(frozen=True)
class Timer:
    """When a reminder or a wake trigger starts, and among which others it waits until then."""

    at_ms: int
    group: str
    max_in_group: int
    #: The message of the `InputError` that is raised if the group is full.
    too_many: str


@dataclass(frozen=True)
class Arrival:
    """How a new run, or a message to a conversation, comes in."""

    queue: str
    urgent: bool = False
    key: str | None = None
    on_message: e.OnMessage = "steer"
    max_conversations: int | None = None
    timer: Timer | None = None
    workflow: str | None = None  # in whose history it is noted


class JournalStore(JournalReader):
    def __init__(self, db: Database, archive: Archive, config: ConfigFile) -> None:
        super().__init__(db, archive)
        self.history = History(db, archive, self)
        self._config = config

    async def create(
        self, created: e.Created, arrival: Arrival, *more: e.Entry, bodies: Mapping[str, str] | None = None
    ) -> str:
        """Store a new run, or give its prompt to the active run of its conversation.

        Returns the id of the run that has the prompt: the new one, the one that it steers, or the one that was first
        submitted with its idempotency key.
        """
        timer = arrival.timer
        if await self._is_an_archived_run(created.conversation_id):
            raise _is_a_run(created)
        texts, shared = _encode_all((created, *more), created.format)
        key = _scoped_key(created.principal, arrival.key) if arrival.key else None
        call = Submit(
            run=created.run_id,
            entries=texts,
            fields=_first_fields(created, arrival),
            bodies=_as_blobs(bodies, created.format),
            shared=shared,
            idempotency=key,
            has_archive=bool(key) and self._archive.exists,
            checked=None,
            message=_conversation_message(created, arrival),
            max_timers=timer.max_in_group if timer else None,
            workflow=arrival.workflow,
        )
        while (reply := await self._db.durable_script(call))["status"] == "check_archive":
            if first := await self._archived_run_of(key or ""):
                return first
            call.checked = Checked(at=reply["now"], archived_through=reply.get("archived_through", ""))
        if reply["status"] == "is_a_run":
            raise _is_a_run(created)
        if timer and reply["status"] == "too_many":
            raise InputError(timer.too_many)
        if reply["status"] == "inbox_full":
            raise InputError(_INBOX_IS_FULL)
        if reply["status"] == "backlog_full":
            cure = "send this one again when some are done"
            raise InputError(f"{MAX_BACKLOG:,} messages wait in this conversation, which is the limit: {cure}")
        return reply["run"]

    async def _is_an_archived_run(self, conversation: str | None) -> bool:
        cold = await self._archive.open() if conversation and looks_like_an_id(conversation) else None
        return bool(cold and conversation and await cold.runs.headers([conversation]))

    async def _archived_run_of(self, key: str) -> str | None:
        try:
            cold = await self._archive.open()
            return (await cold.runs.owned_key(self._db.key(Key.idempotency, key))).get("run") if cold else None
        except ArchiveUnavailable as error:
            raise ArchiveUnavailable(
                f"the idempotency key cannot be checked, so nothing was started: {error}"
            ) from error

    async def commit(
        self,
        fence: Fence,
        entries: Sequence[e.Entry],
        *,
        staged: Staged | None = None,
        consumed: int = 0,
        decision: bool = False,
        bodies: Mapping[str, str] | None = None,
        children: Sequence[e.Created] = (),
        unadmitted: str | None = None,
        run_name: str | None = None,
        writer_now_ms: int | None = None,
    ) -> Receipt:
        """Append `entries`, of which the first `consumed` came from the inbox, with all their effects.

        `scripts.Commit` explains the other arguments. Only a commit with bodies can raise `RedisFull`, and it has then
        written nothing.
        """
        kept = [entry for entry in entries if not isinstance(entry, e.Offered)]
        children_by_id = {child.run_id: child for child in children}
        texts, shared = _encode_all(kept, fence.format)
        staged_texts, _ = _encode_all(staged.entries if staged else (), fence.format)
        call = Commit(
            run=fence.run_id,
            id=secrets.token_hex(8),
            position=fence.position,
            token=fence.token,
            staged=staged
            and {
                "at": staged.at_ms,
                "entries": staged_texts,
                "effects": [effect for entry in staged.entries for effect in effects_of(entry, {}, run_name)],
            },
            entries=texts,
            shared=shared,
            consumed=consumed,
            decision=decision,
            unadmitted=unadmitted.lower() if unadmitted else None,
            writer_now=writer_now_ms,
            max_skew_ms=MAX_CLOCK_SKEW_MS,
            bodies=_as_blobs(bodies, fence.format),
            effects=[effect for entry in kept for effect in effects_of(entry, children_by_id, run_name)],
            move=move_of(kept[-1], self._config) if kept else None,
        )
        has_intent = any(isinstance(entry, e.ToolStarted) and not entry.is_harmless for entry in kept)
        send = self._db.durable_script if has_intent else self._db.script
        reply = await send(call, needs_room=bool(bodies))
        if reply["status"] == "fenced":
            raise Fenced(fence.run_id)
        if reply["status"] == "superseded":
            raise RunConflict(f"the conversation of run {fence.run_id} has gone on without it: fork the run instead")
        written = reply["status"] == "ok"
        rows = [Row(staged.at_ms, text) for text in staged_texts] if staged else []
        rows += [Row(reply["at"], text) for text in texts] if written else []
        after = Fence(fence.run_id, fence.position + len(rows), fence.token, fence.format)
        return Receipt(
            written, after, reply["at"], reply["now"], reply["inbox"], call.id, rows, reply["others_waited_ms"]
        )

    def checkpoints(self, loaded: Loaded, past: Past | None = None) -> Checkpoints:
        return Checkpoints(self._db, loaded, past)

    async def finalize(self, fence: Fence, ending: e.Ended | None = None) -> bool:
        """End a run that no driver works on: as cancelled if its inbox says so, or else with `ending`.

        Returns False if nothing was written, as when more news came. A cancelled parent does not end yet: it begins to
        wait for its children.
        """
        loaded = await self.load(fence.run_id, fence.position)
        state = loaded.state
        news = await self.inbox(fence.run_id)
        state.working_since_ms = None
        for entry in news:
            state.apply(entry, 0)
        state.orphan_steps()
        if (state.cancel or state.stopping) and isinstance(action := next_action(state, Moment(0)), Write):
            last = action.entries
        elif ending:
            last = finalize(state, ending)
        else:
            return False
        fence = replace(fence, format=state.created.format)
        receipt = await self.commit(fence, [*news, *last], consumed=len(news), decision=True)
        if receipt.written and isinstance(last[-1], e.Ended):
            for entry in last:
                state.apply(entry, receipt.at_ms)
            checkpoints = self.checkpoints(loaded)
            checkpoints.note(receipt.commit_id, receipt.rows)
            await checkpoints.save_if_due()
        return receipt.written

    async def post(self, run_id: str, entry: e.Entry, bodies: Mapping[str, str] | None = None) -> PostStatus:
        """Put an entry in a run's inbox, unless the run has ended."""
        call = PostToInbox(
            run=run_id,
            id=secrets.token_hex(8),
            entry=e.encode(entry),
            bodies=_as_blobs(bodies, 1),
            cancels=isinstance(entry, e.CancelRequested),
            forces=isinstance(entry, e.CancelRequested) and entry.is_forced,
        )
        send = self._db.script if isinstance(entry, e.Advice) else self._db.durable_script
        return (await send(call))["status"]

    async def steer(self, run_id: str, message: e.Steered, key: str | None = None) -> bool:
        """Give a run a user's message, once for its principal's key. Returns False if the run has ended."""
        receipt = _scoped_key(message.principal, key) if key else secrets.token_hex(8)
        reply = await self._db.durable_script(Steer(run=run_id, id=receipt, message=_steering(message)))
        if reply["status"] == "inbox_full":
            raise InputError(_INBOX_IS_FULL)
        return reply["status"] == "posted"

    async def signal(self, run_id: str, signal: e.Signalled) -> None:
        """Give a run a signal, or raise the reason why it cannot have it."""
        receipt = receipt_of(signal) or secrets.token_hex(8)
        call = SendSignal(
            run=run_id,
            receipt=receipt,
            name=signal.name,
            entry=e.encode(signal),
            max_of_name=MAX_SIGNALS_OF_A_NAME,
            max_in_all=MAX_SIGNALS,
        )
        match (await self._db.durable_script(call))["status"]:
            case "too_old":
                raise RunConflict(f"run {run_id} began under an older release, and takes no signals")
            case "too_many":
                limits = f"{MAX_SIGNALS_OF_A_NAME:,} signals of one name, and {MAX_SIGNALS:,} in all"
                raise InputError(f"up to {limits}, can wait for run {run_id}: send this one again later")
            case "ended" | "missing" if receipt not in (await self.load(run_id)).state.signals.seen:
                cure = "if it has failed, resume it and send the signal again"
                raise RunConflict(f"run {run_id} has finished, and did not get the signal {signal.name}: {cure}")

    async def run_with_key(self, principal: str, key: str) -> str:
        """Return the id of the run that a principal has submitted with an idempotency key."""
        scoped = _scoped_key(principal, key)
        found = await self._db.read("GET", self._db.key(Key.idempotency, scoped))
        if run_id := found.decode() if found else await self._archived_run_of(scoped):
            return run_id
        why = "it may have expired, or have been given with another principal"
        raise RunNotFound(f"no run of {unqualified(principal)} has the key {key!r}; {why}")

    async def inbox(self, run_id: str) -> list[e.Entry]:
        items = await self._db.read("LRANGE", self._db.key(Key.inbox, run_id), 0, -1)
        return [e.decode(item) for item in items]


def _is_a_run(created: e.Created) -> InputError:
    return InputError(f"{created.conversation_id} is a run, not a conversation; use `runs fork`")


def _encode_all(entries: Sequence[e.Entry], journal_format: int) -> tuple[list[str], dict[str, str]]:
    """Return the entries as they are stored, and the texts that they share with other runs."""
    encoded = [compact.encode(entry, journal_format) for entry in entries]
    return [each.text for each in encoded], {digest: text for each in encoded for digest, text in each.shared.items()}


def _as_blobs(bodies: Mapping[str, str] | None, journal_format: int) -> dict[str, Blob]:
    store = compress if journal_format > 1 else bytes
    return {call_id: Blob(store(body.encode())) for call_id, body in (bodies or {}).items()}


def _scoped_key(principal: str, key: str) -> str:
    """Two principals may use the same idempotency key without meeting each other's run."""
    return hashlib.sha256(json.dumps([principal, key]).encode()).hexdigest()


def _first_fields(created: e.Created, arrival: Arrival) -> dict[str, str | int]:
    fields = run_fields(created)
    fields |= {"queue": arrival.queue, "urgent": int(arrival.urgent), "interactive": int(arrival.urgent)}
    if timer := arrival.timer:
        fields |= {"starts_at": timer.at_ms, "appointed_in": timer.group}
        if created.conversation_id:  # A wake trigger joins its conversation only when its time comes.
            fields["joins"] = fields.pop("conversation_id")
    return fields


def _steering(message: e.Steered) -> Steering:
    return Steering(
        entry=e.encode(message),
        relayed=e.encode(relayed(message)),
        max_unread=MAX_UNREAD_MESSAGES,
        max_unread_bytes=MAX_UNREAD_BYTES,
    )


def _conversation_message(created: e.Created, arrival: Arrival) -> ConversationMessage | None:
    if arrival.timer or not created.conversation_id:
        return None
    return ConversationMessage(
        id=created.conversation_id,
        on_message=arrival.on_message,
        steer=_steering(e.Steered(text=created.prompt, principal=created.principal_name, images=created.images)),
        cancel=e.encode(e.CancelRequested(principal=created.principal_name)),
        max_backlog=MAX_BACKLOG,
        bound=arrival.max_conversations or False,
    )
