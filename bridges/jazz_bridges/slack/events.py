"""Reads Slack's events, picks the messages and presses that are meant for the bot, and hands them to the relay.

In a thread, the bot talks with one person: whoever has last mentioned it. That person needs no mention until they turn
to a colleague, or someone else speaks. From then on only a mention counts, and it brings what was said meanwhile.
"""

import re
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp

from jazz_bridges import commands, shown_cards
from jazz_bridges.best_effort import best_effort
from jazz_bridges.message_types import Message
from jazz_bridges.relay import Relay
from jazz_bridges.slack import content
from jazz_bridges.slack.adapter import SlackAdapter
from jazz_bridges.slack.content import Raw
from jazz_workers import Mailbox, TryLater, Undeliverable

HINT_EVERY_S = 86_400
_SUBTYPES_OF_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")
_MENTION_OF_ANYONE = re.compile(r"<(?:@|!subteam\^|!here|!channel|!everyone)")
_HINT = (
    "Others are talking in this thread, so I keep out of it. If that was meant for me, write it again and mention me."
)
_NO_ONE = ""


class EventHandler:
    def __init__(self, bot_user: str, box: Mailbox, adapter: SlackAdapter, relay: Relay) -> None:
        self._bot_user = bot_user
        self._box = box
        self._adapter = adapter
        self._relay = relay
        self._mention = re.compile(rf"<@{bot_user}(\|[^>]*)?>")

    def register(self, app: AsyncApp) -> None:
        app.event(re.compile("message|app_mention"))(self._on_message)
        app.action(re.compile(""))(self._on_press)

    async def _on_message(self, event: dict[str, Any]) -> None:
        raw = written_in(event)
        # What a person posts through an app of their own has a bot's id too, as all that other bots post has.
        if not raw or ("bot_id" in raw and not ("app_id" in raw and self._relay.may_talk(raw["user"]))):
            return
        message = self._convert(raw, event["channel"])
        is_command = self._is_command(message)
        message.is_addressed |= is_command and event.get("channel_type") == "mpim"
        if not (message.is_addressed or await self._goes_on_with_the_bot(message, raw)):
            return
        if await self._relay.accept(message) and not (self._adapter.is_private(message.chat) or message.is_edit):
            joined = f"joined:{message.chat}"
            if not is_command or await self._box.recall(joined) is None:  # A command takes no one's turn.
                await self._box.remember(joined, message.user)

    def _is_command(self, message: Message) -> bool:
        command = commands.in_message(message, self._adapter.command_prefix)
        return command is not None and command.name in commands.COMMANDS

    def _convert(self, raw: Raw, channel: str) -> Message:
        markup = raw.get("text") or ""
        is_private = self._adapter.is_private(channel)
        thread = raw.get("thread_ts") if raw.get("thread_ts") != raw["ts"] else None
        edited_at = raw.get("edited", {}).get("ts")
        message = Message(
            id=f"{raw['ts']}.{edited_at}" if edited_at else raw["ts"],  # One message comes as several events.
            is_edit=bool(edited_at),
            number=raw["ts"],
            reply_to=thread,
            is_addressed=is_private or bool(self._mention.search(markup)),
            chat=_chat(channel, thread if is_private else thread or raw["ts"]),  # A mention begins a thread.
            user=raw["user"],
            sent_at=float(edited_at or raw["ts"]),
            text=content.text_of(raw | {"text": self._mention.sub("", markup, count=1)}),
            attachments=content.attachments_of(raw, is_own=True),
            quotes=content.shared_in(raw),
        )
        if not (message.text or message.attachments or message.quotes):
            if not markup:
                message.unreadable = ["that message"]
            else:  # It was only the bot's name. In a thread, that asks for its view on what has been said.
                message.text = f"@{self._bot_user}" if thread else "!help"
        return message

    async def _goes_on_with_the_bot(self, message: Message, raw: Raw) -> bool:
        """Return whether a message that does not mention the bot is for it all the same."""
        if not message.reply_to:
            return False
        partner = await self._box.recall(f"joined:{message.chat}")
        if partner is None and not await self._replies_to_the_bot(message, raw):
            return False
        turns_to_another = bool(_MENTION_OF_ANYONE.search(raw.get("text") or ""))
        if partner in (None, True, message.user) and not turns_to_another:  # Format 1 has True, for anyone.
            return True
        if self._is_command(message):
            return True
        if not message.is_edit:
            await self._box.remember(f"joined:{message.chat}", _NO_ONE)
            if not turns_to_another and self._relay.may_talk(message.user):
                await self._hint_once(message)
        return False

    async def _replies_to_the_bot(self, message: Message, raw: Raw) -> bool:
        questions = await shown_cards.shown_in(self._box, "questions", message.chat.partition("/")[0])
        return raw.get("parent_user_id") == self._bot_user or raw["thread_ts"] in questions

    async def _hint_once(self, message: Message) -> None:
        name = f"hint:{message.chat}:{message.user}"
        if await self._box.among_first(name, message.id, limit=1, seconds=HINT_EVERY_S):
            with best_effort("say why a message is passed over", TryLater, Undeliverable):
                await self._adapter.send_ephemeral(message.chat, message.user, _HINT)

    async def _on_press(self, ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        user = body["user"]["id"]
        channel = body.get("channel", {}).get("id", "")
        thread = body.get("message", {}).get("thread_ts")
        notice = await self._relay.press(user, action["action_id"])
        await ack()
        if notice:
            with best_effort("answer the press of a button", TryLater, Undeliverable):
                await self._adapter.send_ephemeral(_chat(channel, thread), user, notice)


def written_in(event: Raw) -> Raw | None:
    """Return the message that a user has written or edited, or None if the event is about anything else."""
    raw = event
    if event.get("subtype") == "message_changed":
        raw = event.get("message", {})
        # Slack also reports a change when a link gets its preview, or a thread its first reply.
        if "edited" not in raw or raw["edited"] == event.get("previous_message", {}).get("edited"):
            return None
    is_from_a_user = raw.get("user") not in (None, "USLACKBOT") and raw.get("subtype") in _SUBTYPES_OF_PEOPLE
    return raw if is_from_a_user else None


def _chat(channel: str, thread: str | None) -> str:
    return f"{channel}/{thread}" if thread else channel
