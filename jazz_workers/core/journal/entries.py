"""The entries of a run's journal.

An entry records a fact or a decision. The fold in `run/state.py` never works a decision out again, so a deploy cannot
change the past. `Refused` and `Ended` must keep their shape in every format: a worker writes them to journals that are
too new for it to read. Format 2 leaves defaults out, so a default must never change either.

A field named `unknown_keys` maps the signature of each call whose outcome is unknown to its idempotency key, so that a
repeat of that call is recognised and gets the same key.
"""

import json
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter

from jazz_workers.core.billing.accounts import Account
from jazz_workers.core.billing.money import Spend
from jazz_workers.core.choices import HookPoint as HookPoint
from jazz_workers.core.choices import OnApproval as OnApproval
from jazz_workers.core.choices import OnMessage as OnMessage
from jazz_workers.core.choices import Reasoning as Reasoning
from jazz_workers.core.model.profile import ModelProfile
from jazz_workers.core.run.approval_policy import Proposal, Risk
from jazz_workers.core.tenants import tenant_of, unqualified
from jazz_workers.core.value import StoredValue, added_in_format_2, stored_as

FORMAT = 2
OPERATOR = "operator"
DEFAULT_MAX_ITERATIONS = 100
DROP = "drop"  # the verdict of a ruling on something that the model can do without

Status = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
Ending = Literal["succeeded", "failed", "cancelled"]
WaitingFor = Literal["approval", "answer", "children", "signal", "timer", "limit", "conversation"]
#: `unknown` means that the call started and may have had its effect. `skipped` means that it had none.
Outcome = Literal["ok", "error", "declined", "skipped", "unknown"]
StepKind = Literal["call", "run", "map", "ask", "sleep", "wait_for", "now", "uuid", "defaults"]
StepOutcome = Outcome | Literal["timeout"]
Decision = Literal["approved", "denied", "answered", "expired"]
#: Which results give way to a pointer: those older than the live cycles, or those that the advisor finds needless.
Offloading = Literal["age", "relevance"]
#: Why a reply that makes no call is not the answer either.
AnswerFlaw = Literal["cut_off", "call_as_text", "invalid_output", "rejected"]
#: `invalid` is for an answer that does not fit its type, and `failed` for a hook that raised or timed out.
VerdictOutcome = Literal["passed", "asked", "rejected", "invalid", "failed"]
ByHook = Literal["replaced", "rejected", "failed"]
#: How a model gives a typed answer: in its provider's own format for replies, or as the arguments of a call.
OutputBy = Literal["format", "tool"]
WorkspaceUse = Literal["reads", "writes", "runs"]
CompactionReason = Literal["window", "overflow", "asked"]
Tier = Literal["none", "public", "internal", "private"]
#: The caller's own labels, by which a run can be found.
Metadata = dict[str, str | int | float | bool]
AdviceUse = Literal["command", "triage", "verify", "decide", "gate", "trim", "prune"]


class RunLimits(StoredValue):
    """The caps on one run. They are not the concurrency limits of `[limits]`."""

    max_iterations: int = DEFAULT_MAX_ITERATIONS
    max_cost_nanousd: int | None = None
    max_tokens: int | None = None
    timeout_ms: int | None = None


class HookName(StoredValue):
    """Names a hook. A worker looks for it first among those of the `Agent` that brought it, and then in its plugins."""

    name: str
    agent: str
    #: Whether it is an ancestor's. It then sees calls, results and users' messages, but not the task or the answer.
    is_inherited: bool = False


