"""A loopback Telegram Bot API."""

import asyncio
import contextlib
import itertools
import json
import re
import time
from html.parser import HTMLParser

from aiohttp import web
from pydantic import BaseModel

from jazz_workers.testing import wait_until

from support.chats.service import Refusal, Service, Shown, may_notify, require


def sending_to(chat):
    """Return a condition for `upset` that picks the messages and edits for one chat."""
    return lambda method, fields: method in ("sendMessage", "editMessageText") and fields["chat_id"] == str(chat)


def check_against_sdk(update):
    """aiogram takes fields that it does not know, so those are looked for too."""
    from aiogram.types import Update  # It takes seconds to import.

    def unknown_fields(value):
        if isinstance(value, list):
            return [name for item in value for name in unknown_fields(item)]
        if not isinstance(value, BaseModel):
            return []
        return [*(value.model_extra or ()), *unknown_fields(list(vars(value).values()))]

    assert unknown_fields(Update.model_validate(update)) == []


class TelegramHtml(HTMLParser):
    """Parses a message as strictly as Telegram does."""

    TAGS = frozenset({"a", "b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "code", "pre", "blockquote"})

    def __init__(self, source):
        super().__init__()
        self.text = ""
        self.outside_code = ""
        self.open = []
        self.entities = 0
        self.mentions = []
        require(not re.search(r"<(?![a-z/])|&(?!(amp|lt|gt|quot|#x?\w+);)", source), "can't parse entities: unescaped")
        self.feed(source)
        self.close()
        require(not self.open, "can't parse entities: unclosed tag")
        require(self.entities <= 100, "the entities past 100 would be dropped")

    def handle_starttag(self, tag, attributes):
        require(tag in self.TAGS, f"can't parse entities: unsupported start tag {tag}")
        if (href := dict(attributes).get("href", "")).startswith("tg:"):
            self.mentions.append(href.removeprefix("tg://user?id="))
        self.open.append(tag)
        self.entities += 1

    def handle_endtag(self, tag):
        require(self.open and self.open.pop() == tag, "can't parse entities: unmatched end tag")

    def handle_data(self, data):
        data = re.sub("[\u202a-\u202e]", "", data)
        self.text += data
        self.outside_code += " " if {"code", "pre"} & set(self.open) else data


class Telegram(Service):
    BOT = 42
    TOKEN = "42:" + "A1" * 17
    NAMES = {1001: "Ann", 1002: "Bob", 1003: "Eve"}  # noqa: RUF012
    ME = {"id": BOT, "is_bot": True, "first_name": "Jazz", "username": "jazz_bot"}  # noqa: RUF012

    def __init__(self):
        self.updates = []  # those that no poll has confirmed
        self.update_ids = itertools.count(5000)
        self.pop_ups = {}  # the id of a press → the text that answered it
        self.webhook = {}
        self.disk = ""  # With a folder and a slash, this is a local Bot API server.
        self.polls = 0
        self.open_polls = 0
        self.max_poll_s = 1
        self._has_news = asyncio.Event()
        super().__init__()

    def message(self, user, text=None, *, chat=None, **fields):
        where = {"id": chat, "type": "supergroup", "title": "Team"} if chat else {"id": user, "type": "private"}
        sender = {"id": user, "is_bot": False, "first_name": self.NAMES.get(user, "User")}
        said = {"text": text} if text else {}
        return {"message_id": next(self.ids), "date": int(time.time()), "chat": where, "from": sender, **said, **fields}

    def own(self, shown):
        """Return one of the bot's messages as it stands in a reply to it."""
        chat = shown.chat if shown.chat < 0 else None
        return self.message(shown.chat, shown.text, chat=chat) | {"message_id": shown.id, "from": self.ME}

    def file(self, content, **fields):
        """Return the fields that all kinds of file have, for one that a bridge can download."""
        id_ = f"file{next(self.ids)}"
        self.files[id_] = content
        return {"file_id": id_, "file_unique_id": id_, "file_size": len(content), **fields}

    def edit(self, message, text):
        self.deliver(edited_message=message | {"text": text, "edit_date": message["date"] + next(self.ids)})

    def deliver(self, *, is_valid=True, **update):
        """Unless it is meant to be broken, an update must be just as aiogram's types describe it."""
        update = {"update_id": next(self.update_ids), **update}
        if is_valid:
            check_against_sdk(update)
        self.updates.append(update)
        self.loop.call_soon_threadsafe(self._has_news.set)

    def write(self, *args, **fields):
        message = self.message(*args, **fields)
        self.deliver(message=message)
        return message

    def press(self, user, shown, label=None, *, data=None):
        """Press a button, and return the text of the pop-up that answers it."""
        query = self.start_press(user, shown, data or shown.buttons[label])
        wait_until(lambda: query in self.pop_ups, "the pop-up")
        return self.pop_ups[query]

    def start_press(self, user, shown, data):
        on = self.message(user, shown.text, chat=shown.chat if shown.chat < 0 else None) | {"message_id": shown.id}
        on["chat"]["id"] = shown.chat
        query = str(next(self.ids))
        self.deliver(
            callback_query={"id": query, "from": on["from"], "chat_instance": "1", "data": data, "message": on}
        )
        return query

    async def _handle(self, request):
        *_, bot, method = request.path.split("/")
        if bot.removeprefix("bot").partition(":")[2] != self.TOKEN.partition(":")[2]:
            return web.json_response({"ok": False, "error_code": 401, "description": "Unauthorized"}, status=401)
        if request.path.startswith("/file/"):
            return web.Response(body=self.files[method])
        try:
            return web.json_response({"ok": True, "result": await self._call(method, dict(await request.post()))})
        except Refusal as refusal:
            said = {"error_code": refusal.status, "description": refusal.description, "parameters": refusal.parameters}
            return web.json_response({"ok": False, **said}, status=refusal.status)

    async def get_me(self, fields):
        return self.ME

    async def set_my_commands(self, fields):
        require(all(re.fullmatch("[a-z0-9_]{1,32}", c["command"]) for c in json.loads(fields["commands"])), "invalid")
        return True

    async def set_webhook(self, fields):
        self.webhook = fields
        return True

    async def delete_webhook(self, fields):
        self.webhook = {}
        return True

    async def get_webhook_info(self, fields):
        return {"url": self.webhook.get("url", ""), "has_custom_certificate": False, "pending_update_count": 0}

    async def get_updates(self, fields):
        if self.webhook:
            raise Refusal("Conflict: can't use getUpdates method while webhook is active", 409)
        self.polls = mine = self.polls + 1
        for confirmed in [update for update in self.updates if update["update_id"] < int(fields.get("offset", 0))]:
            self.updates.remove(confirmed)
        await self._await_updates(min(int(fields.get("timeout", 0)), self.max_poll_s))
        if mine != self.polls:
            self.flaws.append("two pollers at once")
        return self.updates[:100]

    async def _await_updates(self, timeout_s):
        self.open_polls += 1
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    while not self.updates:
                        await self._has_news.wait()
                        self._has_news.clear()
        finally:
            self.open_polls -= 1

    async def send_message(self, fields):
        topic = int(fields.get("message_thread_id", 0)) or None
        return self._show(Shown(next(self.ids), int(fields["chat_id"]), topic, ""), fields)

    async def edit_message_text(self, fields):
        return self._show(self.messages[int(fields["message_id"])], fields)

    async def delete_message(self, fields):
        if not self.messages.pop(int(fields["message_id"]), None):
            raise Refusal("message to delete not found", 403)
        return True

    async def send_document(self, fields):
        return self._upload(fields, fields["document"])

    async def send_photo(self, fields):
        return self._upload(fields, fields["photo"])

    def _upload(self, fields, reference):
        file = fields[reference.removeprefix("attach://")]
        require(len(TelegramHtml(fields.get("caption", "")).text) <= 1024, "message caption is too long")
        self.uploads.append((int(fields["chat_id"]), file.filename, file.file.read()))
        return self.message(1, "a file")

    async def get_file(self, fields):
        return {"file_id": fields["file_id"], "file_unique_id": "u", "file_path": f"{self.disk}{fields['file_id']}"}

    async def answer_callback_query(self, fields):
        require(len(fields.get("text", "")) <= 200, "MESSAGE_TOO_LONG")
        self.pop_ups[fields["callback_query_id"]] = fields.get("text", "")
        return True

    def _show(self, shown, fields):
        require(len(fields["text"].encode()) <= 32_768, "Text is too long")
        text = live = fields["text"]
        if fields.get("parse_mode") == "HTML":
            parsed = TelegramHtml(text)
            text, live, shown.mentions = parsed.text, parsed.outside_code, parsed.mentions
        require(text.strip() and len(text.encode("utf-16-le")) <= 2 * 4096, "message is empty or too long")
        require("entities" in fields or not re.search(r"(^|\s)[@/]\w+(\s|$)", live), "this would ping, or be a button")
        require(json.loads(fields["link_preview_options"])["is_disabled"], "this would fetch a link")
        rows = json.loads(fields.get("reply_markup", "{}")).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        require(all(0 < len(data.encode()) <= 64 for data in buttons.values()), "BUTTON_DATA_INVALID")
        require(not shown.mentions or may_notify(text, buttons), "this would mention someone")
        shown.update(text, buttons, fields)
        self.messages[shown.id] = shown
        return self.message(1, text) | {"message_id": shown.id}
