"""The fields of each type of event, as a class: `match event.typed: case events.ToolFinished(name=name): ...`

Users import this module as `jazz_workers.events`. Later releases add classes, and fields.
"""

from typing import Any, Literal

from pydantic import Field

from jazz_workers.core.api_models import Report
from jazz_workers.core.choices import Risk
from jazz_workers.core.journal import entries as e


class Usage(Report):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cost_usd: float | None = Field(alias="costUSD")
    estimated: bool


class Nudge(Report):
    limit: Literal["iterations", "cost", "tokens", "time"]
    final: bool


class Call(Report):
    id: str
    name: str
    arguments: dict[str, Any]


class Ruling(Report):
    subject: str
    verdict: str
    probability: float | None


class Fields(Report):
    """The base of the classes below. Each is named for its event's `type`."""


class Created(Fields):
    agent: str
    prompt: str
    principal: str


class Claimed(Fields):
    worker: str


class Prepared(Fields):
    model: str
    context_window: int
    tools: list[str]
    deferred_tools: list[str]
    notices: list[str]


class ModelStarted(Fields):
    iteration: int
    for_summary: bool
    context_tokens: int
    nudge: Nudge | None


class TextDelta(Fields):
    text: str
    offset: int


class ReasoningDelta(Fields):
    text: str
    offset: int


class ModelReplied(Fields):
    iteration: int
    text: str
    reasoning: str
    cut_off: bool
    tool_calls: list[Call]
    usage: Usage


class ModelFailed(Fields):
    error_code: str
    error: str
    retry_in_ms: int | None
    usage: Usage | None


class ModelLost(Fields):
    usage: Usage


class ToolStarted(Fields):
    id: str
    name: str
    risk: Risk
    repeatable: bool


class ToolFinished(Fields):
    id: str
    name: str
    outcome: e.Outcome
    settled: bool
    by_hook: e.ByHook | None
    result: str
    has_more: bool


class ToolFinishedLate(Fields):
    id: str
    name: str
    outcome: e.Outcome
    settled: bool
    by_hook: e.ByHook | None
    result: str
    has_more: bool


class ToolPaused(Fields):
    id: str
    for_ms: int


class InterimAnswer(Fields):
    text: str


class ApprovalAsked(Fields):
    approval_id: str
    id: str
    name: str
    risk: Risk
    preview: str
    is_question: bool


class ApprovalDecided(Fields):
    approval_id: str
    decision: e.Decision
    text: str
    principal: str
    arguments: dict[str, Any] | None


class Verdict(Fields):
    point: e.HookPoint
    id: str | None
    hook: str | None
    outcome: e.VerdictOutcome
    reason: str
    replacement: str | None


class DefaultsFilled(Fields):
    id: str
    arguments: dict[str, Any]


class HandedOff(Fields):
    agent: str


class ChildSpawned(Fields):
    id: str
    child_id: str
    name: str
    is_job: bool


class ChildResumed(Fields):
    id: str
    child_id: str


class ChildEnded(Fields):
    child_id: str
    status: e.Ending


class FlowDefined(Fields):
    approval_policy: Risk


class StepBegan(Fields):
    id: str
    step: e.StepKind
    name: str
    arguments: dict[str, Any]
    count: int
    for_ms: int | None
    value: str | None


class StepEnded(Fields):
    id: str
    outcome: e.StepOutcome


class StepDropped(Fields):
    id: str


class Restarted(Fields):
    input: dict[str, Any]


class Signalled(Fields):
    name: str
    payload: Any
    key: str | None
    principal: str


class Steered(Fields):
    text: str
    principal: str


class CommandsLost(Fields):
    ids: list[str]


class Redirected(Fields):
    text: str
    reason: e.AnswerFlaw | Literal["meltdown"]


class SummaryAsked(Fields):
    focus: str


class CompactionStarted(Fields):
    reason: e.CompactionReason
    context_tokens: int


class Summarized(Fields):
    usage: Usage


class CompactionFailed(Fields):
    error: str


class Compacted(Fields):
    tokens_before: int
    tokens_after: int
    summary: str


class Trimmed(Fields):
    tokens_before: int
    tokens_after: int


class Clipped(Fields):
    ids: list[str]


class Offloaded(Fields):
    ids: list[str]


class Judged(Fields):
    use: str
    id: str | None
    rulings: list[Ruling]
    shadow: bool
    elapsed_ms: int
    usages: list[Usage]
    error: str | None


class Forked(Fields):
    source_id: str
    iteration: int


class CancelRequested(Fields):
    principal: str


class Resumed(Fields):
    principal: str


class WorkerLost(Fields):
    worker: str
    cause: str


class Recovered(Fields):
    pass


class Stopping(Fields):
    pass


class Released(Fields):
    reason: Literal["drain", "time_slice"]


class Parked(Fields):
    waiting_for: e.WaitingFor


class Refused(Fields):
    worker: str
    reason: str


class Ended(Fields):
    status: e.Ending
    answer: str | None
    is_typed: bool
    error: str | None
    error_code: str | None
