"""Snapshots of the fold. A snapshot is a cache: a state read from one makes the same requests as one that was folded.

It leaves out the text that the model will not be sent again. A cycle that has left the view keeps its place, its calls
and their outcomes, and a result that has been offloaded keeps the beginning that its pointer shows.

There are two kinds. A run's snapshot has nothing of the runs before it. A conversation's has what its next run needs.
"""

import sys
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from pydantic import TypeAdapter

from jazz_workers.core.agent.loop_detection import RECENT_CALLS
from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.context.offload import POINTER_READS_CHARS
from jazz_workers.core.context.tokens import byte_size
from jazz_workers.core.context.transcript import Cycle, Item, Note, Transcript
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState

#: Raise this whenever the state's fields or the fold's meaning change. Snapshots of another version are ignored.
VERSION = 2
#: How many results from outside the view a conversation's next run can still retrieve.
MAX_KEPT_OUT_OF_VIEW = 500
_HEAD = f"{VERSION}\n".encode()
_NO_SPEND = Spend(usage=Usage())


@dataclass
class _Snapshot:
    run: AgentState  # without `live` and `calls`, which are the same objects as those in its history
    first_own_cycle: int  # The cycles before this index in its history came with a fork.


def whole_cycles(agent: e.Agent) -> int:
    """Return for how many of the latest cycles an agent may need the whole results."""
    return sys.maxsize if agent.offload == "relevance" or agent.offloads_in_batches else agent.live_cycles + 1


def of_run(run: AgentState) -> bytes:
    transcript = _lightened(run)
    if run.created.conversation_id:  # Its past is the conversation's, and is joined to it at each claim.
        own = {call_id: kept for call_id, kept in transcript.kept.items() if kept.run_id == run.created.run_id}
        transcript = replace(transcript, past=[], kept=own, lost_turns=0)
    return _dump(replace(run, transcript=transcript), run)


def of_conversation(run: AgentState) -> bytes:
    """Take the snapshot of a run that has ended, and that has been given its conversation's past."""
    transcript = _lightened(run)
    visible = transcript.visible(transcript.cut)
    in_view = {state.call.id for index in visible for state in _calls_of(transcript[index])}
    wanted = in_view.union(islice(reversed(transcript.kept), MAX_KEPT_OUT_OF_VIEW))
    reach = max(0, -min(visible, default=0))
    transcript = replace(
        transcript,
        past=transcript.past[len(transcript.past) - reach :],
        kept={call_id: kept for call_id, kept in transcript.kept.items() if call_id in wanted},
        clips={call_id: chars for call_id, chars in transcript.clips.items() if call_id in in_view},
        trims={call_id: text for call_id, text in transcript.trims.items() if call_id in in_view},
        pruned=transcript.pruned & in_view,
        weighed=set(),
        lost_turns=0,
    )
    agent = run.created.agent.model_copy(update={"instructions": ""})
    created = run.created.model_copy(update={"agent": agent, "prompt": "", "context": None})
    return _dump(replace(run, created=created, prepared=None, loaded={}, transcript=transcript), run)


def restore(data: bytes) -> AgentState | None:
    """Read a snapshot. Returns None for one of another version, and raises `ValueError` for one that is damaged."""
    if not data.startswith(_HEAD):
        return None
    snapshot = _adapter().validate_json(data[len(_HEAD) :])
    run = snapshot.run
    for item in run.transcript.history[snapshot.first_own_cycle :]:
        if isinstance(item, Cycle):
            run.live = item
            run.calls |= {state.call.id: state for state in item.calls}
    run.loop_detector.recent = deque(run.loop_detector.recent, maxlen=RECENT_CALLS)
    return run


def _dump(light: AgentState, run: AgentState) -> bytes:
    history = run.transcript.history
    own = (
        index
        for index, item in enumerate(history)
        if item is run.live or any(state.call.id in run.calls for state in _calls_of(item))
    )
    snapshot = _Snapshot(replace(light, live=None, calls={}, memo=None), next(own, len(history)))
    return _HEAD + _adapter().dump_json(snapshot, exclude_defaults=True)


def _lightened(run: AgentState) -> Transcript:
    """Copy a run's transcript, without the text that the model will not be sent again."""
    transcript = run.transcript
    visible = set(transcript.visible(transcript.cut))
    cycles = [index for index in range(-len(transcript.past), len(transcript.history)) if _is_cycle(transcript, index)]
    shown_whole = set([index for index in cycles if index in visible][-whole_cycles(run.created.agent) :])
    # A failed run answers with what the model last said, in view or not.
    spoken = (index for index in reversed(cycles) if _text_of(transcript[index]).strip())
    last_spoken = next(spoken, None)
    offloaded: set[str] = set()

    def lighten(index: int) -> Item:
        item = transcript[index]
        if index < 0 and index not in visible:
            return Note("")
        if isinstance(item, Note):
            return replace(item, memo=None) if index in visible or item.from_user else Note("")
        if item is run.live:
            return replace(item, memo=None)
        if index in shown_whole:
            batched = transcript.pruned if run.created.agent.offloads_in_batches else ()
            return Cycle(
                item.reply, [_settled(state, batched) if state.call.id in batched else state for state in item.calls]
            )
        if index in visible:
            offloaded.update(state.call.id for state in item.calls if state.result and state.result.offloads)
            return Cycle(item.reply, [_settled(state, offloaded) for state in item.calls])
        text = item.reply.text if index == last_spoken else ""
        reply = e.ModelReplied(
            iteration=item.reply.iteration, text=text, spend=_NO_SPEND, is_withheld=item.reply.is_withheld
        )
        return Cycle(reply, [_shortened(state, 0) for state in item.calls])

    past = [lighten(index) for index in range(-len(transcript.past), 0)]
    history = [lighten(index) for index in range(len(transcript.history))]
    unsent = [replace(note, memo=None) for note in transcript.unsent]
    # Marking them keeps each a pointer, even if a cut should take away all the cycles after it.
    return replace(
        transcript, past=past, history=history, unsent=unsent, pruned=transcript.pruned | offloaded, memo=None
    )


def _settled(state: CallState, offloaded: Collection[str]) -> CallState:
    return _shortened(state, POINTER_READS_CHARS if state.call.id in offloaded else sys.maxsize)


def _shortened(state: CallState, chars: int) -> CallState:
    """Return a finished call with only the beginning of its result's text."""
    result = state.result
    if result is None:
        return state
    shed_bytes = state.shed_bytes + byte_size(result.text[chars:])
    result = result.model_copy(update={"text": result.text[:chars], "loads": ()})
    return CallState(state.call, result=result, shed_bytes=shed_bytes, new_arguments=state.new_arguments)


def _is_cycle(transcript: Transcript, index: int) -> bool:
    return isinstance(transcript[index], Cycle)


def _calls_of(item: Item) -> list[CallState]:
    return item.calls if isinstance(item, Cycle) else []


def _text_of(item: Item) -> str:
    return item.reply.text if isinstance(item, Cycle) else item.text


@cache
def _adapter() -> TypeAdapter[_Snapshot]:
    return TypeAdapter(_Snapshot)
