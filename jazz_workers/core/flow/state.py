"""What a flow keeps of its journal: each step that its code has asked for, and how and when that step ended.

A position in the journal stands for a time. The code is given outcomes in the order of their positions, on every
replay, and an outcome that a later step has followed is final.
"""

from dataclasses import dataclass, field

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import excerpt

#: A map's flow is woken about this often, and at the latest after this many endings, so that no commit grows large.
WAKES = 5
MAX_ENDINGS_IN_A_WAKE = 1000


@dataclass
class Child:
    run_id: str
    ending: e.Ended | None = None
    totals: dict[str, str] = field(default_factory=dict)
    spawned_after_ms: int = 0  # of the flow's working time
    #: Whether it is to be resumed. One that has yet to end is resumed if it then turns out to have failed.
    to_resume: bool = False

    @property
    def has_failed(self) -> bool:
        return self.ending is not None and self.ending.status != "succeeded"


@dataclass
class Step:
    kind: e.StepKind
    name: str = ""
    arguments: str = "{}"
    is_inserted: bool = False
    for_ms: int | None = None
    due_ms: int | None = None
    has_effect: bool = False
    is_dropped: bool = False

    ended_at: int | None = None  # the position of the entry that ended it
    outcome: e.StepOutcome = "ok"
    text: str = ""
    is_json: bool = False
    may_be_retried: bool = False

    count: int = 0
    children: list[Child] = field(default_factory=list)
    unsettled: int = 0  # how many of `count` have yet to be spawned, to end, or to be resumed

    def __str__(self) -> str:
        return excerpt(f"{self.kind} {self.name} {self.arguments}", 200)