class Agent(StoredValue):
    """An agent's text and names. Endpoints and keys come only from a worker's own settings."""

    name: str
    instructions: str
    model: str | None = None
    tools: tuple[str, ...] | None = None  # names or globs; None is every tool
    reasoning: Reasoning | None = None
    queue: str = "default"
    summarizer_model: str | None = None
    max_context_tokens: int | None = None
    live_cycles: int = 1
    #: Whether older results wait until there are enough of them, and do not leave as each cycle stops being live.
    offloads_in_batches: bool = added_in_format_2(False)
    offload: Offloading = "age"
    memory: bool = False
    sandbox: bool = False
    sandbox_network: bool = False
    allow: tuple[str, ...] = ()  # standing grants
    tier: Tier | None = None  # if it answers a peer
    output_schema: dict[str, Any] | None = None
    model_settings: dict[str, Any] = added_in_format_2({})
    hooks: tuple[HookName, ...] = added_in_format_2(())
    handoffs: tuple[str, ...] = added_in_format_2(())
    #: The tools that a sub-agent lists and does not get, because its parent lacks them.
    withheld_tools: tuple[str, ...] = added_in_format_2(())
    #: Those of its tools that were given as objects. It does not run on a worker that lacks one.
    tool_objects: tuple[str, ...] = added_in_format_2(())
    #: The `Agent` objects that a worker must have, for their instructions or their types.
    agent_objects: tuple[str, ...] = added_in_format_2(())
    #: Whether a function has yet to give the text that goes before `instructions`.
    computes_instructions: bool = added_in_format_2(False)
    #: Whether this names a flow. Of the other fields, only its queue, its hooks and its sandbox then count.
    is_flow: bool = added_in_format_2(False)
    #: The flow was started by name before any worker had published it, so only that name is known.
    is_provisional: bool = added_in_format_2(False)

    @property
    def needs_format_2(self) -> bool:
        """Whether a worker of format 1 would overlook something that this agent relies on."""
        return bool(
            self.output_schema is not None
            or self.model_settings
            or self.hooks
            or self.handoffs
            or self.tool_objects
            or self.agent_objects
        )


class ToolSpec(StoredValue):
    name: str
    description: str
    parameters: dict[str, Any]
    #: These three tell how it uses the workspace, by which `run/call_order.py` orders the calls of one reply.
    writes_files: Annotated[bool, stored_as("serial")] = False
    reads_files: bool = added_in_format_2(False)
    runs_commands: bool = added_in_format_2(False)

    @property
    def workspace_use(self) -> WorkspaceUse | None:
        if self.runs_commands:
            return "runs"
        if self.writes_files:
            return "writes"
        return "reads" if self.reads_files else None


class Call(StoredValue):
    id: str
    name: str
    arguments: str  # always the text of a JSON object
    #: Why the call cannot be run as the model sent it.
    parse_error: Annotated[str | None, stored_as("flaw")] = None
    extras: dict[str, Any] = Field(default_factory=dict)  # provider fields to send back unchanged

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = json.loads(self.arguments)
        return arguments


class Image(StoredValue):
    """An image that came with a message.

    It stays in the workspace, and is read for each request. If the file has changed, the model is told so.
    """

    path: str
    media_type: str
    size: int
    digest: str


class ResultImage(StoredValue):
    """An image in a tool's result. It lies beside the journal in base64, as a body of this name."""

    body: str
    media_type: str
    size: int


class Created(StoredValue):
    """The first entry of every journal: what the run is to do, as whom, and with which rights."""

    kind: Literal["created"] = "created"
    run_id: str
    root_id: str
    parent_id: str | None = None
    #: A tenant's run has that tenant before these two, as `core/tenants.py` says.
    conversation_id: str | None = None
    principal: str = OPERATOR
    prompt: str
    agent: Agent
    workspace: str
    policy: Risk = "read-only"
    limits: RunLimits = Field(default_factory=RunLimits)
    stream: bool = False
    on_approval: OnApproval = "deny"
    approvers: tuple[str, ...] = (OPERATOR,)
    ancestors: tuple[str, ...] = ()  # the root first
    flows_above: int = added_in_format_2(0)  # how many of those are flows
    name: str | None = None  # what its parent calls a child
    unknown_keys: dict[str, str] = Field(default_factory=dict)  # its parent's, as they were when it began
    deliver: str | None = None  # SERVICE:CHAT, where its family's approvals and its ending also go
    images: tuple[Image, ...] = ()
    #: Set for a run that asks no model. Its prompt is then a reminder's text, a command, or a flow's input as JSON.
    run_kind: Annotated[Literal["reminder", "command", "flow"] | None, stored_as("errand")] = None
    wakes: int = 0  # how many wake triggers in a row led to it
    routine: str | None = added_in_format_2(None)  # the name of the schedule, if a chat's routine has started it
    metadata: Metadata = added_in_format_2({})
    context: str | None = None  # JSON for tools and hooks, which the model never sees
    model_settings: dict[str, Any] = added_in_format_2({})  # which go over the agent's
    #: Whether the caller named no workspace. The folder then matters only to an agent whose tools touch files.
    workspace_is_implied: bool = added_in_format_2(False)
    compact: bool = added_in_format_2(False)  # whether its conversation is summarised before its first reply
    traceparent: str | None = None  # of the caller's span, in the form of W3C Trace Context
    #: How its journal is written. A run that another one creates has that one's format, so an older client that
    #: follows a run can read its whole family.
    format: int = added_in_format_2(1)

    @property
    def tenant(self) -> str | None:
        return tenant_of(self.principal)

    @property
    def principal_name(self) -> str:
        """The principal as its tenant knows it."""
        return unqualified(self.principal)

    @property
    def is_sandboxed(self) -> bool:
        """A tenant's commands always are, since one that is not could read every other tenant's data."""
        return self.agent.sandbox or self.tenant is not None

    @property
    def grant_scope(self) -> str:
        """What a grant lasts for. `decide.lua` makes the same choice."""
        return self.conversation_id or self.routine or self.root_id


