"""What the model sees. It is computed from the state for each request, so every worker computes the same.

A request is laid out in this order:

    tools, system prompt, pinned notes, summary | settled cycles | live cycles | unsent notes

1. Only the latest cycles are live, and show their results in full. In a settled cycle, a pointer stands for each long
   result. A settled cycle does not change again, so a provider can cache the request up to there. Where results
   leave in batches, every cycle counts as live, and a batch marks the results that a pointer stands for.
2. A reply's signatures go back only to the model that made them, and not after a provider has refused one.
3. A thinking block goes back only if what came before it is unchanged, which `prefix_hash` tells. For most models only
   a cut counts as a change. For one that binds its thinking, every byte does.
4. Images are shown from the newest message back, as far as their limits allow. The model is told of the others.
5. A step renders only what has changed. The `memo` fields keep earlier work, and losing one costs only time.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.agent.typed_output import strict_form
from jazz_workers.core.context.offload import RETRIEVE_TOOL, UNMARKED, Marks, as_shown, first_live
from jazz_workers.core.context.tokens import Meter
from jazz_workers.core.context.transcript import Cycle, Item, Note
from jazz_workers.core.journal import entries as e
from jazz_workers.core.model.request import PHASE_EXTRA, Message, Request

#: A new tool voids the provider's cache. So the schema of the retrieval tool is held back until it is needed only in a
#: window smaller than this.
SMALL_WINDOW = 16_000
IMAGE_TOKENS = 1600  # about the most that providers count for one, since they scale it down
# These two are for one request, and keep it under every provider's limit.
MAX_IMAGES = 20
MAX_IMAGE_BYTES = 12 * 2**20


@dataclass(frozen=True, eq=False)
class Rendered:
    messages: list[Message]
    size: int
    tools: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def digest(self) -> str:
        return _digest(json.dumps([self.tools, self.messages]))


class Part(NamedTuple):
    """One item of the transcript, as it is rendered for this request."""

    place: int | None  # its index in the transcript; None for the summary, and for notes that are yet to join it
    item: Item
    rendered: Rendered
    live: bool
    size_so_far: int
    prefix_hash: str  # of the request up to here


class _Layout(NamedTuple):
    """The parts of the previous request, kept so that a step renders only what has changed since."""

    terms: tuple[object, ...]  # everything else on which the parts depend
    parts: list[Part]  # without unsent notes
    live_from: int


class _Form(NamedTuple):
    """All that decides how a cycle is rendered."""

    live: bool
    signed: bool  # it was signed by this model, and no signature has been refused since
    same_prefix: bool  # it is signed, and all that came before it is unchanged
    marks: tuple[Marks, ...]
    with_reasoning: bool
    images_shown: int


class View:
    """The next request of a run under a given cut, with the size of each part."""

    def __init__(self, run: AgentState, prepared: e.Prepared, meter: Meter, cut: e.Cut | None) -> None:
        self.meter = meter
        self._run = run
        self._prepared = prepared
        self._cut = cut
        self._head = _head_of(run, prepared, meter)
        self.head_size = self._head.size
        #: Whether a thinking block is tied to everything before it. If not, only a cut is taken to void it.
        self.binds = prepared.profile.binds_thinking or run.transcript.unsigned_before is not None
        self.parts, self.has_images = self._lay_out()
        self.prefix_hash = self.parts[-1].prefix_hash
        self.size = self.head_size + self.parts[-1].size_so_far
        self.tokens = meter.tokens(self.size)

    @property
    def unsent_size(self) -> int:
        return sum(part.rendered.size for part in self.parts[len(self.parts) - len(self._run.transcript.unsent) :])

    @property
    def summary_size(self) -> int:
        return sum(part.rendered.size for part in self.parts if part.place is None) - self.unsent_size

    @property
    def fresh_size(self) -> int:
        """The size of what the previous request did not hold: the last reply, and all that has come since."""
        news = len(list(takewhile(lambda part: isinstance(part.item, Note), reversed(self.parts))))
        return sum(part.rendered.size for part in self.parts[-news - 1 :])

    def request(self) -> Request:
        created = self._run.created
        profile = self._prepared.profile
        messages: list[Message] = [*self._head.messages]
        for part in self.parts:
            messages += part.rendered.messages
        thread = created.run_id if created.parent_id else created.conversation_id or created.run_id
        schema = created.agent.output_schema if self._prepared.output_by == "format" else None
        return Request(
            messages,
            self._head.tools,
            created.agent.reasoning if profile.reasons else None,
            context_window=profile.context_window,
            reply_schema=schema and strict_form(schema),
            settings=created.agent.model_settings | created.model_settings,
            cache_key=_digest(thread) if profile.prompt_cache == "key" else None,
            breakpoints=self._breakpoints() if profile.prompt_cache == "breakpoints" else (),
        )

    def _breakpoints(self) -> tuple[int, ...]:
        """Choose the four messages up to which the provider is to cache.

        One is where the part that will not change again ends. Another is where the longest prefix ends that is cached
        already, because a provider looks only 20 blocks back for it.
        """
        *befores, last = accumulate((len(part.rendered.messages) for part in self.parts), initial=0)
        cycles = {at: part.item for at, part in zip(befores, self.parts, strict=True) if isinstance(part.item, Cycle)}
        if not self._run.offloads_in_batches:
            settled = sum(isinstance(part.item, Cycle) and not part.live for part in self.parts)
            return tuple(sorted({0, *list(cycles)[: settled + 1][-2:], last}))
        began_at = self._run.context.batch_began_at
        will_change = [at for at, cycle in cycles.items() if self._run.transcript.offloadable(cycle)]
        has_changed = [at for at, cycle in cycles.items() if any(state.call.id == began_at for state in cycle.calls)]
        last_request = list(cycles)[-1:]
        return tuple(sorted({0, *will_change[:1], *(has_changed or last_request), last}))

    def _lay_out(self) -> tuple[list[Part], bool]:
        """Render the visible history. Returns its parts, and whether any holds an image."""
        transcript = self._run.transcript
        items = self._items()
        cycles = [place for place, (_, item) in enumerate(items) if isinstance(item, Cycle)]
        live_from = first_live(cycles, self._run.live_cycles)
        images = self._images_shown(items)
        terms = (self._head, self._cut, images, transcript.unsigned_before, transcript.revision)

        parts = _still_valid(transcript.memo, terms, live_from)
        size = parts[-1].size_so_far if parts else 0
        prefix_hash = parts[-1].prefix_hash if parts else self._first_hash()
        for place, (index, item) in enumerate(items[len(parts) :], len(parts)):
            live = place >= live_from
            if isinstance(item, Cycle):
                form = self._form(index or 0, item, live, prefix_hash, images.get(place, 0))
                rendered = self._remembered(_render_cycle, item, form)
            else:
                rendered = self._remembered(_render_note, item, images.get(place, 0))
            size += rendered.size
            if self.binds:
                prefix_hash = _digest(prefix_hash, rendered.digest)
            parts.append(Part(index, item, rendered, live, size, prefix_hash))
        transcript.memo = _Layout(terms, parts[: len(parts) - len(transcript.unsent)], live_from)
        return parts, any(images.values())

    def _first_hash(self) -> str:
        if self.binds:
            return self._head.digest
        return f"cut {self._cut.number if self._cut else 0}"

    def _items(self) -> list[tuple[int | None, Item]]:
        """Return what is visible, in order, each item with its index in the transcript if it has one."""
        transcript = self._run.transcript
        cut = self._cut
        items: list[tuple[int | None, Item]] = [(index, transcript[index]) for index in transcript.visible(cut)]
        if cut and (said := _what_came_before(cut)):
            pinned_notes = takewhile(lambda index: isinstance(transcript[index], Note), cut.pinned)
            items.insert(len(list(pinned_notes)), (None, Note(said)))
        return items + [(None, note) for note in transcript.unsent]

    def _images_shown(self, items: Sequence[tuple[int | None, Item]]) -> dict[int, int]:
        """For each item with images, by its position in `items`, say how many of its images are sent."""
        shown = {}
        refused_before = self._run.transcript.images_refused_before
        left = min(MAX_IMAGES, self._run.window // 2 // IMAGE_TOKENS) if self._prepared.profile.supports_vision else 0
        bytes_left = MAX_IMAGE_BYTES
        kinds = (Note, Cycle) if self._run.transcript.image_owners else (Note,)
        candidates = [(place, index, item) for place, (index, item) in enumerate(items) if isinstance(item, kinds)]
        for place, index, item in reversed(candidates):
            if item.images and (index is None or refused_before is None or index >= refused_before):
                sizes = list(takewhile(bytes_left.__ge__, accumulate(image.size for image in item.images[:left])))
                shown[place] = len(sizes)
                left = left - len(sizes)
                bytes_left = bytes_left - max(sizes, default=0)
        return shown

    def _remembered(self, render: Callable[[Any, Any, Meter], Rendered], item: Item, form: object) -> Rendered:
        """Render an item, or reuse its last rendering if its form has not changed."""
        if not item.memo or item.memo[:2] != (form, self.meter.unit):
            item.memo = (form, self.meter.unit, render(item, form, self.meter))
        rendered: Rendered = item.memo[2]
        return rendered

    def _form(self, index: int, cycle: Cycle, live: bool, prefix_hash: str, images_shown: int) -> _Form:
        transcript = self._run.transcript
        reply = cycle.reply
        refused = transcript.unsigned_before is not None and index < transcript.unsigned_before
        signed = reply.spend.model == self._prepared.profile.model and not refused
        is_marked = transcript.clips or transcript.pruned or transcript.trims
        marks = tuple(transcript.marks(call.id) for call in reply.calls) if is_marked else ()
        same_prefix = signed and reply.prefix_hash == prefix_hash
        return _Form(live, signed, same_prefix, marks, self._prepared.profile.rereads_reasoning, images_shown)


def _still_valid(last: _Layout | None, terms: tuple[object, ...], live_from: int) -> list[Part]:
    """Return the leading parts of the previous request that would be rendered the same now."""
    if last is None or last.terms != terms:
        return []
    if last.live_from == live_from:
        return list(last.parts)
    return last.parts[: min(last.live_from, live_from)]


def _render_note(note: Note, shown: int, meter: Meter) -> Rendered:
    """Render a message. Its `images` are only named here, and are read from their files when it is sent."""
    hidden = len(note.images) - shown
    text = note.text + (f"\n[{hidden} of this message's images cannot be shown to you.]" if hidden else "")
    images = {"images": [dict(image) for image in note.images[:shown]]} if shown else {}
    size = meter.frame + meter.size(text) + shown * meter.size_of(IMAGE_TOKENS)
    return Rendered([{"role": "user", "content": text, **images}], size)


def _render_cycle(item: Cycle, form: _Form, meter: Meter) -> Rendered:
    reply = item.reply
    lasting = {name: value for name, value in reply.extras.items() if name == PHASE_EXTRA and form.signed}
    thinking = reply.extras if form.same_prefix else lasting
    said: Message = {"role": "assistant", "content": reply.text if reply.text.strip() else None, **thinking}
    if form.with_reasoning:
        said["reasoning_content"] = reply.reasoning if form.signed and reply.reasoning else " "
    messages = [said]
    texts = [reply.text + said.get("reasoning_content", "")]
    shown = item.images[: form.images_shown]
    for state, marks in zip(item.calls, form.marks or [UNMARKED] * len(item.calls), strict=True):
        call = state.call
        if state.result is None:
            raise ValueError(f"call {call.id} has no result yet, and no provider accepts that")
        function = {"name": call.name, "arguments": call.arguments}
        made = {"id": call.id, "type": "function", "function": function, **(call.extras if form.signed else {})}
        said.setdefault("tool_calls", []).append(made)
        result = as_shown(state.result, marks, live=form.live)
        if hidden := sum(image not in shown for image in state.result.images):
            result += f"\n[{hidden} of this result's images cannot be shown to you.]"
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        texts += [f"{call.id} {call.name} {call.arguments}", result]
    if shown:  # Few providers take an image in a tool's own message.
        texts.append(f"[These images are from the tool results above, not from the user: {_names(shown)}.]")
        messages.append({"role": "user", "content": texts[-1], "images": [dict(image) for image in shown]})
    # A signature holds the thinking in a form about twice as long.
    thought = meter.size(json.dumps(thinking)) // 2 if thinking else 0
    pictures = len(shown) * meter.size_of(IMAGE_TOKENS)
    return Rendered(messages, sum(meter.frame + meter.size(text) for text in texts) + thought + pictures)


def _names(images: Sequence[e.ResultImage]) -> str:
    return ", ".join(image.body for image in images)


def _what_came_before(cut: e.Cut) -> str:
    """Write the note that stands for all that a cut has taken out of view."""
    sections = []
    if cut.summary:
        sections.append(f"[Earlier messages were replaced by this summary. Go on from where it ends.]\n\n{cut.summary}")
    if cut.dropped:
        sections.append(f"[{cut.dropped} earlier messages or steps were removed to fit your context, with no summary.]")
    sections += [f"[Kept from earlier, {name}:]\n{text}" for name, text in cut.pinned_results.items()]
    return "\n\n".join(sections)


def _schemas(run: AgentState, prepared: e.Prepared) -> list[dict[str, Any]]:
    """Return the schemas that are sent: those fixed at the start, and those that the model has loaded since."""
    loadable = run.loadable
    loaded = [spec for name, spec in run.loaded.items() if name in loadable]
    retrieves = run.transcript.has_pointers or (
        len(prepared.tools) > 1 and prepared.profile.context_window >= SMALL_WINDOW
    )
    return [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
        for t in (*prepared.tools, *loaded)
        if retrieves or t.name != RETRIEVE_TOOL
    ]


def _head_of(run: AgentState, prepared: e.Prepared, meter: Meter) -> Rendered:
    """Render the system prompt and the tools, or reuse their last rendering."""
    form = (prepared, len(run.loaded), run.transcript.has_pointers, meter.unit)
    if not run.memo or run.memo[0] != form:
        tools = _schemas(run, prepared)
        size = meter.frame + meter.size(prepared.system_prompt) + meter.size(json.dumps(tools, ensure_ascii=False))
        run.memo = (form, Rendered([{"role": "system", "content": prepared.system_prompt}], size, tools))
    head: Rendered = run.memo[1]
    return head


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]
