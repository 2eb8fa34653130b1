"""A run as a chat shows it: what is said, the calls that are made, and when a person is needed."""

import asyncio
import contextlib
import json
import math
import time
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

import anyio

from jazz_workers.client.async_run import AsyncRun
from jazz_workers.core.api_models import Approval, RunInfo
from jazz_workers.core.journal.events import Event

#: A sub-agent's approval is no event of the run that is followed, so it is looked for this often.
LOOK_EVERY_S = 1
LOOK_SOON_S = 0.05


@dataclass(frozen=True)
class Heard:
    """A user's message."""

    message_id: str
    text: str


@dataclass(frozen=True)
class Said:
    """A piece of an agent's message."""

    message_id: str
    text: str


@dataclass(frozen=True)
class Closed:
    """A message is over. One that is void was cut off by a fault, and the model begins it again."""

    message_id: str
    is_void: bool = False


@dataclass(frozen=True)
class Called:
    message_id: str
    call_id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Returned:
    message_id: str
    call_id: str
    text: str


@dataclass(frozen=True)
class Waiting:
    """The run can do no more until these are decided. If there are none, the follower's patience is over."""

    approvals: list[Approval]


@dataclass(frozen=True)
class Ended:
    run: RunInfo


Part = Heard | Said | Closed | Called | Returned | Waiting | Ended


class Turn:
    """Reads one run from a cursor on. Its ids begin with the run's, since a model may use a call's id again."""

    def __init__(self, run: AsyncRun, cursor: str | None = None) -> None:
        self.run = run
        self.cursor = cursor
        #: The id of the call that each approval is for.
        self.call_of: dict[str, str] = {}
        self._message_id = self._id_of(cursor or "0")
        self._streamed = ""
        self._last_said = ""

    async def so_far(self) -> list[Part]:
        """Return what has happened until now."""
        async with contextlib.aclosing(self.run.events(self.cursor, follow=False)) as events:
            return [part async for event in events for part in self._parts_of(event)]

    async def follow(self, *, deltas: bool, patience_s: float = math.inf) -> AsyncGenerator[Part]:
        """Yield what happens from here on. The last part is `Ended`."""
        give_up_at = time.monotonic() + patience_s
        told: list[Approval] = []
        pause_s = LOOK_SOON_S
        async with contextlib.aclosing(self.run.events(self.cursor, deltas=deltas)) as events:
            upcoming = asyncio.ensure_future(anext(events, None))
            try:
                while True:
                    if (await asyncio.wait([upcoming], timeout=pause_s))[0]:
                        if not (event := upcoming.result()):
                            break
                        for part in self._parts_of(event):
                            yield part
                        upcoming = asyncio.ensure_future(anext(events, None))
                        pause_s = LOOK_SOON_S if event.type == "parked" else LOOK_EVERY_S
                        continue
                    pause_s = min(2 * pause_s, LOOK_EVERY_S)
                    if (pending := await self._waits_for()) and pending != told:
                        told = pending
                        yield Waiting(pending)
                    elif time.monotonic() > give_up_at:
                        yield Waiting([])
            finally:
                await _cancel(upcoming)
        yield Ended(await self.run.info())

    async def _waits_for(self) -> list[Approval]:
        """Return the pending approvals, if the run is parked and all that came before has been shown."""
        if (await self.run.summary()).status != "waiting" or not (pending := await self.run.approvals()):
            return []
        async with contextlib.aclosing(self.run.events(self.cursor, follow=False)) as unread:
            return [] if await anext(unread, None) else pending

    def _parts_of(self, event: Event) -> Iterator[Part]:
        self.cursor = event.cursor
        data = event.data
        match event.type:
            case "created" | "steered":
                yield Heard(self._id_of(event.cursor), data.get("prompt") or data["text"])
            case "model_started":
                yield from self._void_what_was_streamed()
                self._message_id = self._id_of(event.cursor)
            case "text_delta":
                self._streamed += data["text"]
                yield Said(self._message_id, data["text"])
            case "model_failed" | "model_lost":
                yield from self._void_what_was_streamed()
            case "model_replied":
                yield from self._finish_reply(event)
                for call in data["toolCalls"]:
                    yield Called(self._message_id, self._id_of(call["id"]), call["name"], json.dumps(call["arguments"]))
            case "approval_asked":
                self.call_of[data["approvalId"]] = self._id_of(data["id"])
            case "tool_finished":
                yield Returned(self._id_of(event.cursor), self._id_of(data["id"]), data["result"])
            case "interim_answer" | "ended":
                yield from self._void_what_was_streamed()
                # A hook may have held the reply back or replaced it, and a typed answer may have come as a call.
                answer = data.get("answer") or data.get("text") or ""
                if answer.strip() and answer.strip() != self._last_said.strip():
                    yield from (Said(self._id_of(event.cursor), answer), Closed(self._id_of(event.cursor)))

    def _finish_reply(self, event: Event) -> Iterator[Part]:
        """Say what the deltas have left out. Any of them may be missing, and only the journal's text counts."""
        text = event.data["text"]
        if not text.strip().startswith(self._streamed.strip()):
            yield from self._void_what_was_streamed()
            self._message_id = self._id_of(event.cursor)
        rest = text.lstrip()[len(self._streamed.lstrip()) :]
        if rest:
            yield Said(self._message_id, rest)
        if rest or self._streamed:
            yield Closed(self._message_id)
        self._streamed = ""
        self._last_said = text

    def _void_what_was_streamed(self) -> Iterator[Part]:
        if self._streamed:
            self._streamed = ""
            yield Closed(self._message_id, is_void=True)

    def _id_of(self, name: str) -> str:
        return f"{self.run.id}-{name}"


async def _cancel(task: asyncio.Future[Event | None]) -> None:
    """Wait until the task has let go of its generator, even if we are cancelled again meanwhile."""
    task.cancel()
    with anyio.CancelScope(shield=True):
        await asyncio.wait([task])