class Claimed(StoredValue):
    """A worker took the run. Whatever was started before this and is not finished has no one working on it."""

    kind: Literal["claimed"] = "claimed"
    worker: str


class Prepared(StoredValue):
    """The model, system prompt and tools are fixed, so that every later worker sends the same request."""

    kind: Literal["prepared"] = "prepared"
    profile: ModelProfile
    system_prompt: str
    tools: tuple[ToolSpec, ...]
    notices: tuple[str, ...] = ()
    deferred: tuple[str, ...] = ()  # the tools that it also has, whose schemas are sent only once they are loaded
    models: tuple[str, ...] = ()  # the run's own and its fallbacks, of which `profile` is the one in use
    summarizer: ModelProfile | None = None
    summarizers: tuple[str, ...] | None = None  # the agent's own summarizer and its fallbacks, if it has any
    advice_uses: Annotated[tuple[AdviceUse, ...], stored_as("judging")] = ()  # those that are on for this run
    hook_points: tuple[HookPoint, ...] = added_in_format_2(())  # at which the agent has hooks
    output_by: OutputBy | None = None
    instructions: str | None = None  # if the agent's function has just given them


class Pressure(StoredValue):
    """A limit is near. The model is told in a last message that never joins the history."""

    limit: Literal["iterations", "cost", "tokens", "time"]
    final: bool


class ModelStarted(StoredValue):
    kind: Literal["model_started"] = "model_started"
    iteration: int
    output_limit: int | None = None
    for_summary: bool = False
    size: int = 0  # of the request, in the unit of its meter
    tokens: int = 0  # of the request, as estimated
    pressure: Pressure | None = None
    estimate: Spend  # what is booked if the attempt is lost


class ModelReplied(StoredValue):
    kind: Literal["model_replied"] = "model_replied"
    iteration: int
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    cut_off: bool = False  # by the output limit
    extras: dict[str, Any] = Field(default_factory=dict)
    #: The hash of the request, if `extras` hold thinking that a provider accepts only after that same request.
    prefix_hash: Annotated[str | None, stored_as("seal")] = None
    spend: Spend
    bytes_per_token: float | None = None  # as calibrated on this reply's usage
    #: Whether its text and reasoning are kept from followers, because no `output` hook has seen them.
    is_withheld: bool = added_in_format_2(False)


class ModelFailed(StoredValue):
    kind: Literal["model_failed"] = "model_failed"
    code: str
    message: str
    retry_in_ms: int | None = None  # None gives up on this model, or on this summary
    spend: Spend | None = None
    pause: tuple[str, int] | None = None  # the model that no worker is to call, and for how many ms


class ModelLost(StoredValue):
    """An attempt was cut short by a crash or a cancel. The provider may bill it all the same."""

    kind: Literal["model_lost"] = "model_lost"
    spend: Spend


