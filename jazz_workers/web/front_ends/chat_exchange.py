"""One request to Chat Completions, and the text of its reply.

The protocol has no conversations: a client sends the whole chat each time. So each reply leaves a receipt under the
digest of the chat as the client then has it, and the one request that goes on from there continues the conversation,
in which the agent still has its calls and their results. Any other chat, such as one that was edited, begins a new
conversation and is quoted to the agent as text.
"""

import contextlib
import secrets
from collections.abc import AsyncGenerator, Sequence
from typing import TypedDict

from jazz_workers.client.admin.receipts import Receipts, digest_of
from jazz_workers.core.api_models import Approval, RunInfo
from jazz_workers.core.chats import QUOTE_MARK
from jazz_workers.errors import AlreadyDecided, ApprovalNotFound, RunNotFound
from jazz_workers.web.access import Access
from jazz_workers.web.failures import Refusal
from jazz_workers.web.front_ends import turns
from jazz_workers.web.front_ends.chat_requests import ChatMessage, ChatRequest
from jazz_workers.web.front_ends.turns import Turn

#: The `openai` SDK waits ten minutes for a reply, so a run that takes longer than this is left to a later request.
PATIENCE_S = 300
KEEP_ATTEMPTS_S = 3600
KEEP_CHATS_S = 30 * 86_400
_BEGINS_AGAIN = "[The reply was cut off, and begins again.]"
_STILL_WORKING = "[I am still working on this. Write again to see how it went.]"


class Place(TypedDict):
    """Where in a conversation a reply has ended."""

    id: str
    conversation: str
    system_digest: str
    #: The runs that had not finished, each with the cursor up to which it was shown.
    unfinished: dict[str, str | None]
    approvals: list[str]  # that the reply has shown


class ChatExchange:
    def __init__(self, access: Access, request: ChatRequest) -> None:
        self._access = access
        self._request = request
        self._places = Receipts(access.client, "chat", KEEP_CHATS_S)
        self._turns: list[Turn] = []
        self._conversation = ""
        #: These are known once the reply is over.
        self.ended: list[RunInfo] = []
        self.approvals: list[Approval] = []

    @property
    def run_id(self) -> str:
        return self._turns[-1].run.id

    async def begin(self, idempotency_key: str | None, *, is_retry: bool) -> None:
        """Store the user's message. With the same key, doing so again changes nothing."""
        key = idempotency_key or await self._key_of_attempt(is_retry=is_retry)
        place = await self._place_for(key)
        client = self._access.client
        for run_id, cursor in place["unfinished"].items() if place else ():
            with contextlib.suppress(RunNotFound):  # It has been deleted.
                self._turns.append(Turn(await client.get(run_id), cursor))
        self._conversation = place["conversation"] if place else f"chat-{digest_of(self._access.principal, key)[:32]}"
        if place and self._turns and await self._decide(place["approvals"]):
            return
        options = self._request.run_options() | {"key": key, "conversation": self._conversation, "on_message": "steer"}
        run = await self._access.submit(self._prompt(place), options)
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
        ended = {run.run_id for run in self.ended}
        place = Place(
            id=secrets.token_hex(8),
            conversation=self._conversation,
            system_digest=digest_of(self._request.system_text),
            unfinished={turn.run.id: turn.cursor for turn in self._turns if turn.run.id not in ended},
            approvals=[approval.id for approval in self.approvals],
        )
        await self._places.put(
            self._chat([*self._request.dialogue, ChatMessage(role="assistant", content=text)]), place
        )

    async def _pieces(self) -> AsyncGenerator[str | None]:
        """A None ends a paragraph. Unless the reply is streamed text, it has only the answers."""
        is_live = bool(self._request.stream) and "output_schema" not in self._request.run_options()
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
                            yield "\n\n".join(map(self._describe, approvals)) or _STILL_WORKING
                            return
                        case turns.Ended(run):
                            self.ended.append(run)
                            if not run.ok and turn is self._turns[-1]:
                                raise _failure_of(run)
                            if not (run.ok and is_live):
                                yield run.answer or "" if run.ok else f"[The earlier request has failed: {run.error}]"
                            yield None

    async def _key_of_attempt(self, *, is_retry: bool) -> str:
        """A retry gets the key of the latest first attempt with the same body. One that finds none is refused."""
        attempts = Receipts(self._access.client, "attempt", KEEP_ATTEMPTS_S)
        body = self._request.model_dump(mode="json")
        if not is_retry:
            key = f"chat-{secrets.token_hex(16)}"
            await attempts.put(body, key)
            return key
        if not (first := await attempts.get(body)):
            cure = "send it anew, or send an Idempotency-Key, with which a retry is always safe"
            raise Refusal(409, "retry_refused", f"this is a retry of a request that is not known here: {cure}")
        return str(first)

    async def _place_for(self, key: str) -> Place | None:
        """Return the place from which this request goes on. Only one request gets each, and it keeps what it got."""
        place: Place | None = await self._places.get(self._chat(self._request.dialogue[:-1]))
        if place and await self._places.put_first(["taken", place["id"]], digest_of(key)) != digest_of(key):
            place = None
        first: Place | None = await self._places.put_first(["of key", key], place)
        return first

    def _chat(self, messages: Sequence[ChatMessage]) -> object:
        """Front ends change the white space of what they send back."""
        said = [(message.role, "".join(message.text.split())) for message in messages if message.text.strip()]
        return [self._request.model.lower(), self._request.user, said]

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
                with contextlib.suppress(AlreadyDecided):
                    await (client.approve if word == "approve" else client.deny)(call.id)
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

    def _describe(self, approval: Approval) -> str:
        """A preview is indented, which Markdown shows as it is."""
        may_decide = self._access.may_decide(approval)
        if approval.is_question:
            choices = "".join(f"\n- {choice}" for choice in approval.choices)
            return approval.preview + choices + ("" if may_decide else "\n\n[This question waits for someone else.]")
        preview = "\n".join(f"    {line}" for line in approval.preview.splitlines())
        then = 'Reply "approve" or "deny".' if may_decide else "Write again once it is decided, to see how it went."
        return f"A call of `{approval.tool}` waits for approval ({approval.id}):\n\n{preview}\n\n{then}"


def _quoted(text: str) -> str:
    return "\n".join(QUOTE_MARK + line for line in text.splitlines())


def _failure_of(run: RunInfo) -> Refusal:
    code = run.error_code or "error"
    status = {"budget_exceeded": 429, "rejected": 400, "cancelled": 409}.get(code, 502)
    return Refusal(
        status, code, f"run {run.run_id} has {run.status.replace('cancelled', 'been cancelled')}: {run.error}"
    )
