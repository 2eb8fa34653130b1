"""Reads Telegram's updates, picks the messages and presses that are meant for the bot, and hands them to the relay."""

import logging
import re
from decimal import Decimal

from aiogram import Bot, types

from jazz_bridges import gathering
from jazz_bridges.best_effort import best_effort
from jazz_bridges.commands import COMMANDS
from jazz_bridges.formatting.spans import shorten
from jazz_bridges.message_types import Message, Quote
from jazz_bridges.relay import Relay
from jazz_bridges.telegram import content
from jazz_bridges.telegram.adapter import TelegramAdapter
from jazz_bridges.telegram.content import Raw
from jazz_bridges.telegram.errors import translate_errors
from jazz_workers import Mailbox, RedisFull, RedisUnavailable, TryLater, Undeliverable

log = logging.getLogger(__name__)

UPDATE_KINDS = ["message", "edited_message", "callback_query"]
MAX_POP_UP_CHARS = 200
POP_UP_TIMEOUT_S = 3
#: Telegram's apps split a long paste at a line's end, into parts of 2,048 to 4,096 characters.
MIN_SPLIT_CHARS = 2000
_ANONYMOUS = (
    "I cannot tell who you are while you write as the group or as a channel, so I will not act on that. "
    'Turn off "Remain anonymous", or choose your own name as the sender, and write again.'
)


