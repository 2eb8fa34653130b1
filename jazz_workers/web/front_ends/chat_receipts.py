"""How a request to Chat Completions finds its conversation, and how a repeat of a request finds the first.

The protocol has no ids for either: a client sends the whole chat each time. So a request leaves receipts, under the
digests of the ways in which its client may come back.
"""

import re
import secrets
import time
from collections.abc import Sequence
from typing import TypedDict

from jazz_workers.client.admin.receipts import Receipts, digest_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.web.failures import Refusal
from jazz_workers.web.front_ends.chat_requests import ChatMessage, ChatRequest

KEEP_ATTEMPTS_S = 3600
KEEP_CHATS_S = 30 * 86_400
#: A reply that was sent this lately may have crossed its client's timeout.
JUST_ANSWERED_S = 60
_SHOWN_APPROVAL = re.compile(r"waits for approval \(([0-9a-f]{16})\)")


def approval_line(tool: str, approval_id: str) -> str:
    """Tell a chat of an approval. `_SHOWN_APPROVAL` finds this sentence again in the history that the client sends."""
    return f"A call of `{tool}` waits for approval ({approval_id}):"


class Place(TypedDict):
    """A point in a conversation, from which a later request can go on."""

    id: str
    request_digest: str  # of the request that has led here
    conversation: str
    system_digest: str
    #: The runs whose end the client has not seen, each with the cursor up to which it has seen them.
    unfinished: dict[str, str | None]
    approvals: list[str]  # that it was shown


class _Attempt(TypedDict):
    key: str
    answered_at: float | None  # It is None until the client has been told of the run's end.


class ChatReceipts:
    def __init__(self, client: AsyncClient, request: ChatRequest) -> None:
        self._request = request
        self.request_digest = digest_of(request.model_dump(mode="json"))
        #: Whether `key` has found that this request repeats an earlier one.
        self.is_repeat = False
        self._attempts = Receipts(client, "attempt", KEEP_ATTEMPTS_S)
        self._places = Receipts(client, "chat", KEEP_CHATS_S)
        self._own_key: str | None = None

    async def key(self, *, is_retry: bool) -> str:
        """Return the idempotency key for a request that has none.

        Many clients retry without saying so. So until a request has had its answer, the same one again is a repeat.
        """
        first: _Attempt | None = await self._attempts.get(self.request_digest)
        if first and _is_open(first, is_retry=is_retry):
            self.is_repeat = True
            self._own_key = first["key"]
        elif is_retry:
            cure = "send it anew, or send an Idempotency-Key, with which a retry is always safe"
            raise Refusal(409, "retry_refused", f"this is a retry, and no such request waits for its answer: {cure}")
        else:
            self._own_key = f"chat-{secrets.token_hex(16)}"
            await self._attempts.put(self.request_digest, _Attempt(key=self._own_key, answered_at=None))
        return self._own_key

    async def place_for(self, key: str) -> Place | None:
        """Return the place from which this request goes on. A repeat of the request gets the same."""
        earlier = self._request.dialogue[:-1]
        place = await self._at_an_approval(earlier)
        for subject in (self._whole(earlier), self._users_part(earlier)) if earlier else ():
            place = place or await self._take(subject, key)
        if place:  # This chat has moved on, so the same words again are another chat's.
            await self._attempts.put(place["request_digest"], None)
        first: Place | None = await self._places.put_first(["of key", key], place)
        return first

    async def note_begun(self, place: Place) -> None:
        """A client whose reply is cut short, or fails, comes back with its own messages and some part of ours."""
        await self._places.put(self._users_part(self._request.dialogue), place)

    async def note_answered(self, text: str, place: Place) -> None:
        dialogue = self._request.dialogue
        await self._places.put(self._whole([*dialogue, ChatMessage(role="assistant", content=text)]), place)
        await self._places.put(self._users_part(dialogue), None)
        for approval_id in place["approvals"]:
            await self._places.put(["approval", approval_id], place)
        if self._own_key and not place["unfinished"]:
            await self._attempts.put(self.request_digest, _Attempt(key=self._own_key, answered_at=time.time()))

    async def _at_an_approval(self, earlier: Sequence[ChatMessage]) -> Place | None:
        """Whatever else a client has changed, a reply that shows an approval's id belongs to that approval's run."""
        shown = _SHOWN_APPROVAL.findall(earlier[-1].text) if earlier and earlier[-1].role == "assistant" else []
        place: Place | None = await self._places.get(["approval", shown[-1]]) if shown else None
        return place

    async def _take(self, subject: object, key: str) -> Place | None:
        """Only one request goes on from a place. Any other has branched off before what that one added."""
        place: Place | None = await self._places.get(subject)
        is_ours = place and await self._places.put_first(["taken", place["id"]], digest_of(key)) == digest_of(key)
        return place if is_ours else None

    def _whole(self, messages: Sequence[ChatMessage]) -> object:
        """Front ends change the white space of what they send back."""
        said = [(message.role, "".join(message.text.split())) for message in messages if message.text.strip()]
        return [self._request.model.lower(), self._request.user, said]

    def _users_part(self, messages: Sequence[ChatMessage]) -> object:
        return ["unanswered", self._whole([message for message in messages if message.role == "user"])]


def _is_open(attempt: _Attempt, *, is_retry: bool) -> bool:
    return attempt["answered_at"] is None or (is_retry and time.time() - attempt["answered_at"] < JUST_ANSWERED_S)
