"""What the agent loop keeps of a run's journal, beside what the kernel does."""

import math
import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from jazz_workers.core.agent.answers import Corrections
from jazz_workers.core.agent.handoffs import Handoffs
from jazz_workers.core.agent.hook_state import HookState
from jazz_workers.core.agent.jobs import Jobs
from jazz_workers.core.agent.loop_detection import LoopDetector
from jazz_workers.core.context.offload import as_shown
from jazz_workers.core.context.transcript import Cycle, Item, Kept, Note, Transcript
from jazz_workers.core.context.window import WindowState
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.attempts import BAD_CALL, BAD_IMAGE, BAD_SIGNATURE, OVERFLOW, Attempts
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import ANY_STEP, RunState

COMMAND_TOOLS = ("read_command", "stop_command")
MODEL_STEP = "the model"
#: A parent is woken about this often while all its children end, so that its followers see some progress.
WAKES = 5


@dataclass(kw_only=True)
class AgentState(RunState):
    transcript: Transcript = field(default_factory=lambda: Transcript([]))
    prepared: e.Prepared | None = None
    is_past_stale: bool = False  # an earlier turn was deleted after this claim had read it

    live: Cycle | None = None  # the latest
    iterations: int = 0
    loaded: dict[str, e.ToolSpec] = field(default_factory=dict)  # deferred tools, in the order of their loading

    commands: list[str] = field(default_factory=list)  # the background commands that the model takes to be running

    attempts: Attempts = field(default_factory=Attempts)
    context: WindowState = field(default_factory=WindowState)
    loop_detector: LoopDetector = field(default_factory=LoopDetector)
    corrections: Corrections = field(default_factory=Corrections)
    hooks: HookState = field(default_factory=HookState)
    handoffs: Handoffs = field(default_factory=Handoffs)
    jobs: Jobs = field(default_factory=Jobs)
    memo: Any = field(default=None, compare=False, repr=False)  # `render.py` keeps the rendered head here

    @classmethod
    def begin(cls, created: e.Created, at_ms: int) -> Self:
        run = super().begin(created, at_ms)
        run.transcript.history.append(Note(created.prompt, from_user=True, images=created.images))
        run.handoffs.origin = created.agent.name
        return run

    @property
    def open_calls(self) -> list[CallState]:
        return [call for call in self.live.calls if call.result is None] if self.live else []

    @property
    def tool_names(self) -> list[str]:
        return [*(spec.name for spec in self.prepared.tools), *self.loadable] if self.prepared else []

    @property
    def loadable(self) -> tuple[str, ...]:
        """The tools whose schemas are sent once a call has loaded them."""
        assert self.prepared
        return (*self.prepared.deferred, *(name for name in COMMAND_TOOLS if name in self.loaded))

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
        return self.attempts.running or super().busy

    @property
    def workspace_uses(self) -> dict[str, e.WorkspaceUse]:
        sent = self.prepared.tools if self.prepared else ()
        return {spec.name: spec.workspace_use for spec in (*sent, *self.loaded.values()) if spec.workspace_use}

    @property
    def user_waits(self) -> bool:
        return self.transcript.user_waits

    @property
    def wake_after_children(self) -> int | None:
        """A share of them, and never more than up to the ending that lets the run go on."""
        awaited = sum(call.waiting_for == "children" for call in self.open_calls)
        if not (awaited or self.jobs.running):
            return None
        batches = Counter(job.spawned.call_id for job in self.jobs.by_child.values() if not job.ending)
        return min(filter(None, [awaited, *batches.values(), math.ceil(len(self.children) / WAKES)]))

    @property
    def partial_answer(self) -> str | None:
        """What the model last said, however many steps ago."""
        replies = (item.reply for item in reversed(self.transcript.history) if isinstance(item, Cycle))
        shown = (reply for reply in replies if not reply.is_withheld)
        return next(filter(None, (self.corrections.whole_text(reply).strip() for reply in shown)), None)

    def loose_ends(self) -> tuple[e.Entry, ...]:
        """Every open call gets a result, so that the history stays valid."""
        lost = [e.ModelLost(spend=self.attempts.open.estimate)] if self.attempts.open else []
        return (*lost, *super().loose_ends())

    def orphan_steps(self) -> None:
        super().orphan_steps()
        self.attempts.running = False

    def _apply(self, entry: e.Entry, at_ms: int) -> None:
        super()._apply(entry, at_ms)
        match entry:
            case e.Offered():
                self.is_past_stale |= bool(entry.past_changed)
            case e.Claimed():
                self.is_past_stale = False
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
            case e.CommandsLost():
                self._lose_commands(entry.call_ids)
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
                self.transcript.apply_advice(entry)
            case e.ToolPaused(is_sleep=True):
                self.loop_detector.apply_sleep(entry.for_ms)
            case e.InterimAnswer():
                assert self.live
                self.live.sent_as_interim = True
            case e.Verdict(point="input"):
                self.hooks.apply_to_message(entry, self.unchecked_messages[0], self.transcript)
            case e.Verdict(point="output"):
                self.hooks.apply_to_answer(entry)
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
            case e.Resumed():
                self._resume()

    @property
    def _here(self) -> Kept:
        return Kept(self.created.run_id, self.position)

    def _redirect(self, entry: e.Redirected) -> None:
        self.transcript.unsent.append(Note(entry.text))
        if entry.flaw and self.live:
            self.corrections.apply(self.live.reply, entry.flaw)
        else:
            self.loop_detector.warn()

    def _hand_over_if_due(self) -> None:
        if self.handoffs.pending and not self.open_calls:
            self.created = self.created.model_copy(update={"agent": self.handoffs.pending})
            self.handoffs.pending = None
            self.handoffs.count += 1
            self.prepared = None

    def _steer(self, entry: e.Steered) -> None:
        note = Note(entry.text, from_user=True, images=entry.images, is_relayed=bool(entry.is_relayed))
        self.transcript.unsent.append(note)
        self.corrections.text = ""  # The next reply is to this message.
        self.transcript.weighed.clear()

    def _resume(self) -> None:
        self.attempts = Attempts()
        self.loop_detector = LoopDetector()
        self.corrections.count = 0
        self.context.forget_failures()
        for call in self.open_calls:
            call.child_to_resume = bool(call.out_of_money)
        self.hooks.refusal = None
        self.prepared = None  # It is chosen afresh, since the settings may have been corrected.

    def _prepare(self, entry: e.Prepared) -> None:
        self.hooks.points = entry.hook_points
        if self.created.compact and not self.prepared:
            self.context.asked = e.SummaryAsked()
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
        super()._finish(result)
        self.loaded |= {spec.name: spec for spec in result.loads}
        self.transcript.keep(result, self._here)
        if result.starts_command:
            self.commands.append(result.starts_command)
        if result.ends_command in self.commands:
            self.commands.remove(result.ends_command)
        self._hand_over_if_due()

    def _lose_commands(self, call_ids: tuple[str, ...]) -> None:
        self.commands = [call_id for call_id in self.commands if call_id not in call_ids]
        said = "These background commands were killed, because the run has moved to another worker or waited long"
        self.transcript.unsent.append(Note(f"[{said}: {', '.join(call_ids)}. Start again those that you need.]"))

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

    def _spawn(self, entry: e.ChildSpawned, at_ms: int) -> None:
        if entry.is_job:
            self.jobs.add(entry)
        else:
            call = self.calls[entry.call_id]
            call.child = entry
            call.spawned_after_ms = self.worked_ms
            call.began_ms = at_ms

    def _end_child(self, news: e.ChildEnded) -> None:
        """Take in a child's ending. A tree's working time is its longest chain, so parallel children count once."""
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

    def _steps_in_hand(self) -> set[str]:
        return super()._steps_in_hand() | ({MODEL_STEP} if self.attempts.open else set())


def with_instructions(created: e.Created, instructions: str) -> e.Created:
    """Return a run whose agent has these instructions for good."""
    agent = created.agent.model_copy(update={"instructions": instructions, "computes_instructions": False})
    return created.model_copy(update={"agent": agent})
