"""A message as the model reads it. The sender's own words come first, and who sent it stands in the last line.

Every line of someone else's text is marked, so nothing in it can pass for the sender's words or for a line of ours.
"""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from jazz_bridges.adapter import Adapter
from jazz_bridges.formatting.spans import shorten
from jazz_bridges.message_types import Message, Quote
from jazz_bridges.names import plain_name

MAX_QUOTE_CHARS = 8000  # What is forwarded is never cut.
_INTRODUCTIONS = {
    "reply": "In reply to this from {author}",
    "quote": "They have picked out these words",
    "forward": "Forwarded from {author}, and not the sender's own words",
    "thread": "Earlier in this thread, from {author}",
    "delivered": "A routine, a reminder or another run has lately sent this to the chat",
}


def own_part(message: Message, paths: Sequence[str]) -> str:
    """Return what the sender has written and attached. This is all that answers a question."""
    return "\n".join([message.text, *(f"[Attached: {path}]" for path in paths)]).strip()


def prompt_of(adapter: Adapter, message: Message, paths: Sequence[str], remarks: Sequence[str], zone: str) -> str:
    notes = [*remarks, *(f"It came with {what}, which cannot be read." for what in message.unreadable)]
    if message.is_edit:
        notes.append("This is an edit of an earlier message, and takes its place. Do not repeat what is done.")
    if not message.is_addressed:
        notes.append("It does not mention you. If it is meant for someone else, answer NO_REPLY.")
    closing = "\n".join(f"[{line}]" for line in (*notes, _sender_line(adapter, message, zone)))
    return "\n\n".join(filter(None, [own_part(message, paths), *map(_quoted, message.quotes), closing]))


def _quoted(quote: Quote) -> str:
    introduction = _INTRODUCTIONS[quote.kind].format(author=plain_name(quote.author) if quote.author else "you")
    text = quote.text if quote.kind == "forward" else shorten(quote.text, MAX_QUOTE_CHARS)
    return "\n".join([f"[{introduction}:]", *(f"> {line}" for line in text.splitlines() or ["(no text)"])])


def _sender_line(adapter: Adapter, message: Message, zone: str) -> str:
    """The id is there because two people can have one name, or take each other's."""
    service = adapter.service.capitalize()
    if adapter.is_private(message.chat):
        place = f"a private {service} chat"
    elif message.place:
        place = f'the {service} group "{plain_name(message.place)}"'
    else:
        place = f"a {service} chat that others can read"
    sent = datetime.fromtimestamp(message.sent_at, ZoneInfo(zone))
    sender = f"{plain_name(message.name) or 'a user'} ({message.user})"
    return f"From {sender}, {sent:%A %Y-%m-%d %H:%M} ({zone}), in {place}"
