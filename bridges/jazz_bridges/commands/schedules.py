"""/remind, /routines and /timezone."""

import contextlib
import re
from collections.abc import Sequence

from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.engine import Scheduled
from jazz_bridges.formatting.spans import shorten
from jazz_workers import RunConflict

MAX_SHOWN_CHARS = 200
CODE_CHARS = 6
_CANCEL = re.compile(rf"cancel\s+([\w-]{{{CODE_CHARS},26}})", re.IGNORECASE)


async def remind(request: CommandRequest) -> str:
    reminders = [each for each in await request.scheduled() if each.kind == "reminder"]
    if request.argument.lower() in ("", "list", "cancel"):
        none = f"You have no reminders here. Try: {request.prefix}remind me in 20 minutes to stretch"
        return _listing(reminders, f"{request.prefix}remind") or none
    if found := _CANCEL.fullmatch(request.argument):
        missing = f"You have no such reminder in this chat. Send {request.prefix}remind to list yours."
        return await _cancel(request, reminders, found[1]) or missing
    key = f"remind:{request.chat.conversation}:{request.message.id}"
    made = await request.bridge.engine.remind(request.argument, request.chat.address, request.user.principal, key)
    when = f"{made.recurs}, first on {made.next}" if made.recurs else f"on {made.next}"
    advice = f"If that is not your time zone, set it with {request.prefix}timezone."
    return f"I will remind you {when}: {shorten(made.text, MAX_SHOWN_CHARS)}\n{advice}"


async def routines(request: CommandRequest) -> str:
    waiting = [each for each in await request.scheduled() if each.recurs or each.kind == "wake trigger"]
    if found := _CANCEL.fullmatch(request.argument):
        missing = f"You have no such routine in this chat. Send {request.prefix}routines to list yours."
        return await _cancel(request, waiting, found[1]) or missing
    none = 'You have no routines here. To make one, just ask: "every weekday at 8, brief me on the news".'
    return _listing(waiting, f"{request.prefix}routines") or none


async def timezone(request: CommandRequest) -> str:
    zone = await request.bridge.client.timezone(request.argument or None, principal=request.user.principal)
    if not request.argument:
        return f"Your time zone is {zone}. To change it, send for example: {request.prefix}timezone Europe/Paris"
    if not await request.scheduled():
        return f"Your time zone is {zone}."
    return (
        f"Your time zone is {zone}. The reminders and routines that you have stay at the moments they were set for. "
        f"To move one, cancel it with {request.prefix}remind or {request.prefix}routines and set it again."
    )


def _listing(waiting: Sequence[Scheduled], command: str) -> str:
    return "\n\n".join(f"{_described(each)}\n{command} cancel {each.id[-CODE_CHARS:]}" for each in waiting)


def _described(scheduled: Scheduled) -> str:
    text = shorten(scheduled.text, MAX_SHOWN_CHARS)
    if scheduled.recurs:
        return f"{scheduled.kind.capitalize()} {scheduled.recurs}: {text}\nNext: {scheduled.next}"
    return f"{scheduled.next}: {text}"


async def _cancel(request: CommandRequest, waiting: Sequence[Scheduled], code: str) -> str | None:
    """Returns None if nothing that waits has this code."""
    principal = request.user.principal
    for scheduled in (each for each in waiting if each.id.lower().endswith(code.lower())):
        with contextlib.suppress(RunConflict):  # Its time has just come.
            if scheduled.recurs:
                await request.bridge.engine.cancel_routine(scheduled.id, principal)
            else:
                run = await request.bridge.client.get(scheduled.id)
                await run.cancel(principal=principal)
            return f"Cancelled: {shorten(scheduled.text, MAX_SHOWN_CHARS)}"
    return None
