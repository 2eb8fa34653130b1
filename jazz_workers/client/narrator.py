"""Telling a run's events to a person, as lines of text with a style."""

import json
from typing import Any, NamedTuple

from jazz_workers.core.api_models import RunSummary
from jazz_workers.core.journal.events import Event
from jazz_workers.core.labels import WAIT_LABELS, WAITING_FOR_A_WORKER, cost_of, count, items_of
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import excerpt

SPEECH = "italic"  # the style of what the model says beside its calls


_REDIRECTIONS = {
    "meltdown": "the model keeps repeating its calls, and was told to change course",
    "cut_off": "the answer reached the output limit, and the model was asked to go on",
    "call_as_text": "the model wrote a tool call as text, and was asked to make it properly",
    "invalid_output": "the answer did not fit its type, and the model was asked for another",
    "rejected": "a hook rejected the answer, and the model was asked for another",
}


class Line(NamedTuple):
    text: str
    style: str = "dim"
    matters: bool = False  # shown even where there is no terminal to show progress on


def call_of(name: str, arguments: dict[str, Any]) -> str:
    """Put a tool call on one line, as in `read_file path="notes.md"`."""
    given = " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return excerpt(f"{name} {given}", 100)


def _context_line(event: Event) -> Line:
    data = event.data
    match event.type:
        case "compacted":
            return Line(f"summarised the history: {data['tokensBefore']:,} → {data['tokensAfter']:,} tokens", "cyan")
        case "trimmed":
            said = (
                f"dropped the oldest steps to fit the window: {data['tokensBefore']:,} → {data['tokensAfter']:,} tokens"
            )
        case "compaction_failed":
            said = f"could not summarise the history: {data['error']}"
        case "clipped":
            return Line(f"cut {count(len(data['ids']), 'result')} to fit the window", "cyan")
        case _:
            said = _REDIRECTIONS[data["reason"]]
    return Line(said, "yellow", matters=True)


def _verdict_line(data: dict[str, Any]) -> Line:
    if data["outcome"] == "failed":
        return Line(data["reason"], "yellow", matters=True)
    did = {"passed": "made a replacement", "asked": "asks for a person"}.get(data["outcome"], data["outcome"])
    return Line(f"the hook {data['hook']} {did}{data['reason'] and ': '}{excerpt(data['reason'], 200)}", "cyan")