@dataclass(kw_only=True)
class FlowState(RunState):
    restarts: int = 0
    new_input: str | None = None  # from the latest restart
    steps: dict[str, Step] = field(default_factory=dict)  # by id. `calls` has only those that are open.
    size: int = 0  # of `steps`, in which a map counts once for each item
    last_began_at: int = 0
    cancelled_at: int | None = None
    #: The children that are running, by the id of their step and then by their own, with their places in that step.
    running: dict[str, dict[str, int]] = field(default_factory=dict)
    step_of_child: dict[str, str] = field(default_factory=dict)  # for the same children
    out_of_money: e.Ended | None = None  # of a child that a shared budget has stopped

    @property
    def input(self) -> str:
        return self.new_input or self.created.prompt

    @property
    def is_cancelled_for_good(self) -> bool:
        """Whether its code has acted on a cancel, which then cannot be taken back."""
        return self.cancelled_at is not None and self.last_began_at > self.cancelled_at

    @property
    def wake_after_children(self) -> int | None:
        shares = (min(len(ids), -(-self.steps[step].count // WAKES)) for step, ids in self.running.items())
        return min(*shares, MAX_ENDINGS_IN_A_WAKE) if self.running else None

    def loose_ends(self) -> tuple[e.Entry, ...]:
        """Open calls stay open, so that a resume goes on with them."""
        return ()

    def _apply(self, entry: e.Entry, at_ms: int) -> None:
        earlier_cancel = self.cancel
        super()._apply(entry, at_ms)
        match entry:
            case e.FlowDefined():
                self.created = self.created.model_copy(update={"agent": entry.agent, "policy": entry.policy})
                self.limits = entry.limits
            case e.StepBegan():
                self._begin(entry, at_ms)
            case e.ToolStarted():
                self.steps[entry.call_id].has_effect |= not entry.is_harmless
            case e.ApprovalAsked():
                self.steps[entry.call_id].is_dropped = False
            case e.StepEnded():
                self._end_wait(entry)
            case e.StepDropped():
                self.steps[entry.call_id].is_dropped = True
                if entry.approval_id:
                    self.calls[entry.call_id].asked = None
            case e.ChildSpawned():
                self.steps[entry.call_id].children.append(Child(entry.child_id))
                self._run_child(entry.call_id, len(self.steps[entry.call_id].children) - 1)
            case e.ChildResumed():
                self._run_child(entry.call_id, entry.item or 0)
            case e.ChildEnded():
                self._end_child(entry)
            case e.CancelRequested():
                self.cancelled_at = self.cancelled_at or self.position
                self.cancel = earlier_cancel if earlier_cancel and earlier_cancel.is_forced else entry
            case e.Resumed():
                self._resume(earlier_cancel, at_ms)
            case e.Restarted():
                self.restarts += 1
                self.new_input = entry.input
                self.steps = {}
                self.calls = {}
                self.children = []
                self.size = 0

    def _begin(self, entry: e.StepBegan, at_ms: int) -> None:
        step = Step(
            entry.step, entry.name, entry.arguments, entry.is_inserted, count=entry.count, unsettled=entry.count
        )
        self.steps[entry.call_id] = step
        self.size += max(1, entry.count)
        if not entry.is_inserted:
            self.last_began_at = self.position
        if entry.for_ms is not None:
            step.for_ms = entry.for_ms
            step.due_ms = at_ms + entry.for_ms
        if entry.value is not None:
            step.text = entry.value
            step.ended_at = self.position
        self._open_call(entry.call_id)

    def _open_call(self, step_id: str) -> None:
        step = self.steps[step_id]
        if step.kind in ("call", "ask"):
            self.calls[step_id] = CallState(e.Call(id=step_id, name=step.name, arguments=step.arguments))

    def _finish(self, result: e.ToolResult) -> None:
        super()._finish(result)
        started = self.calls.pop(result.call_id).started
        step = self.steps[result.call_id]
        is_withheld = result.outcome == "ok" and result.by_hook in ("rejected", "failed")
        step.ended_at = self.position
        step.outcome = "error" if is_withheld else result.outcome
        step.text = result.text
        step.is_json = result.is_json
        step.may_be_retried = not started or started.repeatable or result.outcome == "skipped"

    def _end_wait(self, entry: e.StepEnded) -> None:
        self.calls.pop(entry.call_id, None)
        step = self.steps[entry.call_id]
        step.ended_at = self.position
        step.outcome = entry.outcome
        step.text = self.signals.take(entry.takes_signal) if entry.takes_signal else entry.text
        step.may_be_retried = True

    def _run_child(self, step_id: str, place: int) -> None:
        step = self.steps[step_id]
        step.has_effect = True
        child = step.children[place] = Child(step.children[place].run_id, spawned_after_ms=self.worked_ms)
        self.running.setdefault(step_id, {})[child.run_id] = place
        self.step_of_child[child.run_id] = step_id

    def _end_child(self, news: e.ChildEnded) -> None:
        step_id = self.step_of_child.pop(news.child_id)
        step = self.steps[step_id]
        child = step.children[self.running[step_id].pop(news.child_id)]
        if not self.running[step_id]:
            del self.running[step_id]
        child.ending = news.ending
        child.totals = news.totals
        child.to_resume &= child.has_failed
        self.worked_ms = max(self.worked_ms, child.spawned_after_ms + news.ending.worked_ms)
        if child.to_resume:
            return
        if news.ending.budget_of and not news.ending.passed_own_budget(news.child_id):
            self.out_of_money = news.ending
            return
        step.unsettled -= 1
        if not step.unsettled:
            step.ended_at = self.position

    def _resume(self, cancel: e.CancelRequested | None, at_ms: int) -> None:
        """Take back each failure that no later step has followed, if it is safe to try again."""
        if cancel and self.is_cancelled_for_good:
            self.cancel = e.CancelRequested(principal=cancel.principal)
        else:
            self.cancelled_at = None
        self.out_of_money = None
        for call in self.calls.values():
            if not call.decided:  # The ending has withdrawn its approval.
                call.asked = None
        for step_id, step in self.steps.items():
            if step.ended_at is None or step.ended_at > self.last_began_at:
                self._reopen(step_id, step, at_ms)

    def _reopen(self, step_id: str, step: Step, at_ms: int) -> None:
        step.is_dropped = False
        for child in step.children:
            child.to_resume = child.has_failed or child.ending is None
        step.unsettled = step.count - sum(not child.to_resume for child in step.children)
        if step.unsettled:
            step.ended_at = None
        elif step.outcome != "ok" and step.may_be_retried and step.ended_at:
            step.ended_at = None
            step.due_ms = None if step.for_ms is None else at_ms + step.for_ms
            self._open_call(step_id)
