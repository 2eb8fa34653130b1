"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from jazz_workers.core.journal.entries import OnMessage, Status
from jazz_workers.store.redis.script import Blob, Ok, Reply, Script

#: The fields of a run's hash.
Fields = Mapping[str, str | int]
#: One operation of `commit.lua`, as `effects.py` makes it.
Operation = dict[str, Any]


class Steering(TypedDict):
    """A user's message to a run that is under way."""

    entry: str
    #: The entry for the sub-agents that the run is waiting for.
    relayed: str
    max_unread: int
    max_unread_bytes: int


class ConversationMessage(TypedDict):
    """A prompt that is sent to a conversation, with the entries by which it could reach the active run."""

    id: str  # of the conversation
    on_message: OnMessage
    steer: Steering
    cancel: str
    max_backlog: int
    bound: int | Literal[False]  # how many conversations its agent keeps


class SubmitReply(
    Reply[
        Literal["created", "steered", "exists", "check_archive", "is_a_run", "too_many", "inbox_full", "backlog_full"]
    ]
):
    run: NotRequired[str]
    archived_through: NotRequired[str]


class Checked(TypedDict):
    """What Redis answered just before the archive was found not to have an idempotency key."""

    at: int
    archived_through: str


class Submit(Script[SubmitReply], file="runs/submit.lua"):
    run: str
    entries: Sequence[str]
    fields: Fields
    bodies: Mapping[str, Blob]
    shared: Mapping[str, str]
    idempotency: str | None
    #: Whether the caller's settings name an archive, of which Redis may not know.
    has_archive: bool
    checked: Checked | None
    message: ConversationMessage | None
    max_timers: int | None
    workflow: str | None


class CommitReply(Reply[Literal["ok", "outdated", "fenced", "superseded"]]):
    """A commit that is fenced or superseded gets only the status."""

    at: int
    inbox: Sequence[str]
    others_waited_ms: int


class StagedEntries(TypedDict):
    at: int
    entries: Sequence[str]
    effects: Sequence[Operation]


class Commit(Script[CommitReply], file="runs/commit.lua"):
    run: str
    #: Names this commit, so that a resend is recognised.
    id: str
    #: The journal's length, as the writer knows it.
    position: int
    #: The writer's claim. Without one, the run must have no owner.
    token: str | None
    #: These go first, and are written even if the rest is outdated.
    staged: StagedEntries | None
    entries: Sequence[str]
    #: How many of the entries came from the inbox.
    consumed: int
    #: Whether the entries were chosen in the belief that the inbox holds nothing more.
    decision: bool
    #: A model whose attempt starts here, in the belief that no budget or pause holds it up.
    unadmitted: str | None
    #: The time as the writer reckons it. The entries get this time if Redis's clock is off by more than `max_skew_ms`.
    writer_now: int | None
    max_skew_ms: int
    bodies: Mapping[str, Blob]
    shared: Mapping[str, str]
    effects: Sequence[Operation]
    move: Operation | None


PostStatus = Literal["posted", "ended", "missing"]


class PostToInbox(Script[Reply[PostStatus]], file="runs/post_to_inbox.lua"):
    run: str
    #: Names this item, so that a resend is recognised.
    id: str
    entry: str
    bodies: Mapping[str, Blob]
    cancels: bool
    forces: bool


class SendSignal(
    Script[Reply[Literal["posted", "ended", "missing", "too_old", "too_many"]]], file="runs/send_signal.lua"
):
    run: str
    receipt: str
    name: str
    entry: str
    max_of_name: int
    max_in_all: int


class Steer(Script[Reply[Literal["posted", "ended", "missing", "inbox_full"]]], file="runs/steer.lua"):
    run: str
    #: Names this message, so that a resend is recognised.
    id: str
    message: Steering


class PageReply(Reply[Literal["rows", "page", "has_snapshot", "too_large", "archived", "missing"]]):
    rows: NotRequired[Sequence[tuple[int, str]]]  # each entry with its time
    last: NotRequired[int]  # the position at which a packed page ends
    is_last: NotRequired[bool]


class ReadJournal(Script[PageReply], file="runs/read_journal.lua"):
    run: str
    after: int
    through: int | None
    max_bytes: int
    #: Whether to return a page or an entry that is larger than `max_bytes` all by itself.
    at_least_one: bool
    #: Whether to read nothing if the run has a snapshot.
    unless_snapshot: bool


class ReadBlob(Script[Reply[Literal["ok", "archived"]]], file="runs/read_blob.lua"):
    run: str | None = None
    call: str | None = None
    conversation: str | None = None


class PackedPage(TypedDict):
    last: int
    blob: Blob


class Checkpoint(Script[Reply[Literal["ok", "outdated"]]], file="runs/checkpoint.lua"):
    run: str
    #: The id of the writer's last commit.
    commit: str
    #: The position after which the pages begin.
    after: int
    pages: Sequence[PackedPage]
    snapshot: Blob | None
    #: The conversation's snapshot, and how many of its turns had been deleted when its past was read.
    past: Blob | None
    deletions: int


class ConversationReply(Ok):
    fields: Mapping[str, str]
    turns: Sequence[str]
    backlog: Sequence[str]
    has_snapshot: bool
    has_archive: bool  # whether the fleet has ever moved anything there


class ReadConversation(Script[ConversationReply], file="runs/read_conversation.lua"):
    conversation: str
    count: int
    before: str | None = None
    with_backlog: bool = False


class RecallConversation(Script[Ok], file="runs/recall_conversation.lua"):
    conversation: str
    is_archived: bool
    bounded_by: str | None
    grants: Mapping[str, str]


class AppendDeltas(Script[Reply[Literal["ok", "unfollowed"]]], file="runs/append_deltas.lua"):
    run: str
    #: The journal position of the attempt's start, and the number of this batch in that attempt, from 1.
    position: int
    number: int
    deltas: str
    keep_ms: int


class MoveToQueue(Script[Reply[Literal["moved", "elsewhere"]]], file="runs/move_to_queue.lua"):
    run: str
    source: str
    target: str


class FoundReply(Ok):
    ids: Sequence[str]
    last: NotRequired[str]  # the last run that was looked at, unless there are no more


class FindRuns(Script[FoundReply], file="runs/find_runs.lua"):
    statuses: Sequence[Status]
    batch: int
    # These two are ids, or their beginnings.
    before: str
    not_before: str
    since: int
    until_ms: int
    agent: str | None
    principal: str | None
    tenant: str | None
    #: The runs to look at, newest first. Without it they are taken from the indexes.
    among: Sequence[str] | None
    labels: Mapping[str, str]
