"""Named notes that outlast runs."""

import re
from collections.abc import Mapping
from typing import Literal

from redis.asyncio import Redis

from jazz_workers.core.chats import BRIDGES
from jazz_workers.errors import InputError
from jazz_workers.store.memory.scripts import EditMemory
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

MAX_NOTES = 200
MAX_NOTE_BYTES = 24 * 1024
MAX_TOTAL_BYTES = 2**20
Action = Literal["create", "append", "replace", "delete"]
_REFUSALS = {
    "exists": "the note {name} exists; append to it, or replace part of it",
    "missing": "there is no note {name}",
    "no_match": "old_text is not in {name}; view it again, as another run may have changed it",
    "many_matches": "old_text is in {name} more than once; give more of its surroundings",
    "note_too_large": f"{{name}} would be larger than the limit of {MAX_NOTE_BYTES >> 10} KB for a note",
    "full": f"there is no room for {{name}}: a memory holds {MAX_NOTES} notes and {MAX_TOTAL_BYTES >> 20} MB",
}


def note_name(given: str) -> str:
    """Check a note's name and put it in lower case, so that it can be a file's name on any file system."""
    name = re.sub(r"(\.md)+$", "", given.strip().lower()[:200])
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name):
        raise InputError(f"a note's name is up to 64 letters, digits, dots, dashes or underscores, not {given[:80]!r}")
    return name


def check_quotas(notes: Mapping[str, str]) -> None:
    """Raise if these notes would not fit in one memory. An import checks first, so that it is not left half done."""
    sizes = {name: len(text.encode()) for name, text in notes.items()}
    for name, size in sizes.items():
        if size > MAX_NOTE_BYTES:
            raise InputError(_REFUSALS["note_too_large"].format(name=name))
    if len(sizes) > MAX_NOTES or sum(sizes.values()) > MAX_TOTAL_BYTES:
        raise InputError(_REFUSALS["full"].format(name="all of those"))


class Memory:
    def __init__(self, db: Database, scope: str) -> None:
        self._db = db
        self._scope = scope

    async def notes(self) -> dict[str, str]:
        [notes] = await self._db.hashes([self._db.key(Key.memory, self._scope)])
        return dict(sorted(notes.items()))

    async def has(self, name: str, edit_id: str) -> bool:
        """Return whether a note is here, or was when this edit was first made."""
        if await self._db.read("HEXISTS", self._db.key(Key.memory, self._scope), name):
            return True
        return await self._db.read("ZSCORE", self._db.key(Key.memory_edits, self._scope), edit_id) is not None

    async def edit(
        self, edit_id: str, action: Action | Literal["put"], name: str, text: str = "", old_text: str = ""
    ) -> None:
        if "\0" in text:
            raise InputError("a note is text, with no NUL")
        name = note_name(name)
        reply = await self._db.script(
            EditMemory(
                scope=self._scope,
                id=edit_id,
                action=action,
                name=name,
                text=text,
                old_text=old_text,
                max_notes=MAX_NOTES,
                max_note_bytes=MAX_NOTE_BYTES,
                max_bytes=MAX_TOTAL_BYTES,
            )
        )
        if reply["status"] != "ok":
            raise InputError(_REFUSALS[reply["status"]].format(name=name))


async def scopes(db: Database) -> list[str]:
    return sorted(scope.decode() for scope in await db.ask(lambda redis: redis.smembers(db.key(Key.memories))))


async def scopes_like(db: Database, glob: str) -> list[str]:
    async def scan(redis: Redis) -> list[str]:
        return [scope.decode() async for scope in redis.sscan_iter(db.key(Key.memories), glob, count=1000)]

    found: list[str] = await db.ask(scan)
    return found


def owner_name(principal: str) -> str:
    """Return what follows the `@` in a principal's scopes. One that is named like a chat must not get that chat's."""
    return f"{principal}#" if principal.partition("/")[0] in BRIDGES and "/" in principal else principal
