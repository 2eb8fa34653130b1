"""What a bridge remembers of a chat, a topic or a thread: its conversation, its choices, and what it has heard."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from jazz_bridges.context import BridgeContext
from jazz_bridges.notes import SharedNotes
from jazz_bridges.options import ChatOptions

Setting = Literal["agent", "model"]


class ChatState:
    """A topic or a thread has the choices and the settings of the chat around it, unless it has its own."""

    def __init__(self, bridge: BridgeContext, chat: str, kept: SharedNotes, outer: "ChatState | None") -> None:
        self._bridge = bridge
        self._options = bridge.options
        self._chat = chat
        self._name = f"{bridge.adapter.account}:{chat}"
        self._kept = kept
        self.outer = outer

    @classmethod
    async def load(cls, bridge: BridgeContext, chat: str) -> Self:
        channel, _, thread = chat.partition("/")
        kept = await SharedNotes.load(bridge.box, f"place:{bridge.adapter.account}:{chat}")
        return cls(bridge, chat, kept, await cls.load(bridge, channel) if thread else None)

    @property
    def conversation(self) -> str:
        return f"{self._bridge.box.service}:{self._name}{self.kept('since') or ''}"

    @property
    def address(self) -> str:
        """The value of `deliver` that sends a run's letters to this chat."""
        return f"{self._bridge.box.service}:{self._chat}"

    @property
    def given_workspace(self) -> Path | None:
        """The folder that the settings give this chat in place of a scratch folder."""
        return self._own.workspace or (self.outer.given_workspace if self.outer else self._options.workspace)

    @property
    def workspace(self) -> Path:
        return self.given_workspace or self._options.workspaces / self._name.replace(":", "_").replace("/", "_")

    @property
    def agent(self) -> str | None:
        return self.chosen("agent") or self._own.agent or (self.outer.agent if self.outer else self._options.agent)

    @property
    def model(self) -> str | None:
        """With None, the agent's own or the default one is used."""
        return self.chosen("model") or (self.outer.model if self.outer else None)

    def offered(self, setting: Setting) -> Sequence[str]:
        return self._options.agents if setting == "agent" else self._options.models

    def chosen(self, setting: Setting) -> str | None:
        """Return what was chosen in this very chat, while the settings still offer it."""
        chosen = self.kept(setting)
        return chosen if chosen in self.offered(setting) else None

    def kept(self, name: str) -> Any:
        return self._kept.notes.get(name)

    async def keep(self, **values: object) -> None:
        await self._kept.save(**values)

    async def start_new_conversation(self, message_id: str) -> None:
        """The conversation is named after the message that asked for it, so a repeat does not start another."""
        await self.keep(since=f":{hashlib.sha256(message_id.encode()).hexdigest()[:8]}")

    @property
    def _own(self) -> ChatOptions:
        return self._options.chats.get(self._chat, ChatOptions())
