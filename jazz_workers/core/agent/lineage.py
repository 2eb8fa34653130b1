"""What one run takes from another: a conversation's past, and a fork's history."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from jazz_workers.core.agent.hook_state import LEFT_OUT
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.transcript import Item, Note, Transcript
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import cut_short
from jazz_workers.errors import InputError


def reaches_last_cut(earlier: Sequence[AgentState]) -> bool:
    """Return whether these latest runs of a conversation, oldest first, hold all that its next run will see."""
    reached = False
    items_before = 0
    for run in earlier:
        if cut := run.transcript.cut:
            reached = items_before + min([cut.keep_from, *cut.pinned]) >= 0
        items_before += len(run.transcript.history) + len(run.transcript.unsent)
    return reached


def continue_from(run: AgentState, earlier: Sequence[AgentState]) -> None:
    """Give a run the finished runs of its conversation, oldest first. Nothing of them is stored again."""
    unknown_keys: dict[str, str] = {}
    for before, after in pairwise([*earlier, run]):
        for call in before.open_calls:  # A budget that stopped its children, or a worker's fault, left these.
            before.apply(cut_short(call), 0)
        for note in before.unchecked_messages:
            before.transcript.reword(note, LEFT_OUT, with_images=False)
        after.transcript.continue_from(before.transcript)
        after.handoffs.continue_from(before.handoffs, before.created.agent.name)
        after.context.continue_from(before.context, before.iterations)
        unknown_keys |= before.unknown_keys
        if not unknown_keys:
            continue
        for call in before.calls.values():
            if call.result and call.result.outcome == "ok" and call.signature not in before.unknown_keys:
                unknown_keys.pop(call.signature, None)
    run.unknown_keys = unknown_keys | run.unknown_keys
    run.transcript.fit_cut_to_past()


def lost_turn(later: AgentState) -> AgentState:
    """Make what stands for an earlier run of the same conversation whose journal is gone."""
    note = Note("[An earlier part of this conversation has been lost. Say so if it matters to what you are asked.]")
    return AgentState(created=later.created, limits=later.limits, transcript=Transcript([note], lost_turns=1))


def journal_until(source: AgentState, records: Sequence[e.Record], at: int) -> list[e.Record]:
    """Return the source's journal as it was when its iteration `at` was done, with that iteration's results."""
    last = source.iterations
    if source.live and (source.open_calls or not source.live.calls):
        last -= 1  # An iteration that is unfinished, or is the answer, leaves nothing to go on from.
    if not 0 <= at <= last:
        raise InputError(f"this run can be forked at 0 to {last}, the iterations to keep, and not at {at}")
    return list(takewhile(lambda r: not (isinstance(r.entry, e.ModelReplied) and r.entry.iteration > at), records))


def fork_of(then: AgentState, unknown_keys: dict[str, str]) -> e.Forked:
    """Make the entry that copies a run's history into a fork. Only what was visible is copied."""

    def store(item: Item) -> e.PastCycle | e.PastNote:
        if isinstance(item, Note):
            return e.PastNote(text=item.text, from_user=item.from_user, images=item.images)
        return e.PastCycle(reply=item.reply, results=tuple(call.result for call in item.calls if call.result))

    transcript = then.transcript
    cut = then.transcript.cut
    visible = transcript.visible(cut)
    if cut:
        first = -visible.index(0)
        pinned = tuple(range(first, first + len(cut.pinned)))
        cut = cut.model_copy(update={"pinned": pinned, "keep_from": first + len(pinned)})
    return e.Forked(
        source_id=then.created.run_id,
        at=then.iterations,
        past=tuple(store(transcript[index]) for index in visible if index < 0),
        history=tuple(store(transcript[index]) for index in visible if index > 0),
        cut=cut,
        clips=transcript.clips,
        unknown_keys=unknown_keys,
    )
