"""What each command is given."""

from dataclasses import dataclass

from jazz_bridges.chat_state import ChatState
from jazz_bridges.context import BridgeContext
from jazz_bridges.engine import Scheduled
from jazz_bridges.message_types import Message
from jazz_bridges.permissions import Permissions


@dataclass(frozen=True)
class CommandRequest:
    bridge: BridgeContext
    chat: ChatState
    user: Permissions
    message: Message
    argument: str

    @property
    def prefix(self) -> str:
        return self.bridge.adapter.command_prefix

    @property
    def is_outside_threads(self) -> bool:
        """Whether it was written in a channel itself, so that its chat is a thread that has only just begun."""
        return self.bridge.adapter.has_threads and self.chat.outer is not None and self.message.reply_to is None

    async def own_scheduled(self) -> list[Scheduled]:
        return [each for each in await self.scheduled() if each.principal == self.user.principal]

    async def scheduled(self) -> list[Scheduled]:
        """Return this user's reminders and wake triggers in the channel, and everyone's routines."""
        return await self.bridge.engine.scheduled(self.chat.address, self.chat.conversation, self.user.principal)