class Narrator:
    """Turns a run's events, given in their order, into lines, and keeps track of what the run is doing."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}
        self._running: dict[str, str] = {}
        self._flow_steps: set[str] = set()  # those with children, which are told of together
        self.doing = WAITING_FOR_A_WORKER
        self._changed_hands = False
        self.totals: RunSummary | None = None

    @property
    def status(self) -> str:
        """One line that says what the run is doing now, and what it has used."""
        doing = excerpt(", ".join(self._running.values()), 60) or self.doing
        if self.totals is None:
            return doing
        if self.totals.items:
            doing = f"{doing} · {items_of(self.totals.items)}"
        return f"{doing} · {count(self.totals.token_usage.total_tokens, 'token')} · {cost_of(self.totals)}"

    def tell(self, event: Event) -> list[Line]:
        data = event.data
        match event.type:
            case "claimed":
                self.doing = "starting"
                if self._changed_hands:
                    self._changed_hands = False
                    return [Line(f"{data['worker']} goes on from the checkpoint", "cyan")]
            case "prepared":
                return [Line(notice, "yellow", matters=True) for notice in data["notices"]]
            case "model_started":
                self.doing = "summarising" if data["forSummary"] else f"thinking (iteration {data['iteration']})"
            case "model_replied":
                return self._replied(data)
            case "model_failed" if data["retryInMs"] is not None:
                self.doing = "waiting to try the model again"
                when = f" in {format_duration(data['retryInMs'])}" if data["retryInMs"] else ""
                return [Line(f"{data['error']}; trying again{when}", "yellow", matters=True)]
            case "compacted" | "trimmed" | "compaction_failed" | "clipped" | "redirected":
                return [_context_line(event)]
            case "judged" if data["error"]:
                return [Line(f"the judge gave no answer: {data['error']}", "yellow", matters=True)]
            case "tool_started":
                self._running[data["id"]] = data["name"]
            case "tool_paused":
                self._running.pop(data["id"], None)
            case "commands_lost":
                return [Line(f"lost {count(len(data['ids']), 'background command')}", "yellow")]
            case "interim_answer":
                return [Line(data["text"], SPEECH, matters=True)]
            case "tool_finished" | "tool_finished_late":
                return [self._finished(data)]
            case "worker_lost":
                self._left_worker()
                return [Line(f"lost the worker {data['worker']}: {data['cause']}", "red", matters=True)]
            case "released":
                self._left_worker()
            case "refused":
                return [Line(f"{data['worker']} cannot take the run: {data['reason']}", "yellow", matters=True)]
            case "parked":
                self.doing = WAIT_LABELS[data["waitingFor"]]
            case "step_began":
                return self._step_began(data)
            case "signalled":
                return [Line(f"{data['principal']} sends the signal {data['name']}", "cyan")]
            case "restarted":
                return [Line(f"begins again with {call_of('', data['input'])}", "cyan")]
            case "child_spawned" if data["id"] not in self._flow_steps:
                self._running[data["id"]] = data["name"]
                return [Line(f"→ {data['name']} starts", "cyan")]
            case "child_spawned":
                self._calls[data["childId"]] = data["name"]
            case "child_ended" if self._flow_steps and data["status"] == "failed":
                name = self._calls.get(data["childId"], "a child")
                return [Line(f"✗ {name} failed; see why with: jazz-workers runs show {data['childId']}", "yellow")]
            case "approval_decided":
                by = "" if data["decision"] == "expired" else f" by {data['principal']}"
                said = f" ({excerpt(data['text'], 100)})" if data["decision"] == "answered" else ""
                if data["arguments"] is not None:
                    said = f" (corrected to {call_of('', data['arguments'])})"
                return [Line(f"{data['decision']}{by}{said}: {self._calls.get(data['approvalId'], '')}")]
            case "approval_asked":
                self._calls[data["approvalId"]] = self._calls.get(data["id"], data["name"])
            case "verdict" if data["hook"] or data["outcome"] == "failed":
                return [_verdict_line(data)]
            case "handed_off":
                return [Line(f"→ {data['agent']} takes over", "cyan")]
            case "steered":
                return [Line(f"{data['principal']} adds: {excerpt(data['text'], 200)}", "cyan")]
            case "cancel_requested":
                self.doing = "cancelling"
        return []

    def _replied(self, data: dict[str, Any]) -> list[Line]:
        self._calls |= {call["id"]: call_of(call["name"], call["arguments"]) for call in data["toolCalls"]}
        lines = []
        if data["toolCalls"] and data["text"].strip():
            lines.append(Line(data["text"], SPEECH))
        if data["cutOff"]:
            lines.append(Line("the reply was cut off by the model's output limit", "yellow", matters=True))
        return lines

    def _step_began(self, data: dict[str, Any]) -> list[Line]:
        self._calls[data["id"]] = call_of(data["name"], data["arguments"])
        match data["step"]:
            case "run" | "map":
                self._flow_steps.add(data["id"])
                return [Line(f"→ {data['name']} starts on {count(data['count'], 'item')}", "cyan")]
            case "sleep":
                return [Line(f"sleeps for {format_duration(data['forMs'])}")]
            case "wait_for":
                return [Line(f"waits for the signal {data['name']}", matters=True)]
        return []

    def _finished(self, data: dict[str, Any]) -> Line:
        self._running.pop(data["id"], None)
        call = self._calls.get(data["id"], data["name"])
        if data["outcome"] == "ok":
            return Line(f"✓ {call}", "green")
        if data["outcome"] == "declined":
            return Line(f"✗ {call}: {excerpt(data['result'], 260)}", "yellow", matters=True)
        return Line(f"✗ {call}: {excerpt(data['result'], 120)}", "yellow", matters=data["outcome"] == "unknown")

    def _left_worker(self) -> None:
        self._running = {}
        self.doing = WAITING_FOR_A_WORKER
        self._changed_hands = True