class UpdateHandler:
    def __init__(self, bot: Bot, me: types.User, box: Mailbox, adapter: TelegramAdapter, relay: Relay) -> None:
        self._bot = bot
        self._me = me
        self._box = box
        self._adapter = adapter
        self._relay = relay
        self._mention = re.compile(rf"@{me.username}\b", re.IGNORECASE)

    async def handle(self, update: Raw) -> None:
        """Act on one update. Only `RedisUnavailable` is raised, so an unreadable update never holds up the rest."""
        try:
            if "callback_query" in update:
                await self._on_press(update["callback_query"])
            elif raw := update.get("message") or update.get("edited_message"):
                await self._on_message(raw, is_edit="message" not in update)
        except RedisUnavailable:
            raise
        except Exception as error:
            log.warning("skipped an update that cannot be read: %s", type(error).__name__)

    async def _on_message(self, raw: Raw, *, is_edit: bool) -> None:
        if "migrate_to_chat_id" in raw or "migrate_from_chat_id" in raw:
            own_id = raw["chat"]["id"]
            await self._adapter.note_migration(
                raw.get("migrate_from_chat_id", own_id), raw.get("migrate_to_chat_id", own_id)
            )
            return
        # A live location is edited with every step of its sender, and a message with no date of an edit has had none.
        is_no_real_edit = is_edit and ("location" in raw or "edit_date" not in raw)
        if "from" not in raw or raw.get("is_automatic_forward") or is_no_real_edit:
            return
        message = await self._convert(raw, is_edit=is_edit)
        if not (message.text or message.attachments or message.unreadable or message.is_forwarded or "text" in raw):
            return  # It is one of Telegram's own notices, as when someone joins a group.
        if "sender_chat" in raw:
            if message.is_addressed:
                await self._box.send(message.chat, _ANONYMOUS, key=f"anonymous:{message.chat}:{message.sent_at // 60}")
        elif not raw["from"]["is_bot"] and await self._counts(message):
            await self._note_name(raw["from"])
            await self._relay.accept(message)

    async def _counts(self, message: Message) -> bool:
        """In a group, only one part of an album or a paste mentions the bot, and that need not be the first."""
        if self._adapter.is_private(message.chat) or message.is_edit or not self._relay.may_talk(message.user):
            return message.is_addressed
        continuing = f"continues:{message.chat}:{message.user}"
        if message.may_continue:
            await self._box.remember(continuing, message.sent_at)
            return True
        return (
            message.is_addressed or message.sent_at - (await self._box.recall(continuing) or 0) <= gathering.MAX_GAP_S
        )

    async def _convert(self, raw: Raw, *, is_edit: bool) -> Message:
        topic = raw.get("message_thread_id") if raw.get("is_topic_message") else None  # Any reply has a thread id too.
        own_id = f"{raw['chat']['id']}.{raw['message_id']}"
        replied_to = _replied_to(raw)
        is_addressed = raw["chat"]["type"] == "private" or self._is_mine(replied_to)
        message = Message(
            id=f"{own_id}.{raw['edit_date']}" if is_edit else own_id,
            is_edit=is_edit,
            number=Decimal(raw["message_id"]),
            reply_to=replied_to.get("message_id"),
            is_addressed=is_addressed,
            chat=await self._adapter.chat_of(raw["chat"]["id"], topic),
            user=str(raw["from"]["id"]),
            name=content.name_of(raw["from"]),
            place=raw["chat"].get("title", ""),
            sent_at=raw["edit_date" if is_edit else "date"],
            album=None if is_edit else raw.get("media_group_id"),
        )
        try:
            self._read_content(raw, message)
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            log.warning("the content of a message cannot be read: %s", type(error).__name__)
            message.unreadable = ["that message"]
        message.is_overheard = not message.is_addressed
        return message

    def _read_content(self, raw: Raw, message: Message) -> None:
        text = content.text_of(raw)
        origin = raw.get("forward_origin")
        message.attachments = content.attachments_of(raw, is_own=not origin)
        message.unreadable = content.unreadable_in(raw)
        is_long = len(raw.get("text", "")) >= MIN_SPLIT_CHARS
        message.may_continue = bool(message.album or origin or is_long) and not message.is_edit
        if origin:
            message.quotes = [Quote(kind="forward", author=content.origin_name(origin), text=text)]
            return
        message.text = self._mention.sub("", text, count=1).strip()
        is_my_command = message.text.lower().partition(" ")[0] in [f"/{name}" for name in COMMANDS]
        message.is_addressed |= is_my_command or bool(self._mention.search(text))
        if not is_my_command:
            self._read_reply(raw, message)
        if text and not (message.text or message.attachments or message.quotes):  # It was only the bot's name.
            message.text = "/help"

    def _read_reply(self, raw: Raw, message: Message) -> None:
        """A reply brings the text and the files that it replies to."""
        if other := _replied_to(raw) or raw.get("external_reply"):
            origin = other.get("forward_origin") or other.get("origin")
            author = content.origin_name(origin) if origin else content.name_of(other.get("from", {})) or "someone"
            is_mine = self._is_mine(other) and not origin
            message.quotes.append(Quote(kind="reply", author="" if is_mine else author, text=content.text_of(other)))
            message.attachments += content.attachments_of(other, is_own=False)
        if "quote" in raw:
            message.quotes.append(Quote(kind="quote", author="", text=raw["quote"]["text"]))

    def _is_mine(self, raw: Raw) -> bool:
        return bool(raw.get("from", {}).get("id") == self._me.id)

    async def _note_name(self, user: Raw) -> None:
        """A name is only a nicety, so a press still counts when Redis is too full to keep one."""
        if self._relay.knows(str(user["id"])):
            with best_effort("keep a user's name", RedisFull):
                await self._adapter.note_name(str(user["id"]), content.name_of(user))

    async def _on_press(self, query: Raw) -> None:
        await self._note_name(query["from"])
        notice = await self._relay.press(str(query["from"]["id"]), query.get("data", ""))
        text = shorten(notice, MAX_POP_UP_CHARS) if notice else None
        # If this fails, only the pop-up is lost. The decision stands.
        with best_effort("answer the press of a button", TryLater, Undeliverable), translate_errors():
            await self._bot.answer_callback_query(
                query["id"], text, show_alert=bool(notice), request_timeout=POP_UP_TIMEOUT_S
            )


def _replied_to(raw: Raw) -> Raw:
    """A message in a topic counts as a reply to the topic's creation, even though its writer did not mean one."""
    other: Raw = raw.get("reply_to_message", {})
    return {} if "forum_topic_created" in other else other
