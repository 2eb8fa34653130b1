"""Which function carries out which command."""

from collections.abc import Awaitable, Callable
from functools import partial

from jazz_bridges.commands import COMMANDS, approvals, choices, runs, schedules
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.formatting.spans import shorten
from jazz_workers import InputError


async def carry_out(name: str, request: CommandRequest) -> str | None:
    """Do what a command says, and return the bot's reply if there is one."""
    if name not in _HANDLERS:
        return f"There is no command {request.prefix}{shorten(name, 40)}.\n{await _help(request)}"
    try:
        return await _HANDLERS[name](request)
    except InputError as error:
        return f"I cannot do that: {error}."


async def _help(request: CommandRequest) -> str:
    ways = "a voice message, a document or a photo" if request.bridge.options.transcriber else "a document or a photo"
    listed = (f"{request.prefix}{name}: {description}" for name, description in COMMANDS.items())
    return "\n".join([f"Write to me, or send {ways}.", *listed])


_HANDLERS: dict[str, Callable[[CommandRequest], Awaitable[str | None]]] = {
    "new": runs.new,
    "stop": runs.stop,
    "status": runs.status,
    "cost": runs.cost,
    "model": partial(choices.choose, "model"),
    "agent": partial(choices.choose, "agent"),
    "remind": schedules.remind,
    "routines": schedules.routines,
    "timezone": schedules.timezone,
    "deny": approvals.deny,
    "grants": approvals.grants,
    "help": _help,
    "start": _help,
}
