"""/deny and /grants."""

import contextlib
import hashlib
import re

from jazz_bridges import approval_words, names, shown_cards
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.decisions import decide_all, refusal_for
from jazz_bridges.engine import Decision
from jazz_bridges.formatting.spans import shorten
from jazz_workers import Approval, ApprovalNotFound, Grant, NotPermitted


async def deny(request: CommandRequest) -> str | None:
    """Deny what is open on the card that is replied to, or else on the latest open card. The card then says so."""
    # The choice is kept, so that the command does not go on to the next card if it is carried out again.
    message_id, ids = request.chat.kept("denial") or (None, [])
    if message_id != request.message.id:
        cards = await _open_cards(request)
        if not cards:
            return "No request of mine is waiting for a decision here."
        if len({card[0].root_id for card in cards}) > 1:
            return "Several requests are waiting here. Send that again as a reply to the one that you mean."
        ids = [approval.id for approval in cards[-1]]
        await request.chat.keep(denial=[request.message.id, ids])
    try:
        await decide_all(request.bridge, request.user, ids, Decision("denied", request.argument))
    except NotPermitted:
        return refusal_for(request.user)
    return None


async def _open_cards(request: CommandRequest) -> list[list[Approval]]:
    """Return the pending approvals of each card that the command may be about, the oldest card first."""
    bridge = request.bridge
    cards = []
    for first_id in await shown_cards.meant_by(bridge.box, "approvals", request.message):
        with contextlib.suppress(ApprovalNotFound):
            ids = await shown_cards.on_card_with(bridge.box, first_id)
            on_card = [await bridge.client.approval(id_) for id_ in ids]
            cards.append([approval for approval in on_card if approval.status == "pending"])
    return [card for card in cards if card]


async def grants(request: CommandRequest) -> str:
    """Anyone in the chat may take a grant back, since that only makes the bot ask again.

    In their private chat, an approver also sees what they have granted elsewhere.
    """
    client = request.bridge.client
    places = {request.chat.conversation: "in this conversation"}
    for routine in (each for each in await request.scheduled() if each.kind == "routine"):
        places[routine.id] = f'in the routine "{shorten(routine.text, 40)}"'
    granted = [grant for scope in places for grant in await client.grants(scope)]
    if request.user.listed_as and request.bridge.adapter.is_private(request.message.chat):
        given = (
            each for each in await client.grants() if each.granted_by == request.user.principal and not each.tenant
        )
        granted += [grant for grant in given if grant.scope not in places]
    if found := re.fullmatch(r"revoke\s+(\w+)", request.argument.lower()):
        revoked = [grant for grant in granted if found[1] in ("all", _code(grant))]
        for grant in revoked:
            await client.revoke(grant.scope, grant.key)
        if not revoked:
            return f"There is no such grant here. Send {request.prefix}grants to list them."
        return f"I will ask again before I {approval_words.granted([grant.key for grant in revoked])}."
    listed = [await _described(request, grant, places.get(grant.scope, "in another chat")) for grant in granted]
    if not listed:
        return "Nothing is granted for always in this conversation."
    return "\n\n".join([*listed, f"To take them all back: {request.prefix}grants revoke all"])


async def _described(request: CommandRequest, grant: Grant, place: str) -> str:
    adapter = request.bridge.adapter
    user = await names.name_of(adapter, grant.principal, unknown="a user")
    granter = await names.name_of(adapter, grant.granted_by)
    return (
        f"For {user} {place}, I may always {approval_words.granted([grant.key])}. Granted by {granter}.\n"
        f"{request.prefix}grants revoke {_code(grant)}"
    )


def _code(grant: Grant) -> str:
    return hashlib.sha256(f"{grant.scope} {grant.key}".encode()).hexdigest()[:6]
