"""What an adapter and the relay hand each other: the messages that people write, and the posts that the bot sends."""

from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import BaseModel

from jazz_bridges.formatting.spans import Span


class Attachment(BaseModel):
    ref: str  # what the adapter needs to fetch the file
    name: str
    size: int = 0
    is_image: bool = False
    is_audio: bool = False
    is_voice: bool = False  # its sender has spoken it into the chat, so it has their own words
    seconds: float = 0


class Quote(BaseModel):
    """Text that comes with a message, and that its sender has not written in it."""

    kind: Literal["reply", "quote", "forward", "thread", "delivered"]
    author: str  # a name, which is empty for the bot itself
    text: str


class Message(BaseModel):
    """A message that a person has written to the bot. It is stored as a letter's data, so its fields must stay."""

    id: str  # unique in its chat, and the same however often the service delivers it
    number: Decimal  # comparable with what `Adapter.send` returns: a later message has a greater number
    reply_to: Decimal | None = None  # the number of the message that this one replies to
    is_addressed: bool = True  # False if it was only written in a thread that the bot takes part in
    chat: str
    user: str
    sent_at: float
    text: str = ""
    attachments: list[Attachment] = []
    name: str = ""  # of its sender
    place: str = ""  # the title of its group
    quotes: list[Quote] = []
    unreadable: list[str] = []  # what came with it that cannot be passed on, such as "a story"
    is_edit: bool = False  # it changes the earlier message that has its number
    album: str | None = None
    may_continue: bool = False  # the service may send more of it as further messages
    is_overheard: bool = False  # it counts only as a part of a message that is addressed to the bot

    @property
    def is_forwarded(self) -> bool:
        return any(quote.kind == "forward" for quote in self.quotes)


class ButtonAction(StrEnum):
    """What a button does. Messages that were sent long ago still carry these values, so they must stay."""

    APPROVE = "approve"
    ALWAYS = "always"
    WIDER = "wider"
    DENY = "deny"
    APPROVE_ALL = "approve-all"
    DENY_ALL = "deny-all"
    CHOOSE = "choose"
    STOP = "stop"


class Button(NamedTuple):
    label: str
    data: str  # `ACTION:TARGET`, which the service sends back when the button is pressed


class Post(NamedTuple):
    """One message from the bot."""

    spans: Sequence[Span]
    buttons: Sequence[Sequence[Button]] = ()  # in rows
    is_silent: bool = False  # it does not ring a phone, where the service allows that
    reply_to: str | None = None  # the number of the message that it points to, where the service allows that


class File(NamedTuple):
    name: str
    content: bytes
    caption: str = ""
