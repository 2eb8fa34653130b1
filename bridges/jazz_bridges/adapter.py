"""The interface that the relay needs from a chat service. To add a service, implement it."""

from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from typing import Protocol

from jazz_bridges.formatting.spans import Span
from jazz_bridges.message_types import Attachment, File, Message, Post


class Adapter(Protocol):
    """A call that fails raises `TryLater` or `Undeliverable`. An adapter never retries by itself."""

    service: str
    account: str  # the id of the bot or of the team
    command_prefix: str
    sends_in_parts: bool  # whether one message of a person's may come as several
    has_captions: bool  # whether a file can have one
    has_threads: bool  # whether each mention in a channel begins a chat of its own
    has_separate_edit_limit: bool  # whether new messages may still be sent during a flood wait for an edit

    def fits(self, spans: Sequence[Span]) -> bool:
        """Return whether these spans fit into one message."""

    def rest_s(self, chat: str) -> float:
        """Return how long to wait between two messages to this chat."""

    def is_private(self, chat: str) -> bool: ...

    async def private_chat_of(self, user: str) -> str: ...

    async def name_of(self, user: str) -> str | None:
        """Return the name of a user or a user group, or None if it cannot be had now."""

    async def members_of(self, approver: str) -> Sequence[str] | None:
        """Return the users that an entry of `approvers` stands for, or None for a group that cannot be listed."""

    async def zone_of(self, user: str) -> str | None:
        """Return the time zone that a user has in the service, if it tells."""

    async def with_names(self, text: str) -> str:
        """Put names in place of the ids with which a text mentions people."""

    async def look_up(self, message: Message, heard_through: Decimal | None) -> Message:
        """Add what the service has left out of a message: names, details of files, and its thread since that number."""

    async def send(self, chat: str, post: Post) -> str:
        """Send a new message, and return its number, which `edit` and `delete` take."""

    async def edit(self, chat: str, message: str, post: Post) -> None: ...

    async def delete(self, chat: str, message: str) -> None: ...

    async def upload(self, chat: str, file: File) -> None: ...

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]: ...
