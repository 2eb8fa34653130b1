"""What happens when someone presses Approve, Deny, Always, Stop or one of a question's choices."""

from jazz_bridges import approval_cards, status_text
from jazz_bridges.message_types import ButtonAction
from jazz_bridges.permissions import Permissions
from jazz_workers import (
    AlreadyDecided,
    ApprovalNotFound,
    AsyncClient,
    InputError,
    NotPermitted,
    RunConflict,
    RunNotFound,
)

_STALE_BUTTON = "That button no longer does anything."


async def handle_press(client: AsyncClient, user: Permissions, data: str) -> str | None:
    """Act on a press. Returns a notice for that user alone if nothing came of it.

    A client can forge `data`, so it may be anything at all, whatever buttons the bot has sent.
    """
    if not (user.may_talk or user.may_approve):
        return f"You are not on this bot's list of users. Its owner can add you. Your id is {user.user}."
    action, _, target = data.partition(":")
    try:
        if action == ButtonAction.STOP:
            return await _stop(client, user, target)
        return await _decide(client, user, action, target)
    except NotPermitted:
        return "You are not allowed to decide this request. Ask one of its approvers."
    except (ApprovalNotFound, RunNotFound, RunConflict, InputError):
        return _STALE_BUTTON


async def _stop(client: AsyncClient, user: Permissions, run_id: str) -> str | None:
    run = await client.get(run_id)
    if not user.may_stop(await run.summary()):
        return status_text.MAY_NOT_STOP
    await run.cancel(principal=user.principal)
    return None


async def _decide(client: AsyncClient, user: Permissions, action: str, target: str) -> str | None:
    approval_id, _, chosen_index = target.partition(":")
    approval = await client.approval(approval_id)
    choices = {str(index): choice for index, choice in enumerate(approval.choices)}
    try:
        if action == ButtonAction.CHOOSE and chosen_index in choices:
            await client.answer(approval.id, choices[chosen_index], principal=user.principal)
        elif not user.may_approve:
            raise NotPermitted
        elif action in (ButtonAction.APPROVE, ButtonAction.ALWAYS):
            await client.approve(approval.id, always=action == ButtonAction.ALWAYS, principal=user.principal)
        elif action == ButtonAction.WIDER:
            await client.approve(approval.id, wider=True, principal=user.principal)
        elif action == ButtonAction.DENY:
            await client.deny(approval.id, principal=user.principal)
        else:
            return _STALE_BUTTON
    except AlreadyDecided:
        return approval_cards.too_late_notice(await client.approval(approval.id))
    return None
