"""One request of AG-UI. A thread is a conversation, and its history and its approvals are the server's.

From a request come only the user's newest messages and the answers to interrupts. Every stream begins with a snapshot
of the thread, so a client that lost its connection sends the same request again, and goes on where the run now is.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from itertools import takewhile
from typing import Any

from ag_ui import core as ui

from jazz_workers.client.admin.receipts import digest_of
from jazz_workers.client.names import check_name
from jazz_workers.core.api_models import Approval
from jazz_workers.errors import AlreadyDecided, InputError, NotPermitted, RunNotFound
from jazz_workers.web.access import Access
from jazz_workers.web.front_ends import turns
from jazz_workers.web.front_ends.agui_messages import Messages, text_of
from jazz_workers.web.front_ends.turns import Turn

MAX_TURNS_SHOWN = 200
MAX_NEW_MESSAGES = 20
#: The form of the ids that `Turn` gives. A message with such an id has come from us.
_OUR_ID = re.compile(r"[0-9A-Z]{26}-\d+")
_DECISION = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}, "editedArgs": {"type": "object"}},
    "required": ["approved"],
}


class AguiThread:
    def __init__(self, access: Access, agent: str, request: ui.RunAgentInput) -> None:
        self._access = access
        self._agent = agent
        self._request = request
        self._thread = check_name("threadId", request.thread_id)
        self._messages = Messages()
        self._unfinished: list[Turn] = []
        self._refused: dict[str, str] = {}  # why, by the message's id
        self._unheard: list[str] = []  # this request's messages, which are shown before the journal has them

    async def begin(self) -> None:
        """Read the thread, and then store what the request brings. What follows from that is streamed."""
        newest = list(takewhile(lambda message: message.role == "user", reversed(self._request.messages)))[::-1]
        if len(newest) > MAX_NEW_MESSAGES:
            raise InputError(f"messages: a request may end with up to {MAX_NEW_MESSAGES} of the user's")
        new = {}
        for message in [message for message in newest if await self._is_new(message.id)]:
            try:
                new[message.id] = text_of(message)
            except InputError as error:  # A client keeps a message that was refused, which must not block the next.
                if message is newest[-1]:
                    raise
                self._refused[message.id] = str(error)
        self._unheard = list(map(self._access.redact, new.values()))
        await self._read_history([message for message in self._request.messages if message.id not in new])
        decisions = [(await self._interrupt_of(entry), entry) for entry in self._request.resume or ()]
        # The messages go first. One that came after an approval would make the engine skip the approved call.
        for message_id, text in new.items():
            options = {"agent": self._agent, "conversation": self._thread, "key": self._key_of(message_id)}
            run = await self._access.submit(text, options | {"on_message": "steer", "stream": True, "urgent": True})
            self._messages.add(turns.Heard(message_id, text))
            if all(turn.run.id != run.id for turn in self._unfinished):
                self._unfinished.append(Turn(run))
        for approval, entry in decisions:
            await self._decide(approval, entry)

    async def events(self) -> AsyncGenerator[ui.BaseEvent]:
        ids = {"thread_id": self._request.thread_id, "run_id": self._request.run_id}
        yield ui.RunStartedEvent(**ids)
        if not self._messages.extends(self._request.messages):
            yield ui.MessagesSnapshotEvent(messages=[])  # A client leaves what it has in place, and appends the rest.
        yield self._messages.snapshot()
        for message_id, reason in self._refused.items():
            yield ui.CustomEvent(name="jazz.refused", value={"messageId": message_id, "reason": reason})
        result = None
        for turn in self._unfinished:
            async with contextlib.aclosing(turn.follow(deltas=True)) as parts:
                async for part in parts:
                    match part:
                        case turns.Waiting(approvals):
                            if interrupts := list(self._interrupts(turn, approvals)):
                                yield ui.RunFinishedEvent(
                                    **ids, outcome=ui.RunFinishedInterruptOutcome(interrupts=interrupts)
                                )
                                return
                            waiting = {"approvals": [approval.as_json() for approval in approvals]}
                            yield ui.CustomEvent(name="jazz.waiting", value=waiting)
                        case turns.Ended(run) if not run.ok and turn is self._unfinished[-1]:
                            yield ui.RunErrorEvent(message=run.error or run.status, code=run.error_code)
                            return
                        case turns.Ended(run):
                            result = run.output
                        case turns.Heard(text=text) if text in self._unheard:
                            self._unheard.remove(text)
                        case _:
                            for event in self._messages.stream(part):
                                yield event
        yield ui.RunFinishedEvent(**ids, result=result, outcome=ui.RunFinishedSuccessOutcome())

    def _key_of(self, message_id: str) -> str:
        return f"agui-{digest_of(self._thread, message_id)}"

    async def _is_new(self, message_id: str) -> bool:
        if _OUR_ID.fullmatch(message_id):
            return False
        try:
            await self._access.client.get(key=self._key_of(message_id))
        except RunNotFound:
            return True
        return False

    async def _read_history(self, known: Sequence[ui.Message]) -> None:
        client = self._access.client
        runs = (await client.conversation(self._thread))[-MAX_TURNS_SHOWN:]

        async def read(run_id: str) -> tuple[Turn, list[turns.Part]]:
            turn = Turn(await client.get(run_id))
            return turn, await turn.so_far()

        for run, (turn, parts) in zip(runs, await asyncio.gather(*(read(run.run_id) for run in runs)), strict=True):
            for part in parts:
                self._messages.add(part)
            if not run.finished or (run is runs[-1] and not run.ok and self._is_a_reconnect(known)):
                self._unfinished.append(turn)
        self._messages.take_ids_from(known)

    def _is_a_reconnect(self, known: Sequence[ui.Message]) -> bool:
        """Return whether the request has no new message. Its client may not yet know that the last run has failed."""
        return bool(known) and len(known) == len(self._request.messages)

    async def _interrupt_of(self, entry: ui.ResumeEntry) -> Approval:
        """Return the approval that an entry answers, having checked all that could refuse the answer."""
        client = self._access.client
        approval = await client.approval(entry.interrupt_id)
        if (await (await client.get(approval.root_id)).summary()).conversation_id != self._thread:
            raise InputError(f"resume: the interrupt {approval.id} belongs to another thread")
        if not self._access.may_decide(approval):
            raise NotPermitted(f"resume: this caller may not decide {approval.id}")
        if entry.status == "resolved" and approval.is_question and not isinstance(entry.payload, str):
            raise InputError(f"resume: the payload for the question {approval.id} is its answer, as a string")
        is_decision = isinstance(entry.payload, dict) and isinstance(entry.payload.get("approved"), bool)
        if entry.status == "resolved" and not (approval.is_question or is_decision):
            raise InputError(f'resume: the payload for {approval.id} is {{"approved": true}} or {{"approved": false}}')
        return approval

    async def _decide(self, approval: Approval, entry: ui.ResumeEntry) -> None:
        client = self._access.client
        payload: Any = entry.payload
        with contextlib.suppress(AlreadyDecided):  # The stream shows what the first decision has led to.
            if entry.status == "cancelled":
                await client.deny(approval.id)
            elif approval.is_question:
                await self._access.answer(approval, payload)
            elif payload["approved"]:
                await client.approve(approval.id, arguments=payload.get("editedArgs"))
            else:
                await client.deny(approval.id, payload.get("reason"))

    def _interrupts(self, turn: Turn, approvals: Sequence[Approval]) -> Iterator[ui.Interrupt]:
        """A client must answer each interrupt before it can go on, so it gets none that it may not decide."""
        for approval in filter(self._access.may_decide, approvals):
            answer = {"type": "string", **({"examples": approval.choices} if approval.choices else {})}
            yield ui.Interrupt(
                id=approval.id,
                reason="input_required" if approval.is_question else "tool_call",
                message=approval.preview,
                tool_call_id=turn.call_of.get(approval.id),
                response_schema=answer if approval.is_question else _DECISION,
                expires_at=approval.expires_at.isoformat(),
                metadata={"approval": approval.as_json()},
            )
