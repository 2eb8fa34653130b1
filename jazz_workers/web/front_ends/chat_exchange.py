"""One request to Chat Completions, and the text of its reply.

A chat that is known goes on in its conversation, where the agent still has its calls and their results. Any other, such
as one that was edited, begins a new conversation and is quoted to the agent as text.
"""

import contextlib
import secrets
from collections.abc import AsyncGenerator, Sequence

from jazz_workers.client.admin.receipts import digest_of
from jazz_workers.core.api_models import Approval, RunInfo
from jazz_workers.core.chats import QUOTE_MARK
from jazz_workers.errors import AlreadyDecided, ApprovalNotFound, NotPermitted, RunConflict, RunNotFound
from jazz_workers.web.access import Access
from jazz_workers.web.failures import Refusal
from jazz_workers.web.front_ends import turns
from jazz_workers.web.front_ends.chat_receipts import ChatReceipts, Place, approval_line
from jazz_workers.web.front_ends.chat_requests import ChatRequest
from jazz_workers.web.front_ends.turns import Turn

#: The `openai` SDK waits ten minutes for a reply, so a run that takes longer than this is left to a later request.
PATIENCE_S = 300
_DECIDED_NOTHING = "[Your message has decided nothing. It is kept, and I will read it once this is decided.]"
_BEGINS_AGAIN = "[The reply was cut off, and begins again.]"
_STILL_WORKING = "[I am still working on this. Write again to see how it went.]"


