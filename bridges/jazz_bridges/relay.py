"""The part of a bridge that all chat services share. It stores what people write, and hands each letter to its handler.

All its state is in the mailbox, so a relay may die at any line, and several may run at once.
"""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, NoReturn

from jazz_bridges import commands, rate_limit
from jazz_bridges.adapter import Adapter
from jazz_bridges.chat_state import ChatState
from jazz_bridges.context import BridgeContext
from jazz_bridges.decisions import handle_press
from jazz_bridges.incoming_messages import IncomingMessage
from jazz_bridges.message_types import Message
from jazz_bridges.options import Options
from jazz_bridges.outgoing_messages import OutgoingLetter
from jazz_bridges.permissions import Permissions
from jazz_workers import AsyncClient, Letter, Mailbox, TryLater

log = logging.getLogger(__name__)

#: How often a transport that has no poll or socket to go by checks its service, and reports its health.
HEALTH_CHECK_EVERY_S = 30
REMEMBER_STRANGERS_S = 86_400


class Relay:
    def __init__(self, client: AsyncClient, box: Mailbox, adapter: Adapter, options: Options) -> None:
        self._bridge = BridgeContext(client, options.engine_for(client), box, adapter, options)
        self._box = box
        self._adapter = adapter
        self._options = options

    async def serve(self, transport: Coroutine[Any, Any, NoReturn]) -> None:
        """Handle letters until cancelled, while `transport` listens to the service and calls `accept` and `press`."""
        if not self._options.allow:
            log.warning(
                "no one may use this bot yet: write to it to learn your id, and add that to `allow` under [%s]",
                self._box.service,
            )
        tasks = [asyncio.create_task(transport), asyncio.create_task(self._box.serve(self._handle))]
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def accept(self, message: Message) -> bool:
        """Store a message, or return False if its sender is a stranger or over the rate limit.

        The transport may acknowledge the message to the service only after this has returned.
        """
        key = f"{self._adapter.account}:{message.chat}:{message.id}"
        if not self.may_talk(message.user):
            if message.is_addressed:
                await self._tell_stranger_once(message, key)
            return False
        is_stop = commands.in_message(message, self._adapter.command_prefix) == commands.Command("stop")
        if not await rate_limit.admit(self._box, message, key, self._options.messages_per_minute, is_stop=is_stop):
            return False
        await self._box.receive(message.chat, message.model_dump(mode="json"), key=key)
        return True

    async def press(self, user: str, data: str) -> str | None:
        """Act on the press of a button. Returns a notice for that user alone if nothing came of it."""
        try:
            permissions = await Permissions.of(self._bridge, user)
        except TryLater:
            return "I could not look up who may decide this. Press again in a moment."
        return await handle_press(self._bridge, permissions, data)

    def may_talk(self, user: str) -> bool:
        return user in self._options.allow

    def knows(self, user: str) -> bool:
        return self.may_talk(user) or user in (self._options.approvers or ())

    async def _tell_stranger_once(self, message: Message, key: str) -> None:
        if not await self._box.among_first(f"stranger:{message.user}", key, limit=1, seconds=REMEMBER_STRANGERS_S):
            return
        log.warning("ignored a message from someone who is not in `allow`: user=%s", message.user)
        notice = (
            f"This bot is private. To let you in, its owner must add your id, {message.user}, "
            f"to allow under [{self._box.service}] in jazz.toml. "
            "`jazz-workers up` notices that by itself; a bridge that runs alone needs a restart."
        )
        await self._box.send(message.chat, notice, key=key)

    async def _handle(self, letter: Letter) -> float | None:
        if letter.kind != "received":
            return await OutgoingLetter(self._bridge, letter).deliver()
        if self.may_talk(letter.data["user"]):  # The settings may have changed since the message was stored.
            user = await Permissions.of(self._bridge, letter.data["user"])
            await IncomingMessage(self._bridge, letter, await ChatState.load(self._bridge, letter.chat), user).handle()
        return None
