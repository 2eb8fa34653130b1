"""Remembers the cards that a chat has been shown, in order to tell which of them a message or a press is about."""

import asyncio
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from jazz_bridges.message_types import Message
from jazz_workers import Mailbox

Kind = Literal["questions", "approvals"]
MAX_REMEMBERED = 50  # of one kind in one chat
TRY_AGAIN_S = 0.02


async def note_shown(box: Mailbox, kind: Kind, chat: str, number: str, approval_id: str) -> None:
    """Remember that the message with this number is the card of that approval, or of those that it is the first of.

    An approver gets cards from many chats at once. If one overwrote another, `/deny` would take it for the only one.
    """

    async def add() -> None:
        shown = await shown_in(box, kind, chat) | {number: approval_id}
        newest = list(shown.items())[-MAX_REMEMBERED:]
        await box.remember(f"{kind}:{chat}", dict(newest))

    while not await box.alone(f"{kind}:{chat}", add):  # noqa: ASYNC110
        await asyncio.sleep(TRY_AGAIN_S)


async def shown_in(box: Mailbox, kind: Kind, chat: str) -> dict[str, str]:
    """Return the approval id for the number of each card."""
    return await box.recall(f"{kind}:{chat}") or {}


async def meant_by(box: Mailbox, kind: Kind, message: Message) -> list[str]:
    """Return the approval ids of the cards that a message may be about.

    That is the card that it replies to, or else all that its writer can have seen, from the oldest on.
    """
    in_chat = await shown_in(box, kind, message.chat)
    # In Slack, a reply to a card begins a thread of its own, so the card is in the channel around this chat.
    in_channel = await shown_in(box, kind, message.chat.partition("/")[0])
    replied_to = [id_ for number, id_ in (in_channel | in_chat).items() if Decimal(number) == message.reply_to]
    return replied_to or [id_ for number, id_ in in_chat.items() if Decimal(number) < message.number]


async def share_card(box: Mailbox, approval_ids: Sequence[str]) -> None:
    """Put approvals on one card for good, so that "Approve all" never covers one that was not shown.

    The first is written last. If it is missing after a crash, its letter comes again and writes them all.
    """
    for approval_id in reversed(approval_ids):
        await box.remember(f"card:{approval_id}", approval_ids)


async def on_card_with(box: Mailbox, approval_id: str) -> list[str]:
    """Return the ids of all the approvals that are on one card with this one, which is among them."""
    return await box.recall(f"card:{approval_id}") or [approval_id]
