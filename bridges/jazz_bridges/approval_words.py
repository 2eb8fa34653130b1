"""Putting a call, a grant and a decision into plain words."""

import time
from collections.abc import Sequence

import regex

from jazz_bridges.formatting.spans import shorten
from jazz_workers import Approval

MAX_GRANTS_CHARS = 200
_HIDDEN = regex.compile(r"(?![\t\n])[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u030a\u0333\u033f]")
#: For the built-in tools: what one call does, and what a grant allows.
_ACTIONS = {
    "execute_command": ("run this command", "run commands"),
    "write_file": ("write this file", "write files"),
    "edit_file": ("change this file", "change files"),
    "read_file": ("read this file", "read files"),
    "send_file": ("send this file", "send files"),
    "mkdir": ("make this folder", "make folders"),
    "mv": ("move this", "move files"),
    "cp": ("copy this", "copy files"),
    "rm": ("delete this", "delete files"),
    "web_fetch": ("open this link", "open links"),
    "web_search": ("search the web", "search the web"),
    "http_request": ("send this web request", "send web requests"),
    "manage_memory": ("change this note", "change my notes"),
    "add_wake_trigger": ("come back to this later", "come back to things later"),
    "add_routine": ("set up this routine", "set up routines"),
    "ask_peer": ("ask another agent", "ask other agents"),
}
_KEYED_GRANTS = {
    "execute_command": "run {}",
    "command_prefix": "run any command that begins with {}",
    "http_request": "send {} requests",
    "ask_peer": "ask {}",
}


def visible(text: str) -> str:
    """Spell out the characters that hide or reorder text, because an approver must see what is really there."""
    return _HIDDEN.sub(lambda found: ascii(found[0]).strip("'"), text)


def action(approval: Approval) -> str:
    """Complete the words "wants to"."""
    return _ACTIONS[approval.tool][0] if approval.tool in _ACTIONS else f"use {approval.tool}"


def granted(keys: Sequence[str]) -> str:
    """Complete the words "I may always"."""
    return shorten(visible(", or ".join(dict.fromkeys(map(_one_grant, keys)))), MAX_GRANTS_CHARS)


def time_left(approval: Approval) -> str:
    minutes = max(1, round((approval.expires_at.timestamp() - time.time()) / 60))
    if minutes < 120:
        return "a minute" if minutes == 1 else f"{minutes} minutes"
    hours = round(minutes / 60)
    return f"{hours} hours" if hours < 72 else f"{round(hours / 24)} days"


def outcome(approval: Approval, decider: str, max_reason_chars: int) -> str:
    if approval.status == "expired":
        return "Expired: no one answered in time. Ask me again if you still want it."
    if approval.status == "withdrawn":
        why = "I stopped before anyone decided" if approval.decided_by == "fleet" else f"{decider} wrote instead"
        return f"Withdrawn: {why}."
    decision = f"{approval.status.capitalize()} by {decider}"
    if approval.reason:
        return f"{decision}: {shorten(approval.reason, max_reason_chars)}"
    if approval.corrected_arguments is not None:
        return f"{decision}, with other arguments than these."
    return f"{decision}, for always." if approval.granted else f"{decision}."


def too_late(approval: Approval, decider: str) -> str:
    """Tell someone who has pressed a button why the approval is no longer open."""
    if approval.status in ("expired", "withdrawn"):
        return outcome(approval, decider, 0)
    return f"That was already {approval.status} by {decider}."


def _one_grant(key: str) -> str:
    tool, _, part = key.partition(":")
    if part and tool in _KEYED_GRANTS:
        return _KEYED_GRANTS[tool].format(f'"{part}"')
    return _ACTIONS[key][1] if key in _ACTIONS else f"use {key}"