class ToolStarted(StoredValue):
    """The intent. After a crash, a start with no finish is the only evidence that a side effect may have happened."""

    kind: Literal["tool_started"] = "tool_started"
    call_id: str
    name: str
    proposal: Proposal
    repeatable: bool
    idempotency_key: str
    #: Set if the tool has a `check`. From this long after the start, its word that nothing happened is believed.
    settles_after_ms: int | None = None

    @property
    def is_harmless(self) -> bool:
        """Whether it is the same to have stopped it halfway as never to have begun."""
        return self.repeatable and self.proposal.risk == "read-only"


class ToolResult(StoredValue):
    call_id: str
    name: str
    outcome: Outcome
    text: str  # as the model sees it
    has_body: bool = False  # the whole result lies beside the journal, under the call's id
    body_lost: bool = False  # it would lie there, had Redis had room
    offloads: bool = False  # a pointer takes its place once its cycle is no longer live
    loads: tuple[ToolSpec, ...] = ()  # schemas that are sent from now on
    #: The latest result that is pinned under a name, such as the to-do list, stays in view after a cut.
    pinned_as: Annotated[str | None, stored_as("stands_for")] = None
    #: Figures that only the workers of format 1 wrote here. Nothing reads them.
    invites: str | None = None
    misses: tuple[dict[str, Any], ...] = ()
    exit_status: int | None = None  # of a shell command
    is_settled: bool = added_in_format_2(False)  # the call was interrupted, and this is what its tool's `check` found
    #: What the `after_tool` hooks did to it, if anything. What they were given is not stored.
    by_hook: ByHook | None = None
    is_json: bool = added_in_format_2(False)  # the text is the value that a tool has returned to a flow
    takes_signal: str | None = None  # the name whose oldest signal this result is
    images: tuple[ResultImage, ...] = added_in_format_2(())
    #: The id of a background command that the call has left running, or of one that it has found to be over.
    starts_command: str | None = None
    ends_command: str | None = None

    @property
    def body_names(self) -> list[str]:
        names = [image.body for image in self.images]
        return [self.call_id, *names] if self.has_body else names


class ToolFinished(ToolResult):
    kind: Literal["tool_finished"] = "tool_finished"
    abandoned: bool = False  # it still runs, and so keeps its permit


class ToolFinishedLate(ToolResult):
    """The result of a call that outlived its timeout or its worker's claim. It comes through the inbox."""

    kind: Literal["tool_finished_late"] = "tool_finished_late"
    principal: str


class ToolPaused(StoredValue):
    """A call waits without a worker. A repeatable one then starts again with this note, and another is checked."""

    kind: Literal["tool_paused"] = "tool_paused"
    call_id: str
    for_ms: int
    note: str = ""
    is_sleep: bool = False  # which a user's message ends
    signal: str | None = None  # the name of the signal that ends it


class ApprovalAsked(StoredValue):
    """A call waits for a person. Consent is for exactly this proposal. A question takes the same path."""

    kind: Literal["approval_asked"] = "approval_asked"
    approval_id: str
    call_id: str
    name: str
    arguments: str
    proposal: Proposal
    expires_in_ms: int
    is_question: bool = False
    parameters: dict[str, Any] | None = None  # the schema that corrected arguments must fit


class ApprovalDecided(StoredValue):
    """A decision, which comes through the inbox. `text` is a denial's reason, or a question's answer."""

    kind: Literal["approval_decided"] = "approval_decided"
    approval_id: str
    decision: Decision
    text: str = ""
    principal: str
    arguments: str | None = None  # if the approver has corrected them
    #: Whether a message has taken the place of a decision. It is recorded as a denial, which every format knows.
    is_withdrawn: bool = added_in_format_2(False)


class Verdict(StoredValue):
    """What the hooks of one point have said together, so that no later worker asks them again.

    At `input` it is about the oldest message that has had none, and at `output` about the latest reply, whose type has
    been checked too. That of `after_tool` is part of the call's result.
    """

    kind: Literal["verdict"] = "verdict"
    point: HookPoint
    outcome: VerdictOutcome = "passed"
    hook: str | None = None  # the last one that did more than let it pass
    reason: str = ""
    replacement: str | None = None  # of the message, the arguments or the answer
    call_id: str | None = None


class DefaultsFilled(StoredValue):
    """A call's arguments with their generated defaults, which must be the same for everyone who sees the call."""

    kind: Literal["defaults_filled"] = "defaults_filled"
    call_id: str
    arguments: str