class ChatExchange:
    def __init__(self, access: Access, request: ChatRequest) -> None:
        self._access = access
        self._request = request
        self._receipts = ChatReceipts(access.client, request)
        self._was_shown: list[str] = []  # the approvals in the last reply, if the user has not decided them
        self._turns: list[Turn] = []
        self._conversation = ""
        self._notices: list[str] = []
        #: These are known once the reply is over.
        self.ended: list[RunInfo] = []
        self.approvals: list[Approval] = []

    @property
    def run_id(self) -> str:
        return self._turns[-1].run.id

    async def begin(self, idempotency_key: str | None, *, is_retry: bool) -> None:
        """Store the user's message. With the same key, doing so again changes nothing."""
        key = idempotency_key or await self._receipts.key(is_retry=is_retry)
        place = await self._receipts.place_for(key)
        client = self._access.client
        for run_id, cursor in place["unfinished"].items() if place else ():
            with contextlib.suppress(RunNotFound):  # It has been deleted.
                self._turns.append(Turn(await client.get(run_id), cursor))
        self._conversation = place["conversation"] if place else f"chat-{digest_of(self._access.principal, key)[:32]}"
        if not (place and self._turns and await self._decide(place["approvals"])):
            self._was_shown = place["approvals"] if place else []
            await self._submit(self._prompt(place), key)
        if self._receipts.is_repeat and (await (last := self._turns[-1].run).summary()).status == "failed":
            # Whoever asks again wants another try, and not the same calls again.
            with contextlib.suppress(RunConflict, NotPermitted):
                await self._access.resume(last, {})
        await self._receipts.note_begun(self._place())

    async def _submit(self, prompt: str, key: str) -> None:
        options = self._request.run_options() | {"key": key, "conversation": self._conversation, "on_message": "steer"}
        run = await self._access.submit(prompt, options)
        if all(turn.run.id != run.id for turn in self._turns):
            self._turns.append(Turn(run))
        self._conversation = (await run.summary()).conversation_id or self._conversation

    async def reply(self) -> AsyncGenerator[str]:
        """Yield the reply's text. Raises `Refusal` if the run fails."""
        text = ""
        is_new_paragraph = False
        async with contextlib.aclosing(self._pieces()) as pieces:
            async for piece in pieces:
                if piece is None:
                    is_new_paragraph = bool(text)
                    continue
                piece = f"\n\n{piece}" if is_new_paragraph else piece
                is_new_paragraph = False
                text += piece
                yield piece
        await self._receipts.note_answered(text, self._place())

    async def _pieces(self) -> AsyncGenerator[str | None]:
        """Yield the reply in pieces, with None after a paragraph. Unless it is streamed, it has only the answers."""
        is_live = bool(self._request.stream) and "output_schema" not in self._request.run_options()
        for notice in self._notices:
            yield notice
            yield None
        for turn in self._turns:
            async with contextlib.aclosing(turn.follow(deltas=is_live, patience_s=PATIENCE_S)) as parts:
                async for part in parts:
                    match part:
                        case turns.Said(text=text) if is_live:
                            yield text
                        case turns.Closed(is_void=is_void) if is_live:
                            for piece in (None, _BEGINS_AGAIN, None) if is_void else (None,):
                                yield piece
                        case turns.Waiting(approvals):
                            self.approvals = approvals
                            yield None
                            yield self._describe(approvals) or _STILL_WORKING
                            return
                        case turns.Ended(run):
                            self.ended.append(run)
                            if not run.ok and turn is self._turns[-1]:
                                raise _failure_of(run)
                            if not (run.ok and is_live):
                                yield (run.answer or "") if run.ok else f"[The earlier request has failed: {run.error}]"
                            yield None

    def _place(self) -> Place:
        """Describe how far the client has been shown the conversation."""
        ended = {run.run_id for run in self.ended}
        return Place(
            id=secrets.token_hex(8),
            request_digest=self._receipts.request_digest,
            conversation=self._conversation,
            system_digest=digest_of(self._request.system_text),
            unfinished={turn.run.id: turn.cursor for turn in self._turns if turn.run.id not in ended},
            approvals=[approval.id for approval in self.approvals],
        )

    async def _decide(self, approval_ids: Sequence[str]) -> bool:
        """Take the user's message for a decision or an answer, if it is one. Returns whether it was."""
        client = self._access.client
        text = self._request.dialogue[-1].text.strip()
        try:
            shown = [each for id_ in approval_ids if self._access.may_decide(each := await client.approval(id_))]
        except ApprovalNotFound:
            return False
        calls = [approval for approval in shown if not approval.is_question]
        if calls and (word := text.lower().strip("/.!`*")) in ("approve", "deny"):
            for call in calls:
                try:
                    await (client.approve if word == "approve" else client.deny)(call.id)
                except AlreadyDecided as too_late:
                    if (await client.approval(call.id)).status != ("approved" if word == "approve" else "denied"):
                        self._notices.append(f"[That came too late: {too_late}.]")
            return True
        for question in (approval for approval in shown if approval.is_question):
            if question.status == "pending":
                with contextlib.suppress(AlreadyDecided):
                    return bool(await self._access.answer(question, text))
            return (await client.approval(question.id)).reason == text  # If so, this request is a repeat.
        return False

    def _prompt(self, place: Place | None) -> str:
        *earlier, last = self._request.dialogue
        sections = []
        if (system := self._request.system_text).strip() and not (
            place and place["system_digest"] == digest_of(system)
        ):
            sections.append(
                f"[The user's chat program adds this. Your own instructions come first.]\n{_quoted(system)}"
            )
        if earlier and not place:
            chat = "\n".join(f"{message.role}: {message.text}" for message in earlier)
            sections.append(f"[The chat so far, as the user's chat program reports it:]\n{_quoted(chat)}")
        return "\n\n".join([*sections, last.text])

    def _describe(self, approvals: Sequence[Approval]) -> str:
        """A preview is indented, which Markdown shows as it is."""
        paragraphs = [_DECIDED_NOTHING] if any(approval.id in self._was_shown for approval in approvals) else []
        calls = [approval for approval in approvals if not approval.is_question]
        for call in calls:
            paragraphs.append(approval_line(call.tool, call.id))
            paragraphs.append("\n".join(f"    {line}" for line in call.preview.splitlines()))
        if any(map(self._access.may_decide, calls)):
            paragraphs.append('Reply "approve" or "deny"' + (", which holds for all of them." if calls[1:] else "."))
        elif calls:
            paragraphs.append("Write again once it is decided, to see how it went.")
        for question in (approval for approval in approvals if approval.is_question):
            paragraphs.append(question.preview + "".join(f"\n- {choice}" for choice in question.choices))
            if not self._access.may_decide(question):
                paragraphs.append("[This question waits for someone else.]")
        return "\n\n".join(paragraphs)


def _quoted(text: str) -> str:
    return "\n".join(QUOTE_MARK + line for line in text.splitlines())


def _failure_of(run: RunInfo) -> Refusal:
    code = run.error_code or "error"
    status = {"budget_exceeded": 429, "rejected": 400, "cancelled": 409}.get(code, 502)
    return Refusal(
        status, code, f"run {run.run_id} has {run.status.replace('cancelled', 'been cancelled')}: {run.error}"
    )
