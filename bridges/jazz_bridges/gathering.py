"""Putting together what a person has sent as one message, and the service as several: an album, a paste, or forwards.

Each part is a letter of its own, and stays in the mailbox until the first has been dealt with. So a crash loses none.
"""

import asyncio
import time
from collections.abc import Sequence

from jazz_bridges.chat_state import ChatState
from jazz_bridges.commands import parse
from jazz_bridges.message_types import Message
from jazz_workers import Letter

QUIET_S = 1.5  # Once no part has come for this long, the message is taken to be whole.
WAIT_FOR_FORWARD_S = 0.3  # Any message may be a comment on forwarded ones, which come just after it.
LOOK_EVERY_S = 0.1
MAX_GAP_S = 3  # between two parts, by the service's clock
MAX_REMEMBERED = 300
MAX_TEXT_CHARS = 200_000  # Any more of a paste becomes the next message.


def is_gathered(chat: ChatState, message: Message) -> bool:
    """Return whether a message was a later part of one that has been dealt with."""
    return message.id in (chat.kept("gathered") or ())


async def gather(letter: Letter, chat: ChatState, first: Message, prefix: str) -> Message:
    """Return a message together with its later parts. Every try of a letter gets the same."""
    if "parts" not in letter.notes:
        await letter.save(parts=[part.id for part in await _wait_for_parts(letter, first, prefix)])
    if not (ids := letter.notes["parts"]):
        return first
    await chat.keep(gathered=list(dict.fromkeys([*(chat.kept("gathered") or ()), *ids]))[-MAX_REMEMBERED:])
    return _joined([first, *(part for part in await _following(letter, first) if part.id in ids)])


async def _wait_for_parts(letter: Letter, first: Message, prefix: str) -> list[Message]:
    parts = [first]
    last_came_at = time.monotonic()
    while True:
        for message in (await _following(letter, first))[len(parts) - 1 :]:
            if not _continues(parts, message, prefix):
                return parts[1:]
            parts.append(message)
            last_came_at = time.monotonic()
        if time.monotonic() - last_came_at >= (QUIET_S if parts[-1].may_continue else WAIT_FOR_FORWARD_S):
            return parts[1:]
        await asyncio.sleep(LOOK_EVERY_S)


async def _following(letter: Letter, first: Message) -> list[Message]:
    return [Message.model_validate(data) for data in await letter.following() if data.get("user") == first.user]


def _continues(parts: Sequence[Message], message: Message, prefix: str) -> bool:
    last = parts[-1]
    if message.is_edit or parse(message.text, prefix) or sum(len(part.text) for part in parts) > MAX_TEXT_CHARS:
        return False
    if message.album and message.album == last.album:
        return True
    return (last.may_continue or message.is_forwarded) and message.sent_at - last.sent_at <= MAX_GAP_S


def _joined(parts: Sequence[Message]) -> Message:
    whole = parts[0].model_copy()
    whole.text = "\n".join(part.text for part in parts if part.text)
    whole.is_addressed = any(part.is_addressed for part in parts)
    whole.is_overheard = all(part.is_overheard for part in parts)
    whole.unreadable = [what for part in parts for what in part.unreadable]
    # Each part of a reply brings what it replies to.
    whole.attachments = list({file.ref: file for part in parts for file in part.attachments}.values())
    whole.quotes = [
        *parts[0].quotes,
        *(quote for part in parts[1:] for quote in part.quotes if quote.kind == "forward"),
    ]
    return whole