class HandedOff(StoredValue):
    """Another agent takes over, once the calls of the latest reply all have their results."""

    kind: Literal["handed_off"] = "handed_off"
    agent: Agent
    needs_folder: bool = True


class ChildSpawned(StoredValue):
    """A sub-agent or a job begins. Its run is created in the same commit."""

    kind: Literal["child_spawned"] = "child_spawned"
    call_id: str
    child_id: str
    name: str
    is_job: bool = False  # the call does not wait for it
    #: These two are set for the child of a flow: its place in its step, and how many of the step's may run at once.
    item: int | None = None
    concurrency: int | None = None


class InterimAnswer(StoredValue):
    """The model has answered while jobs are running. It is asked again when they are done."""

    kind: Literal["interim_answer"] = "interim_answer"
    text: str


class ChildResumed(StoredValue):
    """A flow's failed child goes on, or a sub-agent that a shared budget had stopped. This commit resumes it."""

    kind: Literal["child_resumed"] = "child_resumed"
    call_id: str
    child_id: str
    item: int | None = None  # as in `ChildSpawned`
    limits: RunLimits | None = None  # None leaves them as they were


class FlowDefined(StoredValue):
    """A worker gives a flow that was started by its name alone the hooks, the policy and the limits that it has."""

    kind: Literal["flow_defined"] = "flow_defined"
    agent: Agent
    policy: Risk
    limits: RunLimits


class StepBegan(StoredValue):
    """A flow's code has asked for a step that is not in the journal yet. The id is derived from what the step is."""

    kind: Literal["step_began"] = "step_began"
    call_id: str
    step: StepKind
    name: str = ""  # of the tool, the agent, the flow or the signal
    arguments: str = "{}"
    count: int = 0  # of the children that it is to have
    for_ms: int | None = None  # how long it sleeps, or waits at most
    value: str | None = None  # of `now`, `uuid` or the input's generated `defaults`, which end as they begin
    #: Whether a deploy has put it before side effects that had already happened.
    is_inserted: bool = False


class StepEnded(StoredValue):
    """A flow's sleep, question or wait for a signal is over. Its other steps end with their results or children."""

    kind: Literal["step_ended"] = "step_ended"
    call_id: str
    outcome: StepOutcome = "ok"
    text: str = ""
    takes_signal: str | None = None  # the name whose oldest signal is the step's value


class StepDropped(StoredValue):
    """A flow's code no longer awaits a step. Its approval is withdrawn, and its children are cancelled."""

    kind: Literal["step_dropped"] = "step_dropped"
    call_id: str
    approval_id: str | None = None
    child_ids: tuple[str, ...] = ()


class Restarted(StoredValue):
    """A flow begins again with new input, and with none of its steps."""

    kind: Literal["restarted"] = "restarted"
    input: str


class Signalled(StoredValue):
    """A signal, which is kept until the run waits for its name. It comes through the inbox."""

    kind: Literal["signalled"] = "signalled"
    name: str
    payload: str  # JSON
    key: str | None = None
    principal: str


class Steered(StoredValue):
    """A message that the model gets at its next step. It comes through the inbox."""

    kind: Literal["steered"] = "steered"
    text: str
    principal: str
    images: tuple[Image, ...] = ()
    #: Whether it was sent to an ancestor, which cannot read it until this sub-agent has finished.
    is_relayed: bool | None = None


class Offered(StoredValue):
    """A permit or money that the run waits for may be free. It comes through the inbox, and is never journalled."""

    kind: Literal["nudged"] = "nudged"
    #: The news is rather that an earlier turn was deleted. The run is handed over, so that its past is read afresh.
    past_changed: bool | None = None


class Redirected(StoredValue):
    """The run was going in circles, or its last reply has a `flaw`. The model gets this message, and it stays."""

    kind: Literal["redirected"] = "redirected"
    text: str
    flaw: AnswerFlaw | None = None


class CommandsLost(StoredValue):
    """Background commands have ended with a takeover or a wait. The model is told."""

    kind: Literal["commands_lost"] = "commands_lost"
    call_ids: tuple[str, ...]


