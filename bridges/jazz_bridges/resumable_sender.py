"""Sending the messages of one letter so that a retry does not repeat those that have arrived."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from jazz_bridges.adapter import Adapter
from jazz_bridges.best_effort import best_effort
from jazz_bridges.formatting.spans import Span
from jazz_bridges.formatting.split import split
from jazz_bridges.message_types import File, Post
from jazz_bridges.notes import Notes
from jazz_bridges.retries import MAX_TRANSFER_TRIES, limited_tries
from jazz_workers import Undeliverable

log = logging.getLogger(__name__)


class ResumableSender:
    """Sends to one chat at the pace that the service allows, and records each message in the letter's notes.

    The name of a note begins with the chat, because one letter may go to several chats.
    """

    def __init__(self, adapter: Adapter, letter: Notes, chat: str) -> None:
        self._adapter = adapter
        self._letter = letter
        self.chat = chat
        self.rest_s = 0.0  # to wait before the next message

    def noted(self, name: str) -> Any:
        return self._letter.notes.get(f"{self.chat} {name}")

    async def note(self, **notes: object) -> None:
        await self._letter.save(**{f"{self.chat} {name}": value for name, value in notes.items()})

    async def send_or_edit(self, post: Post, **notes: object) -> None:
        """Show a post in the one message that is kept up to date: a run's status, or an approval's card."""
        await self._pace()
        message = self.noted("message")
        if message:
            await self._adapter.edit(self.chat, message, post)
        else:
            message = await self._adapter.send(self.chat, post)
        await self.note(message=message, **notes)

    async def send_once(self, post: Post, note: str) -> None:
        if not self.noted(note):
            await self._pace()
            await self._adapter.send(self.chat, post)
            await self.note(**{note: True})

    async def delete(self) -> None:
        """Delete the message of `send_or_edit`, if there is one."""
        if message := self.noted("message"):
            with best_effort("delete a message, which may be gone or too old", Undeliverable):
                await self._adapter.delete(self.chat, message)

    async def send_parts(
        self, spans: Sequence[Span], note: str = "parts", max_parts: int | None = None, *, is_silent: bool = False
    ) -> int:
        """Send a text in as many messages as it needs. Returns that number, even if it is above `max_parts`."""
        parts = list(split(spans, self._adapter.fits))
        already_sent = self.noted(note) or 0
        for count, part in enumerate(parts[already_sent:max_parts], already_sent + 1):
            await self._pace()
            await self._adapter.send(self.chat, Post(part, is_silent=is_silent))
            await self.note(**{note: count})
        return len(parts)

    async def attach(self, file: File, tries: int = MAX_TRANSFER_TRIES) -> bool:
        """Send a file, at most once. Returns False if the service will not take it, and notes why."""
        if self.noted("attached") is None:
            await self._pace()
            try:
                async with limited_tries(self._letter, f"{self.chat} uploads", tries):
                    await self._adapter.upload(self.chat, file)
            except Undeliverable as error:
                log.warning("could not attach %s: chat=%s %s", file.name, self.chat, error)
                await self.note(attached=False, why_not_attached=str(error))
            else:
                await self.note(attached=True)
        return bool(self.noted("attached"))

    async def _pace(self) -> None:
        await asyncio.sleep(self.rest_s)
        self.rest_s = self._adapter.rest_s(self.chat)
