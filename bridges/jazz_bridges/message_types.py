"""What an adapter and the relay hand each other: the messages that people write, and the posts that the bot sends."""

from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from jazz_bridges.formatting.spans import Span


class Attachment(BaseModel):
    ref: str  # what the adapter needs to fetch the file
    name: str
    size: int = 0
    is_image: bool = False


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


class ButtonAction(StrEnum):
    """What a button does. Messages that were sent long ago still carry these values, so they must stay."""

    APPROVE = "approve"
    ALWAYS = "always"
    WIDER = "wider"
    DENY = "deny"
    CHOOSE = "choose"
    STOP = "stop"


class Button(NamedTuple):
    label: str
    data: str  # `ACTION:TARGET`, which the service sends back when the button is pressed


class Post(NamedTuple):
    """One message from the bot."""

    spans: Sequence[Span]
    buttons: Sequence[Sequence[Button]] = ()  # in rows
