"""Writing the requests of one run. Each repeats most of the one before, and only what differs is translated again."""

from collections.abc import Callable
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

from pydantic_core import to_json

from jazz_workers.core.model.request import Message

Fields = dict[str, Any]


class ProviderRequest(NamedTuple):
    """A request in a provider's own format."""

    url: str
    headers: dict[str, str]
    body: Fields


class EncodedRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class _Turn(NamedTuple):
    messages: list[Message]
    json: bytes  # of the translated messages, without the brackets around them


class RequestWriter:
    """A request is its opening, which is all but the messages from the first reply on, and then a turn for each reply.

    `translate_opening` returns None for a request that it cannot send.
    """

    def __init__(
        self,
        translate_opening: Callable[[Fields], ProviderRequest | None],
        translate_turn: Callable[[list[Message]], list[Message]],
    ) -> None:
        self._translate_opening = translate_opening
        self._translate_turn = translate_turn
        self._opening: Fields = {}
        self._post: ProviderRequest | None = None
        self._turns: list[_Turn] = []

    def write(self, fields: Fields) -> EncodedRequest | None:
        """Take a request in the Chat Completions format. Returns None if it cannot be sent this way."""
        # With no tools, a translation may have to see all the messages: Anthropic needs a tool if any has a call.
        first, *later = _split(fields["messages"]) if fields.get("tools") else [fields["messages"]]
        if (opening := fields | {"messages": first}) != self._opening:
            self._post = self._translate_opening(opening)
            self._opening = opening
        if self._post is None:
            return None
        self._turns = [
            known if known and known.messages == messages else _Turn(messages, _items(self._translate_turn(messages)))
            for messages, known in zip(later, chain(self._turns, repeat(None)), strict=False)
        ]
        rest = {name: value for name, value in self._post.body.items() if name != "messages"}
        messages = b",".join(filter(None, [_items(self._post.body["messages"]), *(turn.json for turn in self._turns)]))
        return EncodedRequest(self._post.url, self._post.headers, b'{%b,"messages":[%b]}' % (_items(rest), messages))


def _split(messages: list[Message]) -> list[list[Message]]:
    """Begin a new part at each reply. Replies that follow each other stay together, since a provider may join them."""
    is_reply = [message["role"] == "assistant" for message in messages]
    starts = [place for place in range(1, len(messages)) if is_reply[place] and not is_reply[place - 1]]
    return [messages[start:end] for start, end in pairwise([0, *starts, len(messages)])]


def _items(value: list[Message] | Fields) -> bytes:
    return to_json(value)[1:-1]  # several times as fast as `json`