class Cut(StoredValue):
    """Where the model's view begins. The run's task has the index 0, so earlier runs' items have negative ones."""

    keep_from: int
    pinned: tuple[int, ...] = ()  # earlier items that stay all the same
    summary: str = ""
    #: Results that stay in view after their cycles have left it, by the name they are pinned as.
    pinned_results: Annotated[dict[str, str], stored_as("standing")] = Field(default_factory=dict)
    dropped: int = 0  # items that left the view with no summary
    number: int = 1  # in the conversation


class SummaryAsked(StoredValue):
    """The model has asked for its earlier steps to be summarised."""

    kind: Literal["summary_asked"] = "summary_asked"
    focus: str = ""


class CompactionStarted(StoredValue):
    kind: Literal["compaction_started"] = "compaction_started"
    reason: CompactionReason
    cut: Cut  # as yet with no summary
    tokens: int
    summary_tokens: int  # at most
    focus: str = ""


class Summarized(StoredValue):
    """One piece of a summary is done: `text` sums up the first `through` characters of what is to leave the view."""

    kind: Literal["summarized"] = "summarized"
    text: str
    through: int
    spend: Spend


class CompactionFailed(StoredValue):
    kind: Literal["compaction_failed"] = "compaction_failed"
    reason: str
    failures: int  # in a row, in this conversation
    rest: int  # for how many iterations no other is tried


class ViewCut(StoredValue):
    """The model's view begins at a new place."""

    cut: Cut
    tokens_before: int
    tokens_after: int
    unknown_keys: dict[str, str]  # copied, as a conversation's next run reads no further back than a cut


class Compacted(ViewCut):
    """A summary has taken the place of older history."""

    kind: Literal["compacted"] = "compacted"


class Evicted(ViewCut):
    """Older history has left the view with no summary."""

    kind: Literal["trimmed"] = "trimmed"


class Clipped(StoredValue):
    """Results that the window has no room for. The model sees their beginning, and a pointer."""

    kind: Literal["clipped"] = "clipped"
    chars: dict[str, int]  # by call id


class Offloaded(StoredValue):
    """A batch of older results gives way to pointers."""

    kind: Literal["offloaded"] = "offloaded"
    call_ids: tuple[str, ...]  # the oldest first


class Ruling(StoredValue):
    """An advisor's answer to one question."""

    subject: str  # what it is about, in words for people
    verdict: str
    yes: bool = True  # whether the verdict is the yes that `probability` is of
    probability: float | None = None  # None if the advisor gave no answer that could be read
    call_id: str | None = None  # whose result this is about
    path: str | None = None  # resolved
    tokens: int = 0  # that a drop saves


class Advice(StoredValue):
    """What the worker's advisor has said of a call or of earlier results, so that no later worker asks again.

    Its cost is booked already. If a tool asked for it, it comes through the inbox.
    """

    kind: Literal["judged"] = "judged"
    use: AdviceUse
    call_id: str | None = None
    rulings: tuple[Ruling, ...] = ()
    shadow: bool = False  # the rulings change nothing
    trimmed: str | None = None  # what the model sees in place of that call's result
    requests: int = 0
    cached: int = 0  # how many answers came from the cache
    spends: tuple[Spend, ...] = ()
    elapsed_ms: int = 0
    error: str | None = None

    @property
    def drops(self) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.verdict == DROP]


class PastCycle(StoredValue):
    reply: ModelReplied
    results: tuple[ToolResult, ...]


class PastNote(StoredValue):
    text: str
    from_user: bool
    images: tuple[Image, ...] = ()


class Forked(StoredValue):
    """The run begins with a copy of another's history, so neither's expiry touches the other."""

    kind: Literal["forked"] = "forked"
    source_id: str
    at: int
    past: tuple[PastCycle | PastNote, ...]
    history: tuple[PastCycle | PastNote, ...]  # after the task
    cut: Cut | None = None
    clips: dict[str, int] = Field(default_factory=dict)
    unknown_keys: dict[str, str]

    @property
    def results(self) -> list[ToolResult]:
        cycles = (item for item in (*self.past, *self.history) if isinstance(item, PastCycle))
        return [result for cycle in cycles for result in cycle.results]


