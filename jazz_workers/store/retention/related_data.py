"""What runs and people leave outside their journals, and which must go when they are deleted."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

from jazz_workers.core.tenants import tenant_of
from jazz_workers.errors import ConfigError
from jazz_workers.store.memory.memory_store import owner_name, scopes
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

AT_ONCE = 1000
#: How a bridge tells the agent of a file that it has saved in a chat's workspace.
_ATTACHED = re.compile(r"^\[Attached: uploads/([\w.-]+)\]$", re.MULTILINE)


async def delete_letters(db: Database, service: str, lane: str, is_doomed: Callable[[dict[str, Any]], bool]) -> int:
    """Delete some of the letters that wait in a lane, with their notes. Returns how many."""
    key = db.key(Key.letters, service, lane)
    deleted = 0
    cursor = None
    while cursor != 0:
        cursor, found = await db.ask(lambda redis: redis.zscan(key, cursor or 0, count=AT_ONCE))  # noqa: B023
        for stored, _ in found:
            if is_doomed(letter := json.loads(stored.partition(b"|")[2])):
                await db.write("DEL", *(db.key(kind, service, letter["subject"]) for kind in (Key.notes, Key.file)))
                deleted += await db.write("ZREM", key, stored)
    return deleted


async def delete_incoming_letters(db: Database, principal: str) -> int:
    """Delete the messages of a chat's user that no bridge has taken up yet."""
    service, _, user = principal.partition(":")
    lanes = [lane.decode() for lane in await db.read("ZRANGE", db.key(Key.lanes, service), 0, -1)] if user else []

    def is_theirs(letter: dict[str, Any]) -> bool:
        return bool(letter.get("data", {}).get("user") == user)

    return sum([await delete_letters(db, service, lane, is_theirs) for lane in lanes if lane.startswith("in|")])


async def rulings_by_run(db: Database) -> dict[str, list[bytes]]:
    """Return the ids of the rulings in the judge's log, by the id of their run."""
    found = defaultdict(list)
    after = b"0-0"
    while rows := await db.read("XRANGE", db.key(Key.rulings), b"(" + after, "+", "COUNT", AT_ONCE):
        for ruling_id, (_, run_id, *_) in rows:
            found[run_id.decode()].append(ruling_id)
        after = rows[-1][0]
    return found


async def delete_rulings(db: Database, ids: Iterable[bytes]) -> None:
    for ruling_id in ids:
        await db.write("XDEL", db.key(Key.rulings), ruling_id)


def delete_uploads(workspace: Path, messages: Iterable[str]) -> int:
    """Delete the files that came with these messages. The agent can change that folder, so no link is followed."""
    folder = workspace / "uploads"
    names = set() if folder.is_symlink() else {name for message in messages for name in _ATTACHED.findall(message)}
    files = [folder / name for name in names if (folder / name).is_file()]
    for file in files:
        file.unlink(missing_ok=True)
    return len(files)


def delete_folder(folder: Path) -> int:
    """Delete a tenant's folder, if this machine has it. Returns how many files it had."""
    if not folder.exists():
        return 0
    files = sum(len(names) for _, _, names in os.walk(folder))
    try:
        shutil.rmtree(folder)
    except OSError as error:
        raise ConfigError(f"all else is erased, but not {folder}: {error.strerror}; delete it by hand") from error
    return files


async def delete_memories(db: Database, principal: str, own_chats: Collection[Path] = ()) -> int:
    """Delete what each agent remembers of a principal, and of the chats that are theirs alone."""
    owners = (f"@{owner_name(principal)}", *(f"@{folder.parent.name}/{folder.name}" for folder in own_chats))
    theirs = [scope for scope in await scopes(db) if scope[scope.find("@") :] in owners]
    return await _delete_scopes(db, theirs)


async def delete_memories_of_tenant(db: Database, tenant: str) -> int:
    """Delete what each agent remembers of any principal of a tenant."""
    return await _delete_scopes(
        db, [scope for scope in await scopes(db) if tenant_of(scope.partition("@")[2]) == tenant]
    )


async def _delete_scopes(db: Database, doomed: Collection[str]) -> int:
    for scope in doomed:
        await db.write("DEL", db.key(Key.memory, scope), db.key(Key.memory_edits, scope))
        await db.write("SREM", db.key(Key.memories), scope)
    return len(doomed)


async def principals_with_accounts(db: Database, tenant: str) -> set[str]:
    """Return those of a tenant that have a time zone or recent spend. Their runs may be gone."""
    today = await server.today(db)
    tables = [db.key(Key.zones), db.key(Key.spent, str(today - 1)), db.key(Key.spent, str(today))]
    names = {name.decode().removeprefix("user:") for table in tables for name in await db.read("HKEYS", table)}
    return {name for name in names if tenant_of(name) == tenant}


async def delete_accounts(db: Database, principal: str) -> None:
    """Delete a principal's name, time zone, allowance and daily spend. The fleet's totals name no one, and stay."""
    service, _, user = principal.partition(":")
    await db.write("DEL", db.key(Key.remembered, service, f"name:{user}"))
    await db.write("HDEL", db.key(Key.zones), principal)
    await db.write("DEL", db.key(Key.allowance, principal))
    today = await server.today(db)
    for day in (today - 1, today):
        await db.write("HDEL", db.key(Key.spent, str(day)), f"user:{principal}")


async def delete_peer_log(db: Database, principal: str) -> None:
    kind, _, name = principal.partition(":")
    for row in await db.read("LRANGE", db.key(Key.peer_log), 0, -1) if kind == "peer" else ():
        if json.loads(row)["peer"] == name:
            await db.write("LREM", db.key(Key.peer_log), 0, row)
