"""Sends messages and files to Telegram, and downloads files from it. A chat is `CHAT`, or `CHAT/TOPIC` in a forum."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
from aiogram import Bot, exceptions
from aiogram.types import (
    BufferedInputFile,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    ReplyParameters,
)

from jazz_bridges.formatting.spans import Span
from jazz_bridges.message_types import Attachment, File, Message, Post
from jazz_bridges.telegram import formatting
from jazz_bridges.telegram.errors import translate_errors
from jazz_workers import Mailbox, Undeliverable

T = TypeVar("T")

MAX_CALLS_PER_SECOND = 25
TRANSFER_TIMEOUT_S = 300
MAX_PHOTO_BYTES = 10 * 2**20
PIECE_BYTES = 2**20
_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


class TelegramAdapter:
    service = "telegram"
    command_prefix = "/"
    sends_in_parts = True
    has_captions = True
    has_threads = False
    has_separate_edit_limit = False

    def __init__(self, bot: Bot, box: Mailbox, *, has_own_server: bool) -> None:
        self.account = str(bot.id)
        self._bot = bot
        self._box = box
        self._has_own_server = has_own_server
        self._next_call_at = 0.0

    def fits(self, spans: Sequence[Span]) -> bool:
        return formatting.fits(spans)

    def rest_s(self, chat: str) -> float:
        return 1 if self.is_private(chat) else 3

    def is_private(self, chat: str) -> bool:
        return not chat.startswith("-")

    async def private_chat_of(self, user: str) -> str:
        return user

    async def name_of(self, user: str) -> str | None:
        name: str | None = await self._box.recall(f"name:{user}")
        return name

    async def note_name(self, user: str, name: str) -> None:
        """Telegram tells a bot someone's name only when they write or press."""
        await self._box.remember(f"name:{user}", name)

    async def members_of(self, approver: str) -> Sequence[str]:
        return [approver]

    async def zone_of(self, user: str) -> None:
        return None

    async def with_names(self, text: str) -> str:
        return text

    async def look_up(self, message: Message, heard_through: Decimal | None) -> Message:
        return message

    async def send(self, chat: str, post: Post) -> str:
        fields: dict[str, Any] = {"message_thread_id": _topic(chat), "disable_notification": post.is_silent or None}
        if post.reply_to:
            fields["reply_parameters"] = ReplyParameters(
                message_id=int(post.reply_to), allow_sending_without_reply=True
            )
        sent = await self._call_with_post(chat, post, self._bot.send_message, **fields)
        return str(sent.message_id)

    async def edit(self, chat: str, message: str, post: Post) -> None:
        try:
            await self._call_with_post(chat, post, self._bot.edit_message_text, message_id=int(message))
        except Undeliverable as error:
            if "message is not modified" not in str(error):
                raise

    async def delete(self, chat: str, message: str) -> None:
        await self._call(chat, self._bot.delete_message, message_id=int(message))

    async def upload(self, chat: str, file: File) -> None:
        content = BufferedInputFile(file.content, file.name)
        fields: dict[str, Any] = {"message_thread_id": _topic(chat), "request_timeout": TRANSFER_TIMEOUT_S}
        if file.caption:
            fields |= {"caption": formatting.as_html([Span(file.caption)]), "parse_mode": "HTML"}
        if file.name.lower().endswith(_PHOTO_SUFFIXES) and len(file.content) <= MAX_PHOTO_BYTES:
            with contextlib.suppress(Undeliverable):  # A picture that is very long or wide goes only as a document.
                await self._call(chat, self._bot.send_photo, photo=content, **fields)
                return
        await self._call(chat, self._bot.send_document, document=content, **fields)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        with translate_errors():
            file = await self._bot.get_file(attachment.ref, request_timeout=TRANSFER_TIMEOUT_S)
            if self._has_own_server and Path(file.file_path or "").is_absolute():
                async for chunk in _read_from_disk(Path(file.file_path or "")):
                    yield chunk
                return
            url = self._bot.session.api.file_url(self._bot.token, file.file_path or "")
            try:
                async for chunk in self._bot.session.stream_content(url, timeout=TRANSFER_TIMEOUT_S):
                    yield chunk
            except aiohttp.ClientResponseError as error:
                if error.status < 500 and error.status != 429:
                    raise Undeliverable("Telegram refused the download. Send it again") from None
                raise

    async def note_migration(self, old_id: int, new_id: int) -> None:
        """Remember that a group has become a supergroup. We go on naming it by its old id, so nothing has to move."""
        await self._box.remember(f"now:{old_id}", new_id)
        await self._box.remember(f"once:{new_id}", old_id)

    async def chat_of(self, chat_id: int, topic: int | None = None) -> str:
        """Return our name for the chat that has this id in Telegram."""
        if _is_group(chat_id):
            chat_id = await self._box.recall(f"once:{chat_id}") or chat_id
        return f"{chat_id}/{topic}" if topic else str(chat_id)

    async def _call_with_post(self, chat: str, post: Post, method: Callable[..., Awaitable[T]], **fields: Any) -> T:
        """Send a post as HTML, or as plain text if Telegram cannot parse that."""
        rows = [[InlineKeyboardButton(text=label, callback_data=data) for label, data in row] for row in post.buttons]
        fields["reply_markup"] = InlineKeyboardMarkup(inline_keyboard=rows) if rows else None
        # A preview would fetch whatever address the model has written.
        fields["link_preview_options"] = LinkPreviewOptions(is_disabled=True)
        try:
            return await self._call(chat, method, text=formatting.as_html(post.spans), parse_mode="HTML", **fields)
        except Undeliverable as error:
            if "can't parse entities" not in str(error):
                raise
        text, entities = formatting.as_plain_text(post.spans)
        return await self._call(chat, method, text=text, entities=entities, **fields)

    async def _call(self, chat: str, method: Callable[..., Awaitable[T]], **fields: Any) -> T:
        """Call a method for a chat under the id that it has now, and within the bot's overall rate."""
        original_id = int(chat.partition("/")[0])
        current_id = original_id
        if _is_group(original_id):
            current_id = await self._box.recall(f"now:{original_id}") or original_id
        self._next_call_at = max(time.monotonic(), self._next_call_at + 1 / MAX_CALLS_PER_SECOND)
        await asyncio.sleep(self._next_call_at - time.monotonic())
        with translate_errors():
            try:
                return await method(chat_id=current_id, **fields)
            except exceptions.TelegramMigrateToChat as migration:
                await self.note_migration(original_id, migration.migrate_to_chat_id)
                return await method(chat_id=migration.migrate_to_chat_id, **fields)


async def _read_from_disk(path: Path) -> AsyncIterator[bytes]:
    """A local Bot API server does not serve its files, and says only where it has put them."""
    try:
        with await asyncio.to_thread(path.open, "rb") as file:
            while piece := await asyncio.to_thread(file.read, PIECE_BYTES):
                yield piece
    except OSError as error:
        cure = "This bot's owner should give the bridge that server's folder, under the same path"
        raise Undeliverable(f"I cannot open it on the Bot API server's disk ({error.strerror}). {cure}") from error


def _is_group(chat_id: int) -> bool:
    return chat_id < 0


def _topic(chat: str) -> int | None:
    return int(chat.partition("/")[2] or 0) or None
