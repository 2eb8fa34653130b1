"""A run's state: a fold of its journal, and nothing else. Applying an entry does not walk the history."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, assert_never

from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.context.offload import as_shown
from jazz_workers.core.context.transcript import CallState, Cycle, Item, Kept, Note, Transcript
from jazz_workers.core.context.window import WindowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.attempts import BAD_CALL, BAD_IMAGE, BAD_SIGNATURE, OVERFLOW, Attempts
from jazz_workers.core.run.answers import Corrections
from jazz_workers.core.run.handoffs import Handoffs
from jazz_workers.core.run.hook_state import HookState
from jazz_workers.core.run.jobs import JOB_TIMEOUT_S, Jobs
from jazz_workers.core.run.loop_detection import LoopDetector
from jazz_workers.core.run.tool_calls import RawCall, accept_calls

MODEL_STEP = "the model"
ANY_STEP = "any step"


@dataclass
class RunState:
    created: e.Created  # with the agent that has the run now, and its instructions once they are worked out
    limits: e.RunLimits
    transcript: Transcript
    created_ms: int = 0
    position: int = 1  # of the last entry that was applied
    prepared: e.Prepared | None = None
    ended: e.Ended | None = None
    cancel: e.CancelRequested | None = None
    stopping: e.Ended | None = None
    is_past_stale: bool = False  # an earlier turn was deleted after this claim had read it

    live: Cycle | None = None  # the latest
    iterations: int = 0
    messages: int = 0  # how many have steered it
    calls: dict[str, CallState] = field(default_factory=dict)
    unknown_keys: dict[str, str] = field(default_factory=dict)  # signature → key, of calls with an unknown outcome
    loaded: dict[str, e.ToolSpec] = field(default_factory=dict)  # deferred tools, in the order of their loading
    children: list[str] = field(default_factory=list)

    attempts: Attempts = field(default_factory=Attempts)
    context: WindowState = field(default_factory=WindowState)
    loop_detector: LoopDetector = field(default_factory=LoopDetector)
    corrections: Corrections = field(default_factory=Corrections)
    hooks: HookState = field(default_factory=HookState)
    handoffs: Handoffs = field(default_factory=Handoffs)
    jobs: Jobs = field(default_factory=Jobs)
    memo: Any = field(default=None, compare=False, repr=False)  # `render.py` keeps the rendered head here

    worked_ms: int = 0
    working_since_ms: int | None = None

    resumes: int = 0
    deaths: int = 0
    died_in: set[str] = field(default_factory=set)  # kinds of step that have not finished since the last death

    @property
    def open_calls(self) -> list[CallState]:
        return [call for call in self.live.calls if call.result is None] if self.live else []

    @property
    def tool_names(self) -> list[str]:
        return [*(spec.name for spec in self.prepared.tools), *self.prepared.deferred] if self.prepared else []

    @property
    def unchecked_messages(self) -> list[Note]:
        """The user's messages that an `input` hook must see before the model does, the oldest first."""
        may_have_hook = self.hooks.points is None and self.created.agent.hooks
        if not (may_have_hook or self.hooks.has("input")):
            return []
        task = [] if self.iterations else self.transcript.history[:1]
        notes = (item for item in (*task, *self.transcript.unsent) if isinstance(item, Note))
        return [note for note in notes if note.from_user and not note.is_checked]

    @property
    def window(self) -> int:
        """The tokens that a request may fill. It shrinks for a while after the model has called a request too long."""
        assert self.prepared
        refused = self.context.refused_tokens
        bounds = (self.created.agent.max_context_tokens, refused and refused * 4 // 5)
        return min([self.prepared.profile.context_window, *filter(None, bounds)])

    @property
    def live_cycles(self) -> int:
        """How many of the latest cycles are live. All are where results leave by name: in a batch, or by relevance."""
        return sys.maxsize if self._by_relevance or self.offloads_in_batches else self.created.agent.live_cycles

    @property
    def offloads_in_batches(self) -> bool:
        """Format 1 has no entry for a batch."""
        return self.created.agent.offloads_in_batches and self.created.format > 1 and not self._by_relevance

    @property
    def _by_relevance(self) -> bool:
        return bool(self.prepared and "prune" in self.prepared.advice_uses)

    @property
    def busy(self) -> bool:
        """Whether a step is running under the present claim."""
        return self.attempts.running or any(call.running for call in self.open_calls)

    def apply(self, entry: e.Entry, at_ms: int) -> None:
        if not isinstance(entry, e.Offered):
            self.position += 1
        self._clock(entry, at_ms)
        match entry:
            case e.Created() | e.Released() | e.Parked() | e.Refused():
                pass
            case e.Offered():
                self.is_past_stale |= bool(entry.past_changed)
            case e.Claimed():
                self.is_past_stale = False
                self.orphan_steps()
            case e.Prepared():
                self._prepare(entry)
            case e.ModelStarted():
                self._start_attempt(entry, at_ms)
            case e.ModelReplied():
                self._begin_cycle(entry)
            case e.ModelFailed():
                self._fail_attempt(entry, at_ms)
            case e.ModelLost():
                self.attempts.lose()
            case e.Redirected():
                self._redirect(entry)
            case e.SummaryAsked():
                self.context.asked = entry
            case e.CompactionStarted():
                self.context.begin(entry)
            case e.Summarized():
                self.context.progress = entry
                self.attempts = self.attempts.start_over()
                self.died_in -= {MODEL_STEP, ANY_STEP}
            case e.CompactionFailed():
                self.context.fail(entry, self.iterations)
                self.attempts = self.attempts.start_over()
            case e.Compacted():
                self._cut(entry)
                self.context.succeed(self.iterations)
            case e.Evicted():
                self._cut(entry)
            case e.Clipped():
                self.transcript.clip(entry.chars)
            case e.Offloaded():
                self.transcript.offload(entry.call_ids)
                self.context.batch_began_at = self.context.batch_began_at or entry.call_ids[0]
            case e.Advice():
                self._apply_advice(entry)
            case e.ToolStarted():
                call = self.calls[entry.call_id]
                call.started = entry
                call.running = True
                call.paused_until_ms = None
                call.began_ms = call.began_ms or at_ms
                call.started_ms = at_ms
                call.starts += 1
            case e.ToolPaused():
                self._pause(entry, at_ms)
            case e.InterimAnswer():
                assert self.live
                self.live.sent_as_interim = True
            case e.ToolFinished():
                self._finish(entry)
            case e.ToolFinishedLate():
                self._finish_late(entry)
            case e.ApprovalAsked():
                call = self.calls[entry.call_id]
                call.asked = entry
                call.decided = None
            case e.ApprovalDecided():
                for call in self.open_calls:
                    if call.asked and call.asked.approval_id == entry.approval_id:
                        call.apply_decision(entry, self.messages)
            case e.Verdict():
                self._apply_verdict(entry)
            case e.HandedOff():
                self.handoffs.pending = entry.agent
                self._hand_over_if_due()
            case e.ChildSpawned():
                self._spawn(entry, at_ms)
            case e.ChildEnded():
                self._end_child(entry)
            case e.ChildResumed():
                call = self.calls[entry.call_id]
                call.child_ending = None
                call.child_to_resume = False
            case e.Steered():
                self._steer(entry)
            case e.Forked():
                self._inherit(entry)
            case e.Stopping():
                self.stopping = entry.ending
            case e.CancelRequested():
                self.cancel = entry
            case e.WorkerLost():
                if not entry.on_request:
                    self._count_death()
                self.orphan_steps()
            case e.Recovered():
                self.deaths = 0
            case e.Ended():
                self.ended = entry
            case e.Resumed():
                self._resume(entry)
            case _:
                assert_never(entry)

    @property
    def _here(self) -> Kept:
        return Kept(self.created.run_id, self.position)

    def orphan_steps(self) -> None:
        """Note that no one works on the started steps any more."""
        self.attempts.running = False
        for call in self.open_calls:
            call.running = False

    def _clock(self, entry: e.Entry, at_ms: int) -> None:
        """Count the time between a claim and the last entry written under it."""
        if isinstance(entry, e.WorkerLost | e.Claimed | e.Refused):
            self.working_since_ms = at_ms if isinstance(entry, e.Claimed) else None
        elif self.working_since_ms is not None:
            self.worked_ms += max(0, at_ms - self.working_since_ms)
            self.working_since_ms = None if isinstance(entry, e.Released | e.Parked | e.Ended) else at_ms

    def _redirect(self, entry: e.Redirected) -> None:
        self.transcript.unsent.append(Note(entry.text))
        if entry.flaw and self.live:
            self.corrections.apply(self.live.reply, entry.flaw)
        else:
            self.loop_detector.warn()

    def _apply_verdict(self, verdict: e.Verdict) -> None:
        if verdict.call_id:
            self.calls[verdict.call_id].apply_verdict(verdict)
        elif verdict.point == "input":
            self.hooks.apply_to_message(verdict, self.unchecked_messages[0], self.transcript)
        else:
            self.hooks.apply_to_answer(verdict)

    def _apply_advice(self, advice: e.Advice) -> None:
        self.transcript.apply_advice(advice)
        if advice.call_id and (call := self.calls.get(advice.call_id)):
            call.advice = advice

    def _hand_over_if_due(self) -> None:
        if self.handoffs.pending and not self.open_calls:
            self.created = self.created.model_copy(update={"agent": self.handoffs.pending})
            self.handoffs.pending = None
            self.handoffs.count += 1
            self.prepared = None

    def _steer(self, entry: e.Steered) -> None:
        note = Note(entry.text, from_user=True, images=entry.images, is_relayed=bool(entry.is_relayed))
        self.transcript.unsent.append(note)
        self.messages += 1
        self.corrections.text = ""  # The next reply is to this message.
        self.transcript.weighed.clear()

    def _resume(self, entry: e.Resumed) -> None:
        self.limits = entry.limits or self.limits
        self.resumes = self.resumes + 1
        self.attempts = Attempts()
        self.loop_detector = LoopDetector()
        self.corrections.count = 0
        self.deaths = 0
        self.context.forget_failures()
        for call in self.open_calls:
            call.child_to_resume = bool(call.out_of_money)
        self.ended = self.cancel = self.stopping = self.hooks.refusal = None
        self.prepared = None  # It is chosen afresh, since the settings may have been corrected.

    def _prepare(self, entry: e.Prepared) -> None:
        self.hooks.points = entry.hook_points
        if entry.instructions is not None:
            self.created = with_instructions(self.created, entry.instructions)
        if self.prepared and self.attempts.given_up and self.context.compaction:
            self.context.failed_summarizers.append((self.prepared.summarizer or self.prepared.profile).name)
            self.attempts = self.attempts.start_over()
            self.prepared = entry
            return
        if self.prepared and (failure := self.attempts.given_up):
            self.attempts.failed_models[self.prepared.profile.name] = failure
            self.attempts = Attempts(failed_models=self.attempts.failed_models)
            self.context.forget_failures()
        self.prepared = entry
        self.context.change_model(entry)

    def _start_attempt(self, entry: e.ModelStarted, at_ms: int) -> None:
        self.attempts.start(entry, at_ms)
        if not entry.for_summary:
            self.transcript.history += self.transcript.unsent
            self.transcript.unsent = []

    def _fail_attempt(self, entry: e.ModelFailed, at_ms: int) -> None:
        attempt = self.attempts.open
        if attempt and not attempt.for_summary and entry.retry_in_ms is not None:
            if entry.code == OVERFLOW:
                self.context.overflow(attempt)
            elif entry.code == BAD_SIGNATURE:
                self.transcript.unsigned_before = len(self.transcript.history)
            elif entry.code == BAD_CALL:
                self.transcript.unsent.append(Note(f"Your tool call was not run. Correct it. {entry.message}"))
            elif entry.code == BAD_IMAGE:
                self.transcript.images_refused_before = len(self.transcript.history)
        self.attempts.fail(entry, at_ms)

    def _cut(self, entry: e.ViewCut) -> None:
        self.transcript.cut_at(entry.cut)
        self.context.measured = (0, 0)
        self.unknown_keys |= entry.unknown_keys

    def _begin_cycle(self, reply: e.ModelReplied) -> None:
        if self.attempts.open:
            self.context.apply_reply(self.attempts.open, reply)
        self.live = Cycle(reply, [CallState(call) for call in reply.calls])
        self.transcript.history.append(self.live)
        self.calls |= {state.call.id: state for state in self.live.calls}
        self.loop_detector.apply_calls(self.live.calls)
        self.iterations = reply.iteration
        self.hooks.on_answer = None
        self.attempts = Attempts()
        self.died_in -= {MODEL_STEP, ANY_STEP}

    def _finish(self, result: e.ToolResult) -> None:
        call = self.calls[result.call_id]
        if call.started and result.outcome == "unknown":
            self.unknown_keys[call.signature] = call.started.idempotency_key
        elif call.started and result.outcome == "ok" and self.unknown_keys:
            self.unknown_keys.pop(call.signature, None)
        if call.running:
            self.died_in -= {result.name, ANY_STEP}
        call.result = result
        call.running = False
        self.loaded |= {spec.name: spec for spec in result.loads}
        self.transcript.keep(result, self._here)
        self._hand_over_if_due()

    def _finish_late(self, late: e.ToolFinishedLate) -> None:
        call = self.calls.get(late.call_id)
        if call is None:  # Redis has lost the reply that asked for it.
            return
        if call.result is None and not call.running:
            self._finish(late)
        elif call.result is None or call.result.outcome == "unknown":
            # The model may have seen "outcome unknown" already, and what it saw is never rewritten.
            self.transcript.keep(late, self._here)
            said = as_shown(late, live=False)  # A note is never offloaded, so it begins as a pointer.
            self.transcript.unsent.append(
                Note(f"The interrupted call {late.call_id} of {late.name} did finish:\n{said}")
            )

    def _pause(self, entry: e.ToolPaused, at_ms: int) -> None:
        call = self.calls[entry.call_id]
        call.running = False
        call.paused_until_ms = at_ms + entry.for_ms
        call.pauses.append(entry)
        self.died_in -= {call.call.name, ANY_STEP}
        if entry.is_sleep:
            self.loop_detector.apply_sleep(entry.for_ms)

    def _spawn(self, entry: e.ChildSpawned, at_ms: int) -> None:
        self.children.append(entry.child_id)
        if entry.is_job:
            self.jobs.add(entry)
        else:
            call = self.calls[entry.call_id]
            call.child = entry
            call.spawned_after_ms = self.worked_ms
            call.began_ms = at_ms

    def _end_child(self, news: e.ChildEnded) -> None:
        """Take in a child's ending. A tree's working time is its longest chain, so parallel children count once."""
        self.unknown_keys |= news.ending.unknown_keys
        if news.child_id in self.jobs.by_child and (results := self.jobs.end(news)):
            self.transcript.unsent.append(Note(results))
        for call in self.open_calls:
            if call.child and call.child.child_id == news.child_id:
                call.child_ending = news.ending
                self.worked_ms = max(self.worked_ms, call.spawned_after_ms + news.ending.worked_ms)

    def _inherit(self, fork: e.Forked) -> None:
        def revive(item: e.PastCycle | e.PastNote) -> Item:
            if isinstance(item, e.PastNote):
                return Note(item.text, item.from_user, item.images)
            for result in item.results:
                transcript.keep(result, self._here)
            calls = zip(item.reply.calls, item.results, strict=True)
            return Cycle(item.reply, [CallState(call, result=result) for call, result in calls])

        transcript = self.transcript
        transcript.cut_at(fork.cut)
        transcript.past = list(map(revive, fork.past))
        transcript.history += map(revive, fork.history)
        transcript.clip(fork.clips)
        self.unknown_keys = dict(fork.unknown_keys)

    def _count_death(self) -> None:
        steps = {call.call.name for call in self.open_calls if call.started and not call.paused_until_ms}
        if self.attempts.open:
            steps.add(MODEL_STEP)
        self.died_in = steps or self.died_in or {ANY_STEP}
        self.deaths += 1


def with_instructions(created: e.Created, instructions: str) -> e.Created:
    """Return a run whose agent has these instructions for good."""
    agent = created.agent.model_copy(update={"instructions": instructions, "computes_instructions": False})
    return created.model_copy(update={"agent": agent})


def fold(records: Iterable[e.Record]) -> RunState:
    first, *rest = records
    if not isinstance(first.entry, e.Created):
        raise ValueError(f"a journal begins with 'created', not {first.entry.kind!r}")
    created = first.entry
    transcript = Transcript([Note(created.prompt, from_user=True, images=created.images)])
    state = RunState(created, created.limits, transcript, first.at_ms, unknown_keys=dict(created.unknown_keys))
    state.handoffs.origin = created.agent.name
    if created.run_kind == "command":
        raw = RawCall("execute_command", json.dumps({"command": created.prompt, "timeout_seconds": JOB_TIMEOUT_S}))
        calls = accept_calls(created.run_id, 0, [raw], cut_off=False)
        state.apply(e.ModelReplied(iteration=0, calls=calls, spend=Spend(usage=Usage())), first.at_ms)
        state.position = first.position
    for record in rest:
        state.apply(record.entry, record.at_ms)
    return state
