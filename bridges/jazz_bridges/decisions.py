"""Deciding approvals in a user's name, and what happens when someone presses a button."""

import contextlib
from collections.abc import Sequence

from jazz_bridges import approval_words, names, shown_cards, status_text
from jazz_bridges.context import BridgeContext
from jazz_bridges.engine import Decision
from jazz_bridges.message_types import ButtonAction
from jazz_bridges.permissions import Permissions
from jazz_workers import AlreadyDecided, ApprovalNotFound, InputError, NotPermitted, RunConflict, RunNotFound

_STALE_BUTTON = "That button no longer does anything."
_DECISIONS: dict[str, Decision] = {
    ButtonAction.APPROVE: Decision("approved"),
    ButtonAction.APPROVE_ALL: Decision("approved"),
    ButtonAction.ALWAYS: Decision("approved", always=True),
    ButtonAction.WIDER: Decision("approved", wider=True),
    ButtonAction.DENY: Decision("denied"),
    ButtonAction.DENY_ALL: Decision("denied"),
}


async def handle_press(bridge: BridgeContext, user: Permissions, data: str) -> str | None:
    """Act on a press. Returns a notice for that user alone if nothing came of it.

    A client can forge `data`, so it may be anything at all, whatever buttons the bot has sent.
    """
    if not (user.may_talk or user.may_approve or user.is_in_doubt):
        return f"You are not on this bot's list of users. Its owner can add you. Your id is {user.user}."
    action, _, target = data.partition(":")
    try:
        if action == ButtonAction.STOP:
            return await _stop(bridge, user, target)
        return await _decide(bridge, user, action, target)
    except NotPermitted:
        return refusal_for(user)
    except (ApprovalNotFound, RunNotFound, RunConflict, InputError):
        return _STALE_BUTTON


def refusal_for(user: Permissions) -> str:
    if user.is_in_doubt:
        return "I cannot read who is in the approvers' user group. Ask this bot's owner to run `jazz-workers doctor`."
    return "You are not allowed to decide this request. Ask one of those whom it names."


async def decide_all(bridge: BridgeContext, user: Permissions, approval_ids: Sequence[str], decision: Decision) -> bool:
    """Decide those of these approvals that are still open. Returns whether there was any."""
    is_permitted = user.may_approve or (decision.status == "answered" and user.may_talk)
    if not is_permitted:
        raise NotPermitted
    was_open = False
    for approval_id in approval_ids:
        with contextlib.suppress(AlreadyDecided):
            await bridge.engine.decide(approval_id, decision, user.principal, user.groups)
            was_open = True
    return was_open


async def _stop(bridge: BridgeContext, user: Permissions, run_id: str) -> str | None:
    run = await bridge.client.get(run_id)
    if not user.may_stop(await run.summary()):
        return status_text.MAY_NOT_STOP
    await run.cancel(principal=user.principal)
    return None


async def _decide(bridge: BridgeContext, user: Permissions, action: str, target: str) -> str | None:
    approval_id, _, chosen_index = target.partition(":")
    approval = await bridge.client.approval(approval_id)
    decision = _DECISIONS.get(action)
    if action == ButtonAction.CHOOSE:
        answers = {str(index): Decision("answered", choice) for index, choice in enumerate(approval.choices)}
        decision = answers.get(chosen_index)
    if not decision:
        return _STALE_BUTTON
    is_for_all = action in (ButtonAction.APPROVE_ALL, ButtonAction.DENY_ALL)
    ids = await shown_cards.on_card_with(bridge.box, approval.id) if is_for_all else [approval.id]
    if await decide_all(bridge, user, ids, decision):
        return None
    closed = await bridge.client.approval(approval.id)
    return approval_words.too_late(closed, await names.name_of(bridge.adapter, closed.decided_by))
