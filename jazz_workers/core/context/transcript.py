"""All that was said in a run, and before it in its conversation. Cuts change what is visible, never the history."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jazz_workers.core.context.offload import Marks
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState


@dataclass
class Cycle:
    """One iteration's reply and the results of its calls, which always stay together."""

    reply: e.ModelReplied
    calls: list[CallState]
    sent_as_interim: bool = False  # its text went to the chat while jobs were running
    memo: Any = field(default=None, compare=False, repr=False)  # `render.py` keeps its last rendering here

    @property
    def images(self) -> list[e.ResultImage]:
        return [image for state in self.calls if state.result for image in state.result.images]


@dataclass
class Note:
    """A message for the model that is not a call's result."""

    text: str
    from_user: bool = False
    images: tuple[e.Image, ...] = ()
    is_relayed: bool = False
    is_checked: bool = False  # the `input` hooks have let it pass
    memo: Any = field(default=None, compare=False, repr=False)


Item = Cycle | Note


class Kept(NamedTuple):
    """Where a result lies that the model can retrieve."""

    run_id: str
    position: int  # of the entry that holds it


class PinnedResult(NamedTuple):
    text: str
    call_id: str | None = None


@dataclass
class Transcript:
    history: list[Item]  # the run's own, beginning with its task
    past: list[Item] = field(default_factory=list)  # earlier runs', at least as far back as is visible
    unsent: list[Note] = field(default_factory=list)  # they join the history when the next request is made
    cut: e.Cut | None = None
    clips: dict[str, int] = field(default_factory=dict)  # call id → how many characters of its result are shown
    pruned: set[str] = field(default_factory=set)  # the calls whose results are offloaded whether live or not
    weighed: set[str] = field(default_factory=set)  # the calls whose relevance to the present task has been ruled on
    trims: dict[str, str] = field(default_factory=dict)  # call id → what is shown in place of its result
    unsigned_before: int | None = None  # a provider refused a signature, so the items before this index go without
    images_refused_before: int | None = None  # the same, when a provider refused an image
    kept: dict[str, Kept] = field(default_factory=dict)  # by call id
    pinned_results: dict[str, PinnedResult] = field(default_factory=dict)  # the newest last
    has_pointers: bool = False
    image_owners: dict[str, str] = field(default_factory=dict)  # the body of a result's image → the run that holds it
    lost_turns: int = 0  # earlier runs in view whose journals are gone
    revision: int = field(default=0, compare=False)  # grows whenever items already here are to look different
    memo: Any = field(default=None, compare=False, repr=False)  # `render.py` keeps its last layout here

    def __getitem__(self, index: int) -> Item:
        return (self.past if index < 0 else self.history)[index]

    @property
    def user_waits(self) -> bool:
        """Whether a user has sent a message that the model has not yet been given."""
        return any(note.from_user for note in self.unsent)

    def visible(self, cut: e.Cut | None) -> list[int]:
        """Return the indexes of the items that the model sees under a cut."""
        if cut is None:
            return list(range(-len(self.past), len(self.history)))
        return [*cut.pinned, *range(cut.keep_from, len(self.history))]

    def reword(self, note: Note, text: str, *, with_images: bool) -> None:
        """Change a message that the model has not seen."""
        note.text = text
        note.images = note.images if with_images else ()
        note.memo = None
        self.revision += 1

    def keep(self, result: e.ToolResult, where: Kept) -> None:
        """Remember a result, so that it can be retrieved later."""
        self.kept[result.call_id] = where
        self.has_pointers |= result.offloads or result.has_body
        self.image_owners.update((image.body, where.run_id) for image in result.images)
        if result.pinned_as:
            self.pinned_results.pop(result.pinned_as, None)
            self.pinned_results[result.pinned_as] = PinnedResult(result.text, result.call_id)

    def cut_at(self, cut: e.Cut | None) -> None:
        self.cut = cut
        if cut:
            carried = {name: PinnedResult(text) for name, text in cut.pinned_results.items()}
            self.pinned_results = carried | self.pinned_results

    def clip(self, chars: dict[str, int]) -> None:
        self.clips = self.clips | chars
        self.revision = self.revision + 1
        self.has_pointers |= bool(chars)

    def offload(self, call_ids: tuple[str, ...]) -> None:
        self.pruned.update(call_ids)
        self.revision += 1

    def apply_advice(self, advice: e.Advice) -> None:
        """Note which results the advisor has weighed, pruned or trimmed."""
        self.revision += 1
        if advice.use == "prune":
            self.weighed.update(ruling.call_id for ruling in advice.rulings if ruling.call_id)
            self.pruned.update(ruling.call_id for ruling in advice.drops if ruling.call_id and not advice.shadow)
        elif advice.call_id and advice.trimmed:
            self.trims[advice.call_id] = advice.trimmed
            self.has_pointers = True

    def offloadable(self, cycle: Cycle) -> list[e.ToolResult]:
        """Return the long results of a cycle that no batch and no advice has taken out of view."""
        results = (state.result for state in cycle.calls if state.result)
        return [result for result in results if result.offloads and result.call_id not in self.pruned]

    def marks(self, call_id: str) -> Marks:
        return Marks(call_id in self.pruned, self.clips.get(call_id), self.trims.get(call_id))

    def continue_from(self, before: "Transcript") -> None:
        """Take over the transcript of the conversation's previous run, and shift its indexes to come before ours."""
        shift = len(before.history) + len(before.unsent)
        self.revision = self.revision + 1
        self.past = [*before.past, *before.history, *before.unsent]
        if before.cut and not self.cut:
            moved = {"keep_from": before.cut.keep_from - shift, "pinned": tuple(i - shift for i in before.cut.pinned)}
            self.cut = before.cut.model_copy(update=moved)
        if before.unsigned_before is not None and self.unsigned_before is None:
            self.unsigned_before = before.unsigned_before - shift
        if before.images_refused_before is not None and self.images_refused_before is None:
            self.images_refused_before = before.images_refused_before - shift
        self.clips = before.clips | self.clips
        self.kept = before.kept | self.kept
        self.image_owners = before.image_owners | self.image_owners
        self.pruned = before.pruned | self.pruned
        self.trims = before.trims | self.trims
        earlier = {name: result for name, result in before.pinned_results.items() if name not in self.pinned_results}
        self.pinned_results = earlier | self.pinned_results
        self.has_pointers |= before.has_pointers
        self.lost_turns += before.lost_turns

    def fit_cut_to_past(self) -> None:
        """Pull in a cut that reaches further back than the past does, as it may after a turn was deleted."""
        first = -len(self.past)
        if self.cut and min([self.cut.keep_from, *self.cut.pinned]) < first:
            pinned = tuple(index for index in self.cut.pinned if index >= first)
            self.cut = self.cut.model_copy(update={"keep_from": max(self.cut.keep_from, first), "pinned": pinned})
