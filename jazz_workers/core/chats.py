"""What the engine knows of the chats that its own bridges serve."""

from typing import NamedTuple

from jazz_workers.core.journal.entries import Created

BRIDGES = ("telegram", "slack")
#: An answer of just this is not delivered.
NO_REPLY = "NO_REPLY"
#: The prompt of a wake trigger begins with this.
WAKE_NOTICE = "[A wake trigger that you set, not a message from the user.]\n"
#: A bridge puts this before each line that someone other than the sender has written.
QUOTE_MARK = "> "


class Channel(NamedTuple):
    """A private chat, a group or a channel, with all of its topics or threads."""

    service: str
    id: str

    def __str__(self) -> str:
        return f"{self.service}:{self.id}"

    def belongs_to(self, principal: str) -> bool:
        """Return whether this is the private chat of a principal, given that the principal has written in it."""
        is_direct_message = self.service == "slack" and self.id.startswith("D") and principal.startswith("slack:")
        return is_direct_message or str(self) == principal


def channel_of(address: str | None) -> Channel | None:
    """Return the channel of an address such as `slack:C01/1700.1`. It is None for any other service's."""
    service, _, chat = (address or "").partition(":")
    return Channel(service, chat.partition("/")[0]) if service in BRIDGES else None


def is_webhook(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def origin_of(created: Created) -> Channel | None:
    """Return the channel in which someone has asked for a run. It is None for a run that is only delivered there."""
    channel = channel_of(created.deliver)
    return channel if channel and created.principal.startswith(f"{channel.service}:") else None


def address_for_routines(address: str) -> str:
    """A Slack thread sinks out of sight, so what recurs goes to its channel. A Telegram topic stays where it is."""
    return address.partition("/")[0] if address.startswith("slack:") else address


def is_no_reply(answer: str) -> bool:
    """Models like to add emphasis or a full stop."""
    return answer.strip(" \t\r\n*_`.") == NO_REPLY


def own_words(message: str) -> str:
    """Return a user's message without what it quotes or forwards, and without the bridge's lines in brackets."""
    if message.startswith(WAKE_NOTICE):
        return ""
    lines = (line for line in message.split("\n") if not line.startswith(QUOTE_MARK))
    return "\n".join(line for line in lines if not (line.startswith("[") and line.endswith("]")))
