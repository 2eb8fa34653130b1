"""How far a tool call has got, and what is reported of one that ends without running."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from jazz_workers.core.context.offload import MAX_SHOWN_CHARS, OFFLOAD_FROM_CHARS
from jazz_workers.core.journal import entries as e
from jazz_workers.core.text import excerpt

UNKNOWN_OUTCOME = "interrupted, outcome unknown: check before you try again"
MAX_CORRECTION_CHARS = 4000


@dataclass
class CallState:
    """How far one tool call has got."""

    call: e.Call
    started: e.ToolStarted | None = None
    began_ms: int | None = None  # when it first started, or when its child did
    running: bool = False  # started under the present claim, and not finished
    result: e.ToolResult | None = None
    asked: e.ApprovalAsked | None = None  # the latest, if the call was proposed more than once
    decided: e.ApprovalDecided | None = None
    decided_after_messages: int = 0  # how many messages had steered the run when that decision came
    child: e.ChildSpawned | None = None
    child_ending: e.Ended | None = None
    spawned_after_ms: int = 0  # of the parent's working time
    child_to_resume: bool = False
    pauses: list[e.ToolPaused] = field(default_factory=list)
    paused_until_ms: int | None = None
    shed_bytes: int = 0  # of its result's text, which a snapshot has left out
    started_ms: int = 0  # when it last started
    starts: int = 0
    verdict: e.Verdict | None = None  # of the `before_tool` hooks, on the model's arguments or else on the correction
    advice: e.Advice | None = None  # the latest: on the arguments as they now are, or on the result
    correction: e.ApprovalDecided | None = None  # the latest approval that came with arguments of its own
    new_arguments: str | None = None  # from a hook or an approver
    filled_arguments: str | None = None  # `arguments`, with the defaults that were generated for them

    @property
    def arguments(self) -> str:
        """The arguments with which the call runs."""
        return self.new_arguments or self.call.arguments

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = json.loads(self.arguments)
        return arguments

    @property
    def is_interrupted(self) -> bool:
        """Whether it may have had its effect, and no one will report that."""
        return bool(self.started and not self.running and not self.started.repeatable)

    def apply_start(self, intent: e.ToolStarted, at_ms: int) -> None:
        self.started = intent
        self.running = True
        self.paused_until_ms = None
        self.began_ms = self.began_ms or at_ms
        self.started_ms = at_ms
        self.starts += 1

    def apply_verdict(self, verdict: e.Verdict) -> None:
        self.verdict = verdict
        if verdict.replacement:
            self.new_arguments = verdict.replacement
            self.filled_arguments = None

    def apply_decision(self, decided: e.ApprovalDecided, messages: int) -> None:
        self.decided = decided
        self.decided_after_messages = messages
        if decided.arguments:  # The hooks have yet to see these.
            self.correction = decided
            self.new_arguments = decided.arguments
            self.verdict = None
            self.advice = None
            self.filled_arguments = None

    @property
    def out_of_money(self) -> e.Ended | None:
        """The child's ending, if a budget that its parent shares stopped it. That is a pause, and not yet a result."""
        ending = self.child_ending
        if self.child and ending and ending.budget_of and not ending.passed_own_budget(self.child.child_id):
            return ending
        return None

    @property
    def waiting_for(self) -> e.WaitingFor | None:
        if self.child and not self.child_ending:
            return "children"
        if self.asked and not self.decided:
            return "answer" if self.asked.is_question else "approval"
        return None

    @property
    def signature(self) -> str:
        """A hash that is equal for two calls of one tool with the same arguments, in whatever order."""
        return hashlib.sha256(json.dumps([self.call.name, self.parsed_arguments], sort_keys=True).encode()).hexdigest()


def cut_short(state: CallState) -> e.ToolFinished:
    """Make the result of a call that will not report one of its own."""
    outcome: e.Outcome
    if state.child_ending:
        outcome, text = child_report(state.child_ending)
    elif state.child or (state.started and not state.started.is_harmless):
        outcome = "unknown"
        text = f"{correction_report(state)}The call was {UNKNOWN_OUTCOME}."
    else:
        outcome = "skipped"
        text = f"The run was stopped before this call {'finished' if state.started else 'started'}."
    call = state.call
    offloads = len(text) >= OFFLOAD_FROM_CHARS
    return e.ToolFinished(
        call_id=call.id, name=call.name, outcome=outcome, text=text[:MAX_SHOWN_CHARS], offloads=offloads
    )


def correction_report(state: CallState) -> str:
    """Tell the model how an approver has changed a call's arguments. This goes before the result, and may be empty."""
    if not (state.correction and state.correction.arguments and state.asked):
        return ""
    shown = json.loads(state.asked.arguments)
    corrected = json.loads(state.correction.arguments)
    if state.asked.approval_id != state.correction.approval_id:
        shown = state.call.parsed_arguments
    changed = {name: value for name, value in corrected.items() if shown.get(name) != value}
    changed |= {name: "(left to its default)" for name in shown if name not in corrected}
    if not changed:
        return ""
    return (
        f"[{state.correction.principal} approved this call only with these arguments changed: "
        f"{excerpt(json.dumps(changed, ensure_ascii=False), MAX_CORRECTION_CHARS)}. That decision is final. "
        "Do not make the call again with your own values, nor to make up the difference.]\n"
    )


def child_report(ending: e.Ended) -> tuple[e.Outcome, str]:
    """Turn a sub-agent's ending into the result of the call that started it."""
    if ending.status == "succeeded":
        return "ok", ending.answer or ""
    so_far = f"\nIts last words: {ending.answer}" if ending.answer else ""
    return "error", f"Error: the sub-agent stopped ({ending.error_code}): {ending.error}. Part may be done.{so_far}"


def decision_report(asked: e.ApprovalAsked, decided: e.ApprovalDecided) -> tuple[e.Outcome, str] | None:
    """Turn a decision into the call's result. Returns None for an approval, since the call has yet to run."""
    if decided.is_withdrawn:
        return "skipped", decided.text
    match decided.decision:
        case "approved":
            return None
        case "answered":
            return "ok", decided.text
        case "expired" if asked.is_question:
            return "declined", "No one answered in time."
        case "expired":
            return "declined", "Denied: no one approved this call in time. Nothing was done."
        case _:
            why = f": {decided.text.rstrip('.')}" if decided.text else ""
            return "declined", f"Denied by {decided.principal}{why}. Nothing was done."