class CancelRequested(StoredValue):
    """Someone wants the run to stop. It comes through the inbox."""

    kind: Literal["cancel_requested"] = "cancel_requested"
    principal: str
    is_forced: bool = added_in_format_2(False)  # a flow's `finally` blocks are not to run


class WorkerLost(StoredValue):
    """The run's worker has died. The script that buries the worker puts this in the inbox."""

    kind: Literal["worker_lost"] = "worker_lost"
    worker: str
    cause: str
    principal: str
    #: Whether the worker had been told to stop, as in a deploy. That is never held against the run.
    on_request: bool | None = None


class Recovered(StoredValue):
    """The run got past the kind of step in which its worker died, so those deaths are not held against it."""

    kind: Literal["recovered"] = "recovered"


class Released(StoredValue):
    """The worker hands the run over between two steps."""

    kind: Literal["released"] = "released"
    reason: Literal["drain", "time_slice"]


class Parked(StoredValue):
    """The run waits with no worker, until news comes or its time does."""

    kind: Literal["parked"] = "parked"
    waiting_for: WaitingFor
    until_ms: int | None = None
    #: How many children must end before that counts as news. Without it, each one does.
    wake_after: int | None = None


class Refused(StoredValue):
    """A worker cannot take the run, and leaves it to the others."""

    kind: Literal["refused"] = "refused"
    worker: str
    reason: str
    retry_in_ms: int


class Ended(StoredValue):
    kind: Literal["ended"] = "ended"
    status: Ending
    answer: str | None = None
    is_json: bool = added_in_format_2(False)  # the answer is a typed one
    error: str | None = None
    error_code: str | None = None
    budget_of: str | None = None  # the account whose budget stopped it
    worked_ms: int = 0
    unknown_keys: dict[str, str] = Field(default_factory=dict)  # for its parent

    def passed_own_budget(self, run_id: str) -> bool:
        """Whether it was this run's own budget that stopped it, and not one that it shares with others."""
        return self.budget_of == Account("run", run_id).key


class Stopping(StoredValue):
    """The run will end with `ending`, once the children that this cancels have ended and their cost is known."""

    kind: Literal["stopping"] = "stopping"
    ending: Ended


class ChildEnded(StoredValue):
    """A child has ended. The commit that ends it puts this in its parent's inbox."""

    kind: Literal["child_ended"] = "child_ended"
    child_id: str
    ending: Ended
    principal: str
    totals: dict[str, str] = added_in_format_2({})  # for a flow: those fields of the child's hash that make its summary


class Resumed(StoredValue):
    kind: Literal["resumed"] = "resumed"
    principal: str
    limits: RunLimits | None = None  # None leaves them as they were


Entry = (
    Created
    | Claimed
    | Prepared
    | ModelStarted
    | ModelReplied
    | ModelFailed
    | ModelLost
    | ToolStarted
    | ToolFinished
    | ToolFinishedLate
    | ToolPaused
    | InterimAnswer
    | ApprovalAsked
    | ApprovalDecided
    | Verdict
    | DefaultsFilled
    | HandedOff
    | ChildSpawned
    | ChildEnded
    | ChildResumed
    | FlowDefined
    | StepBegan
    | StepEnded
    | StepDropped
    | Restarted
    | Signalled
    | Steered
    | Offered
    | Redirected
    | CommandsLost
    | SummaryAsked
    | CompactionStarted
    | Summarized
    | CompactionFailed
    | Compacted
    | Evicted
    | Clipped
    | Offloaded
    | Advice
    | Forked
    | Stopping
    | CancelRequested
    | WorkerLost
    | Recovered
    | Released
    | Parked
    | Refused
    | Ended
    | Resumed
)


class Record(NamedTuple):
    """An entry as stored: its place in the journal, from 1, and the time on Redis's clock."""

    position: int
    at_ms: int
    entry: Entry


def encode(entry: Entry) -> str:
    """Write an entry in full, as format 1 does and as every inbox holds it. `compact.py` has the shorter form."""
    return entry.model_dump_json(exclude_none=True)


def decode(text: str) -> Entry:
    return _adapter().validate_json(text)


def from_fields(fields: dict[str, Any]) -> Entry:
    return _adapter().validate_python(fields)


@cache
def _adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="kind")])
