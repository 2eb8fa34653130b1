"""/deny and /grants."""

import contextlib
import hashlib
import re

from jazz_bridges import approval_words, names, shown_cards
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.decisions import NOT_AN_APPROVER, decide_all
from jazz_bridges.engine import Decision
from jazz_bridges.formatting.spans import shorten
from jazz_workers import ApprovalNotFound, Grant, NotPermitted


async def deny(request: CommandRequest) -> str | None:
    """Deny what is open on the card that is replied to, or else on the latest open card. The card then says so."""
    bridge = request.bridge
    if not (open_ids := await _denied_by(request)):
        return "No request of mine is waiting for a decision here."
    try:
        await decide_all(bridge, request.user, open_ids, Decision("denied", request.argument))
    except NotPermitted:
        return NOT_AN_APPROVER
    return None


async def _denied_by(request: CommandRequest) -> list[str]:
    """The choice is kept, so that the command does not go on to the next card if it is carried out again."""
    bridge = request.bridge
    message_id, ids = request.chat.kept("denial") or (None, [])
    if message_id == request.message.id:
        return list(ids)
    for first_id in reversed(await shown_cards.meant_by(bridge.box, "approvals", request.message)):
        with contextlib.suppress(ApprovalNotFound):
            on_card = [
                await bridge.client.approval(id_) for id_ in await shown_cards.on_card_with(bridge.box, first_id)
            ]
            if ids := [approval.id for approval in on_card if approval.status == "pending"]:
                await request.chat.keep(denial=[request.message.id, ids])
                return ids
    return []


async def grants(request: CommandRequest) -> str:
    """Anyone in the chat may take a grant back, since that only makes the bot ask again."""
    client = request.bridge.client
    places = {request.chat.conversation: "in this conversation"}
    for routine in (each for each in await request.scheduled() if each.kind == "routine"):
        places[routine.id] = f'in the routine "{shorten(routine.text, 40)}"'
    granted = [grant for scope in places for grant in await client.grants(scope)]
    if found := re.fullmatch(r"revoke\s+(\w+)", request.argument.lower()):
        revoked = [grant for grant in granted if found[1] in ("all", _code(grant))]
        for grant in revoked:
            await client.revoke(grant.scope, grant.key)
        if not revoked:
            return f"There is no such grant here. Send {request.prefix}grants to list them."
        return f"I will ask again before I {approval_words.granted([grant.key for grant in revoked])}."
    listed = [await _described(request, grant, places[grant.scope]) for grant in granted]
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
