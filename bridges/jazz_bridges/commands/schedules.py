"""/remind, /routines and /timezone."""

import contextlib
import re
from collections.abc import Sequence

from jazz_bridges import names
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.engine import Scheduled
from jazz_bridges.formatting.spans import shorten
from jazz_workers import RunConflict

MAX_SHOWN_CHARS = 200
CODE_CHARS = 6
_CANCEL = re.compile(r"cancel\s+(.+)", re.IGNORECASE | re.DOTALL)


async def remind(request: CommandRequest) -> str:
    bridge = request.bridge
    principal = request.user.principal
    if request.argument.lower() in ("", "list", "cancel"):
        none = f"You have no reminders here. Try: {request.prefix}remind me in 20 minutes to stretch"
        return await _listing(request, await _reminders(request), "remind") or none
    if found := _CANCEL.fullmatch(request.argument):
        missing = f"You have no such reminder in this chat. Send {request.prefix}remind to list yours."
        return await _cancel(request, await _reminders(request), found[1]) or missing
    key = f"remind:{request.chat.conversation}:{request.message.id}"
    wish = await bridge.adapter.with_names(request.argument)
    made = await bridge.engine.remind(wish, request.chat.address, principal, key, request.message.sent_at)
    when = f"{made.recurs}, first on {made.next}" if made.recurs else f"on {made.next}"
    promise = f"I will remind you {when}: {shorten(made.text, MAX_SHOWN_CHARS)}"
    if await bridge.engine.has_own_zone(principal):
        return promise
    return f"{promise}\nIf that is not your time zone, set it with {request.prefix}timezone."


async def routines(request: CommandRequest) -> str:
    waiting = [each for each in await request.scheduled() if each.recurs or each.kind == "wake trigger"]
    if found := _CANCEL.fullmatch(request.argument):
        missing = f"There is no such routine in this chat. Send {request.prefix}routines to list them."
        return await _cancel(request, waiting, found[1]) or missing
    none = 'There are no routines here. To make one, just ask: "every weekday at 8, brief me on the news".'
    return await _listing(request, waiting, "routines") or none


async def timezone(request: CommandRequest) -> str:
    zone = await request.bridge.client.timezone(request.argument or None, principal=request.user.principal)
    if not request.argument:
        return f"Your time zone is {zone}. To change it, send for example: {request.prefix}timezone Europe/Paris"
    if not await request.own_scheduled():
        return f"Your time zone is {zone}."
    return (
        f"Your time zone is {zone}. The reminders and routines that you have stay at the moments they were set for. "
        f"To move one, cancel it with {request.prefix}remind or {request.prefix}routines and set it again."
    )


async def _reminders(request: CommandRequest) -> list[Scheduled]:
    return [each for each in await request.own_scheduled() if each.kind == "reminder"]


async def _listing(request: CommandRequest, waiting: Sequence[Scheduled], command: str) -> str:
    entries = [
        f"{await _described(request, each)}\n{request.prefix}{command} cancel {each.id[-CODE_CHARS:]}"
        for each in waiting
    ]
    return "\n\n".join(entries)


async def _described(request: CommandRequest, scheduled: Scheduled) -> str:
    text = shorten(scheduled.text, MAX_SHOWN_CHARS)
    if not scheduled.recurs:
        return f"{scheduled.next}: {text}"
    owner = "Your"
    if scheduled.principal != request.user.principal:
        owner = f"{await names.name_of(request.bridge.adapter, scheduled.principal, unknown='Someone')}'s"
    return f"{owner} {scheduled.kind} {scheduled.recurs}: {text}\nNext: {scheduled.next}"


async def _cancel(request: CommandRequest, waiting: Sequence[Scheduled], wanted: str) -> str | None:
    """Cancel the one that has this code, or these words in its text. Returns None if there is none."""
    wanted = wanted.strip().lower()
    by_code = [each for each in waiting if len(wanted) >= CODE_CHARS and each.id.lower().endswith(wanted)]
    matches = by_code or [each for each in waiting if re.search(rf"\b{re.escape(wanted)}\b", each.text.lower())]
    if len(matches) != 1:
        return "Several have those words. Cancel one by the command that the list shows for it." if matches else None
    [scheduled] = matches
    user = request.user
    if scheduled.principal != user.principal and not user.listed_as:
        return "Only the person who made it, or an approver, can cancel it."
    with contextlib.suppress(RunConflict):  # Its time has just come.
        if scheduled.recurs:
            await request.bridge.engine.cancel_routine(scheduled.id, scheduled.principal)
        else:
            run = await request.bridge.client.get(scheduled.id)
            await run.cancel(principal=user.principal)
        return f"Cancelled: {shorten(scheduled.text, MAX_SHOWN_CHARS)}"
    return None
