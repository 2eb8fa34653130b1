import asyncio

from jazz_bridges import shown_cards
from jazz_workers import AsyncClient, Mailbox


def test_cards_that_reach_one_chat_at_once_are_all_remembered(fleet):
    cards = {str(number): f"approval-{number}" for number in range(4)}

    async def show_all():
        async with AsyncClient(env=fleet.env) as client:
            box = Mailbox(client, "line")
            await asyncio.gather(*(shown_cards.note_shown(box, "approvals", "bob", *card) for card in cards.items()))
            return await shown_cards.shown_in(box, "approvals", "bob")

    assert asyncio.run(show_all()) == cards
