"""The notes that a run may see. They belong to a person or to a channel, and may lie in several scopes.

A new note goes to the run's own scope, and any other stays where it is. So nothing has to move when `[people]` changes.
"""

import contextlib
import re
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.core.chats import Channel, channel_of, origin_of
from jazz_workers.core.journal.entries import OPERATOR, Created
from jazz_workers.errors import InputError
from jazz_workers.store.memory.memory_store import Action, Memory, note_name, owner_name, scopes_like
from jazz_workers.store.redis.database import Database


class LinkedMemory:
    def __init__(self, db: Database, created: Created, settings: Settings) -> None:
        self._db = db
        self._created = created
        self._settings = settings

    async def notes(self) -> dict[str, str]:
        """Return every note by its name. Namesakes from several scopes are read as one."""
        merged: dict[str, list[str]] = {}
        for memory in await self._memories():
            for name, text in (await memory.notes()).items():
                merged.setdefault(name, []).append(text)
        return {name: "\n".join(merged[name]) for name in sorted(merged)}

    async def edit(self, edit_id: str, action: Action, name: str, text: str, old_text: str) -> None:
        """Edit a note where it lies. An edit that is repeated changes nothing."""
        memories = await self._memories()
        holders = [memory for memory in memories if await memory.has(note_name(name), edit_id)]
        first, *others = holders or memories[:1]
        for other in others:
            if action == "delete":
                await other.edit(edit_id, action, name)
            elif action == "replace":
                with contextlib.suppress(InputError):  # The text may be in a namesake.
                    return await other.edit(edit_id, action, name, text, old_text)
        return await first.edit(edit_id, action, name, text, old_text)

    async def _memories(self) -> list[Memory]:
        return [Memory(self._db, scope) for scope in dict.fromkeys(await self._scopes())]

    async def _scopes(self) -> list[str]:
        """The run's own comes first."""
        created = self._created
        origin = origin_of(created)
        folder = Path(created.workspace)
        if origin and not origin.belongs_to(created.principal):
            return [f"{created.agent.name}@{origin.service}/{origin.id}", *await self._scopes_of_format_1(origin)]
        if not origin and self._settings.is_chat_workspace(folder):
            return [f"{created.agent.name}@{folder.parent.name}/{folder.name}"]
        if not self._is_for_their_eyes():
            return [self._scope_of(created.principal)]
        principals = [created.principal, *self._settings.principals_of(created.principal)]
        scopes = [self._scope_of(principal) for principal in principals]
        # A private chat in Telegram has its user's id. That of a direct message in Slack is known only from within.
        private_chats = {origin, *(channel_of(each) for each in principals if each.startswith("telegram:"))}
        for channel in sorted(filter(None, private_chats)):
            scopes += await self._scopes_of_format_1(channel)
        return scopes

    def _is_for_their_eyes(self) -> bool:
        """Return whether the answer goes only to the person whose run this is."""
        created = self._created
        linked = self._settings.principals_of(created.principal)
        return bool(not created.deliver or origin_of(created) or str(channel_of(created.deliver)) in linked)

    def _scope_of(self, principal: str) -> str:
        agent = self._created.agent
        if principal == OPERATOR or agent.tier == "private":
            return agent.name
        return f"{agent.name}@{owner_name(principal)}"

    async def _scopes_of_format_1(self, channel: Channel) -> list[str]:
        """These were named after a folder: `ACCOUNT_CHAT`, with `_THREAD` for each topic or thread."""
        prefix = f"{self._created.agent.name}@{channel.service}/"
        folder = re.compile(rf"{re.escape(prefix)}[^_]+_{re.escape(channel.id)}(_.*)?")
        return sorted(filter(folder.fullmatch, await scopes_like(self._db, f"*@{channel.service}/*_{channel.id}*")))
