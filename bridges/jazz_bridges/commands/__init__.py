"""The commands of a chat, such as /stop and /model. A command that is carried out twice does no harm."""

import re
from typing import NamedTuple

from jazz_bridges.message_types import Message

COMMANDS = {
    "new": "Begin a new conversation; your files and my memory stay",
    "stop": "Stop what I am doing",
    "status": "Show what I am doing",
    "cost": "Show what this conversation has cost",
    "model": "Show the model, or add a name to change it",
    "agent": "Show the agent, or add a name to change it",
    "remind": "List your reminders, or set one: me in 20 minutes to call the bank",
    "routines": "List or cancel what I am set to do later",
    "timezone": "Show your time zone, or add a name such as Europe/Paris to change it",
    "deny": "Deny my latest request; add the reason",
    "grants": "List or take back what I may always do",
    "help": "Show this list",
}


class Command(NamedTuple):
    name: str
    argument: str = ""


def in_message(message: Message, prefix: str) -> Command | None:
    """A caption, or a comment on what someone else has written, is never a command."""
    return None if message.attachments or message.is_forwarded else parse(message.text, prefix)


def parse(text: str, prefix: str) -> Command | None:
    """Return the command in a text, or None if there is none.

    A path such as /etc/hosts is not a command, and neither is a sentence that begins with /tmp.
    """
    found = re.fullmatch(rf"[/{prefix}]([A-Za-z]+)(?:\s+(.*))?", text.strip(), re.DOTALL)
    if not found:
        return None
    command = Command(found[1].lower(), found[2] or "")
    if command.argument and command.name not in (*COMMANDS, "start"):
        return None
    return command
