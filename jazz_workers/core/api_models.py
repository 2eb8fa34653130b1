"""Runs and workers as users see them. These names are public: snake_case in Python, camelCase in JSON."""

from datetime import UTC, date, datetime
from typing import Any, Generic, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from jazz_workers.core.choices import OutputT, Right
from jazz_workers.core.journal.entries import Metadata, Outcome, Status, WaitingFor
from jazz_workers.core.run.approval_policy import Risk
from jazz_workers.core.value import Value

UNFINISHED: tuple[Status, ...] = ("queued", "running", "waiting")


def moment(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms / 1000, UTC)


class Report(Value):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)

    def as_json(self) -> dict[str, Any]:
        """The object as the command line prints it."""
        return self.model_dump(mode="json", by_alias=True)


class TokenUsage(Report):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cached_tokens: int


class ToolCall(Report):
    id: str
    name: str
    arguments: dict[str, Any]
    outcome: Outcome | None


class ToolShare(Report):
    name: str
    calls: int
    tokens: int  # of its results when they were new
    tokens_in_context: int  # of what is left of them


class ContextUse(Report):
    """How full the model's context is. The token counts by tool are estimates."""

    tokens: int  # of the last answered request
    window: int
    compactions: int
    tools: list[ToolShare]  # the largest first


class Approval(Report):
    """A call that waits for a person's consent, or with `is_question`, a question that waits for an answer."""

    id: str
    run_id: str
    root_id: str
    asked_by: str  # the agent, or the sub-agent's name
    tool: str
    arguments: dict[str, Any]
    risk: Risk
    preview: str
    why_asked: str  # empty where it is just the policy
    grants: list[str]  # what approving it for always would grant
    wider_grants: list[str] = Field(default_factory=list)  # what `wider` would grant too
    is_question: bool
    choices: list[str]
    status: Literal["pending", "approved", "denied", "answered", "expired", "withdrawn"]
    expires_at: datetime
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None  # or the answer
    #: The JSON Schema that corrected arguments must fit. It is None where they cannot be corrected.
    parameters: dict[str, Any] | None = None
    corrected_arguments: dict[str, Any] | None = None
    approvers: list[str] = Field(default_factory=list)
    granted: list[str] = Field(default_factory=list)  # what `always` or `wider` has granted with it
    tenant: str | None = None
    principal: str | None = None  # of its run, if that is a tenant's


class Grant(Report):
    scope: str  # a conversation's id, or that of a run which is in none
    principal: str
    key: str
    granted_by: str
    tenant: str | None = None


class UsageRow(Report):
    day: date
    agent: str
    model: str
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float = Field(serialization_alias="costUSD")
    cost_known: bool
    tenant: str | None = None


class Budget(Report):
    """What a tenant may use, and how much of it is in use. Days and months are those of UTC."""

    tenant: str
    usd_per_day: float | None
    usd_per_month: float | None
    runs_at_once: int | None
    spent_today_usd: float = Field(serialization_alias="spentTodayUSD")
    spent_this_month_usd: float = Field(serialization_alias="spentThisMonthUSD")
    running: int  # with those that are queued for a worker
    held_back: int  # by `runs_at_once`


class Token(Report):
    """A tenant's token for the HTTP API."""

    id: str
    tenant: str
    principal: str | None
    can: list[Right]
    context: Any = None
    requests_per_minute: int | None  # With None, it has the rate of `[serve]`.
    created_at: datetime
    expires_at: datetime | None
    #: The token itself. Only the call that creates it can return it.
    secret: str | None = Field(None, repr=False)


class Reminder(Report):
    run_id: str  # cancel that run to cancel it
    text: str
    at: datetime  # in its owner's time zone
    when: str  # the same, for people
    principal: str


class Delivery(Report):
    """How far a run's answer, or the notice of its failure, has got on its way to a chat or a webhook."""

    to: str
    status: Literal["pending", "delivered", "failed"]
    error: str | None  # of the last try


class Items(Report):
    """How far a flow has got with the children that it has asked for so far."""

    ended: int
    total: int


class RunSummary(Report):
    """What a list shows of a run. Reading it does not read the journal."""

    ok: bool
    run_id: str
    status: Status
    waiting_for: WaitingFor | None
    agent: str
    title: str
    error: str | None
    error_code: str | None
    iterations: int
    recoveries: int
    cost_usd: float = Field(serialization_alias="costUSD")
    own_cost_usd: float = Field(serialization_alias="ownCostUSD")
    cost_known: bool
    cost_estimated: bool
    token_usage: TokenUsage
    parent_id: str | None
    name: str | None
    conversation_id: str | None
    principal: str
    tenant: str | None = None
    metadata: Metadata = Field(default_factory=dict)
    is_flow: bool = False  # `agent` is then the flow's name
    items: Items | None = None
    queue: str | None = None
    refusal: str | None = None  # why a queued run has not been taken, if a worker has said
    delivery: Delivery | None
    starts_at: datetime | None  # of a reminder or a wake trigger whose time has yet to come
    created_at: datetime
    updated_at: datetime

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED


class RunResult(RunSummary, Generic[OutputT]):
    """The part of the run object that a flow gets of a child."""

    answer: str | None
    #: The answer of a run that has an output type, as a value. It is None unless the run has succeeded.
    output: OutputT = None  # type: ignore[assignment]


class RunInfo(RunResult[OutputT], Generic[OutputT]):
    """The run object."""

    last_agent: str | None = None  # which differs from `agent` after a handoff
    model: str | None
    workspace: str
    tool_calls: list[ToolCall]
    context: ContextUse | None
    children: list[str]
    unseen_messages: list[str]  # that the model gets at its next step
    approvals: list[Approval]  # pending, its own and its descendants'


class SentRequest(Report):
    """What the model was sent at one iteration, in the form of OpenAI's Chat Completions."""

    iteration: int
    model: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    settings: dict[str, Any]  # the agent's and the run's own
    reply_schema: dict[str, Any] | None


class RunList(list[RunSummary]):
    """One page of runs."""

    #: Give this as `before` for the next page. It is None on the last one.
    next_before: str | None = None
    #: Why runs that match may be missing from this page, if some may be.
    partial: str | None = None


class Conversation(Report):
    id: str
    updated_at: datetime
    # These three are those of its latest run.
    agent: str
    principal: str
    title: str
    tenant: str | None = None


class Message(Report):
    """Something that a user wrote in a conversation, or that the agent answered."""

    role: Literal["user", "assistant"]
    text: str
    principal: str | None  # who wrote it, if a user did
    run_id: str
    at: datetime


class Deleted(Report):
    """How much a deletion has removed. A run's approvals, grants and results go with it."""

    runs: int = 0  # with sub-agents and reminders
    conversations: int = 0
    memories: int = 0
    letters: int = 0
    uploads: int = 0  # with the files of a tenant's workspaces


class WorkerInfo(Report):
    name: str
    host: str
    pid: int
    queues: list[str]
    concurrency: int
    running: int
    started_at: datetime


class QueueInfo(Report):
    name: str
    workers: int
    queued: int


class LimitInfo(Report):
    name: str
    limit: int
    in_use: int
    waiting: int


class BridgeInfo(Report):
    service: str
    name: str
    healthy: bool
    detail: str
    chats_waiting: int  # for any bridge of its service


class FleetInfo(Report):
    """The fleet as it is now. `workers` lists those that are ready for work."""

    workers: list[WorkerInfo]
    queues: list[QueueInfo]
    limits: list[LimitInfo]  # those in use
    bridges: list[BridgeInfo]
