"""Keeping a request inside the model's window.

`next_remedy` returns one entry that makes the request smaller. The driver records it and asks again, until there is
none. The remedies are tried from the mildest to the last resort:

1. Under 80% of the window, older results leave when a batch is due. Nothing else does, unless the model has asked.
2. A batch leaves early, if that makes room. If the newest results alone would fill the window, they are clipped.
3. Older history is compacted: a summary takes its place.
4. Past 95%, where compaction has failed or is resting, all results but the last cycle's leave. Then the oldest
   history is evicted with no summary, down to 70%.
5. Then all results are clipped, then the last cycles of earlier runs are evicted, and then the summary is dropped.
6. A request that still cannot fit is refused, because some servers would cut it without a word.

Whatever happens, these hold:

- The system prompt, the tools, the task, the user's newest messages and the notes that the model has yet to answer
  never leave. If they alone are too large, the request is refused at once and no history is given up for it.
- A cycle leaves whole, so that no call is parted from its result.
- Each remedy makes the request smaller or starts a rest from compaction, so asking again comes to an end.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context import batches
from jazz_workers.core.context.offload import HEAD_CHARS, POINTER_CHARS, as_shown
from jazz_workers.core.context.render import Part, View
from jazz_workers.core.context.transcript import Cycle, Note
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.attempts import OVERFLOW

# These are all shares of the window.
COMPACT_AT = 0.8
EVICT_AT = 0.95
#: It is well below `EVICT_AT`, or every later step would evict again and void the provider's cache.
EVICT_TO = 0.7
#: For the newest cycles, which a compaction leaves as they are.
RECENT_SHARE = 0.25
SUMMARY_SHARE = 0.125
#: For the to-do list and the loaded skills, which a cut carries over.
PINNED_RESULTS_SHARE = 0.15
#: For the user's later messages, which stay word for word like the task.
STEERING_SHARE = 0.1
#: A compaction that would replace less than this is not worth its cost.
MIN_COMPACTED_SHARE = 0.1

SPARED_CYCLES = 3
MIN_CLIP_CHARS = 100
MIN_TOKENS_TO_SUMMARIZE = 300
MIN_TOKENS_TO_WORK_IN = 1000


def next_remedy(run: AgentState, prepared: e.Prepared, view: View) -> e.Entry | None:
    """Return the entry that makes room for the request, or None if the request can be sent as it is."""
    if batch := batches.due_batch(run, view):
        return batch
    if view.tokens < COMPACT_AT * run.window and not run.context.asked:
        return None
    fit = _Fit(run, prepared, view)
    if fit.is_hopeless:
        return fit.refuse()
    if not fit.is_past(COMPACT_AT):
        return fit.compact() if run.context.asked else None
    remedy = fit.offload_early() or fit.clip_live_cycles() or fit.compact()
    if remedy or not fit.is_past(EVICT_AT):
        return remedy
    if batch := batches.largest_batch(run, view):
        return batch
    return fit.evict() or fit.clip_all() or fit.evict_earlier_runs() or fit.drop_summary() or fit.refuse()


class _Fit:
    """The remedies for one request. Each returns its entry, or None if it would not help.

    An index is a place in the transcript, where the run's task is 0 and the items of earlier runs are negative.
    """

    def __init__(self, run: AgentState, prepared: e.Prepared, view: View) -> None:
        self._run = run
        self._prepared = prepared
        self._view = view
        self._parts = {part.place: part for part in view.parts if part.place is not None}
        self._cycles = [index for index, part in self._parts.items() if isinstance(part.item, Cycle)]
        self._unanswered = list(takewhile(self._is_own_note, reversed(self._parts)))
        self._pinned = self._pinned_user_messages()

        head_tokens = view.meter.tokens(view.head_size + view.unsent_size)
        #: The tokens of all that can never leave.
        self._fixed_tokens = head_tokens + self._tokens({*self._pinned, *self._unanswered})
        #: The largest request that the model may take.
        self._max_tokens = prepared.profile.context_window
        if refused := run.context.refused_tokens:
            self._max_tokens = min(self._max_tokens, refused - 1)
        #: The run's window, widened if the fixed part would leave no room to work in.
        self._window = max(run.window, min(self._max_tokens, self._fixed_tokens + MIN_TOKENS_TO_WORK_IN))
        #: What the shares are shares of. It shrinks once the fixed part takes more than half of the window.
        self._scale = max(1, min(self._window, 2 * (self._window - self._fixed_tokens)))

    @property
    def is_hopeless(self) -> bool:
        return self._fixed_tokens > self._max_tokens

    def is_past(self, share: float) -> bool:
        return self._view.tokens >= self._level(share)

    def offload_early(self) -> e.Offloaded | None:
        return batches.batch_that_frees(self._run, self._view, self._view.tokens - self._level(EVICT_TO))

    def clip_live_cycles(self) -> e.Clipped | None:
        """Clip the newest results if they alone would fill the window, since giving up history would not help."""
        # With offloading off, all cycles are live, and the older ones are left to compaction.
        spared = 1 if self._run.offloads_in_batches else SPARED_CYCLES
        live = [index for index in self._cycles if self._parts[index].live][-spared:]
        free = self._level(COMPACT_AT) - self._fixed_tokens
        return self._clip(live, self._tokens(live) - free / 2) if self._tokens(live) > free else None

    def compact(self) -> e.CompactionStarted | None:
        """Begin to summarise all but the recent cycles, or all that can leave if the model asked for it."""
        asked = self._run.context.asked
        if self._run.iterations < self._run.context.rests_until:
            return None
        keep_from = self._start_of_turn(self._first_recent(0 if asked else RECENT_SHARE * self._scale))
        leaving = [index for index in self._parts if index < keep_from and index not in self._pinned]
        enough_tokens = MIN_TOKENS_TO_SUMMARIZE if asked else MIN_COMPACTED_SHARE * self._scale
        summary_is_too_large = self._summary_tokens() >= (RECENT_SHARE + PINNED_RESULTS_SHARE) * self._scale
        if self._tokens(leaving) < enough_tokens and not summary_is_too_large:
            return None
        return e.CompactionStarted(
            reason=self._reason_to_compact(),
            cut=self._cut_without(leaving),
            tokens=self._view.tokens,
            summary_tokens=int(SUMMARY_SHARE * self._scale),
            focus=asked.focus if asked else "",
        )

    def evict(self) -> e.Evicted | None:
        return self._evict_all_but(self._cycles[-SPARED_CYCLES:])

    def clip_all(self) -> e.Clipped | None:
        return self._clip(self._cycles, self._view.tokens - self._level(COMPACT_AT))

    def evict_earlier_runs(self) -> e.Evicted | None:
        """Evict even the last cycles of earlier runs. Otherwise one huge reply would end the conversation for good."""
        return self._evict_all_but([index for index in self._cycles[-SPARED_CYCLES:] if index > 0])

    def drop_summary(self) -> e.Evicted | None:
        cut = self._run.transcript.cut
        excess = self._view.tokens - self._max_tokens
        if cut and cut.summary and 0 < excess < self._summary_tokens():
            return self._eviction([], summary="")
        return None

    def refuse(self) -> e.ModelFailed | None:
        """Fail a request that cannot fit. One that is over the thresholds, but may yet fit, is sent."""
        if self._view.tokens <= self._max_tokens:
            return None
        message = (
            f"{self._prepared.profile.model}: the request has about {self._view.tokens:,} tokens, of which the system "
            f"prompt, tools and task are {self._fixed_tokens:,}, and cannot be cut to the {self._max_tokens:,} "
            "that the model takes. Use a model with a larger window, fewer tools or a shorter prompt"
        )
        return e.ModelFailed(code=OVERFLOW, message=message)

    def _level(self, share: float) -> float:
        """Return the number of tokens at which the window counts as filled to this share."""
        return self._window - (1 - share) * self._scale

    def _tokens(self, indexes: Iterable[int]) -> int:
        return self._view.meter.tokens(sum(self._parts[index].rendered.size for index in indexes))

    def _summary_tokens(self) -> int:
        return self._view.meter.tokens(self._view.summary_size)

    def _reason_to_compact(self) -> e.CompactionReason:
        if self._run.context.asked:
            return "asked"
        overflowed = any(failure.code == OVERFLOW for failure in self._run.attempts.failures)
        return "overflow" if overflowed else "window"

    def _is_own_note(self, index: int) -> bool:
        return index >= 0 and isinstance(self._parts[index].item, Note)

    def _pinned_user_messages(self) -> set[int]:
        """Return the indexes of the task, and of as many of the newest steering messages as fit in their share."""
        pinned = {0}
        free = STEERING_SHARE * self._run.window
        for index, part in reversed(self._parts.items()):
            is_steering = index > 0 and isinstance(part.item, Note) and part.item.from_user
            if is_steering and (tokens := self._tokens([index])) <= free:
                pinned.add(index)
                free -= tokens
        return pinned

    def _first_recent(self, free: float) -> int:
        """Return the index from which the newest items fit in `free` tokens.

        The run's last cycle stays if it can at all, because the model has yet to see its results.
        """
        first = min(self._unanswered, default=len(self._run.transcript.history))
        for index in reversed([index for index in self._parts if index < first]):
            tokens = 0 if index in self._pinned else self._tokens([index])
            is_last = index > 0 and index == max(self._cycles, default=0)
            if tokens > free and not (is_last and self._fixed_tokens + tokens < self._level(COMPACT_AT)):
                break
            first = index
            free -= tokens
        return first

    def _start_of_turn(self, index: int) -> int:
        """Move an index within an earlier run on to the next message, so that a turn is kept whole or not at all."""
        if index >= 0:
            return index
        return next(place for place, part in self._parts.items() if place >= index and isinstance(part.item, Note))

    def _evict_all_but(self, cycles: Sequence[int]) -> e.Evicted | None:
        """Evict whatever could never fit, and then the oldest items, until the request is down to `EVICT_TO`."""
        spared = {*self._pinned, *self._unanswered, *cycles}
        excess = self._view.tokens - self._level(EVICT_TO)
        leaving = []
        for index in sorted(self._parts, key=lambda index: self._tokens([index]) < self._window):
            if excess > 0 and index not in spared:
                leaving.append(index)
                excess -= self._tokens([index])
        return self._eviction(leaving) if leaving else None

    def _eviction(self, leaving: Sequence[int], summary: str | None = None) -> e.Evicted:
        """Make the entry by which these items leave. The summary so far stays, unless another is given."""
        run = self._run
        before = run.transcript.cut or e.Cut(keep_from=0)
        kept_summary = before.summary if summary is None else summary
        cut = self._cut_without(leaving, kept_summary, dropped=before.dropped + (len(leaving) or 1))
        after = View(run, self._prepared, self._view.meter, cut).tokens
        return e.Evicted(cut=cut, tokens_before=self._view.tokens, tokens_after=after, unknown_keys=run.unknown_keys)

    def _cut_without(self, leaving: Sequence[int], summary: str = "", dropped: int = 0) -> e.Cut:
        before = self._run.transcript.cut
        gone = set(leaving)
        first_visible = before.keep_from if before else min(self._parts)
        keep_from = max([first_visible, *(index + 1 for index in leaving)])
        return e.Cut(
            keep_from=keep_from,
            pinned=tuple(index for index in self._parts if index < keep_from and index not in gone),
            summary=summary,
            pinned_results=self._pinned_results_without(gone),
            dropped=dropped,
            number=before.number + 1 if before else 1,
        )

    def _pinned_results_without(self, gone: set[int]) -> dict[str, str]:
        """Return the pinned results whose own cycles will be out of view, the newest first while there is room."""
        staying = (part.item for index, part in self._parts.items() if index not in gone)
        in_view = {state.call.id for item in staying if isinstance(item, Cycle) for state in item.calls}
        meter = self._view.meter
        free = PINNED_RESULTS_SHARE * self._scale
        carried = {}
        for name, (text, call_id) in reversed(self._run.transcript.pinned_results.items()):
            if call_id not in in_view and (tokens := meter.tokens(meter.size(text))) <= free:
                carried[name] = text
                free -= tokens
        return dict(reversed(carried.items()))

    def _clip(self, cycles: Sequence[int], excess: float) -> e.Clipped | None:
        """Cut the longest results of these cycles down to one size, the largest that saves `excess` tokens."""
        meter = self._view.meter
        shown = dict(pair for index in cycles for pair in self._results_in_full(self._parts[index]))
        tokens = {call_id: meter.tokens(meter.size(text)) for call_id, text in shown.items()}
        ceiling = _ceiling(list(tokens.values()), sum(tokens.values()) - excess)
        chars = {}
        for call_id, text in shown.items():
            fitting = int(len(text) * ceiling / tokens[call_id]) - POINTER_CHARS
            length = max(min(fitting, HEAD_CHARS), MIN_CLIP_CHARS)
            if tokens[call_id] > ceiling and length + POINTER_CHARS < len(text):
                chars[call_id] = length
        return e.Clipped(chars=chars) if chars else None

    def _results_in_full(self, part: Part) -> list[tuple[str, str]]:
        """Return the call id and the shown text of each result of this part that is not offloaded."""
        transcript = self._run.transcript
        calls = part.item.calls if isinstance(part.item, Cycle) else ()
        results = (state.result for state in calls if state.result and state.call.id not in transcript.pruned)
        return [
            (result.call_id, as_shown(result, transcript.marks(result.call_id), live=True))
            for result in results
            if part.live or not result.offloads
        ]


def _ceiling(sizes: list[int], total: float) -> float:
    """Return the size at which to cap each of `sizes` so that they add up to `total`.

    What a small one does not use of its share, the larger ones share.
    """
    ceiling = 0.0
    for done, size in enumerate(sorted(sizes)):
        ceiling = total / (len(sizes) - done)
        total -= min(size, ceiling)
    return ceiling
