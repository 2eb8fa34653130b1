"""Moving finished work to the archive: mark, write, verify, and only then delete.

The first two happen under the archive's lock, which a deletion takes too. So a run is either marked as deleted before
a move marks it, and is not copied, or it is copied before the deletion reaches the archive.

A move that dies at any point leaves the run whole in Redis, or in the archive, or both, and it is simply made again.
"""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jazz_workers.core.journal.entries import FORMAT
from jazz_workers.errors import ArchiveUnavailable, RunConflict
from jazz_workers.store.archive.copies import ConversationCopy
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.retention.copying import copy_conversation, copy_run
from jazz_workers.store.retention.families import RUNS_AT_ONCE, drop_family, family_ids
from jazz_workers.store.retention.removal import remove_if_empty
from jazz_workers.store.retention.scripts import CONVERSATION, BeginMove, DropConversation, NameArchive
from jazz_workers.store.runs.header import Header
from jazz_workers.store.stores import Stores

if TYPE_CHECKING:
    from jazz_workers.store.archive.sql_archive import SqlArchive
    from jazz_workers.store.archive.writes import Writer

MAX_TURNS_AT_ONCE = 20
#: By the id of a page's run and its last position.
_PageSizes = dict[tuple[str, int], int]


@dataclass(frozen=True)
class _Marked:
    """A lone family, or some turns of one conversation."""

    families: list[list[str]]
    members: list[Header]  # of all those families, as far as they are in Redis
    conversation: ConversationCopy | None


async def name_archive(stores: Stores, cold: "SqlArchive") -> None:
    if (await stores.db.durable_script(NameArchive(id=cold.id)))["status"] == "another":
        raise stores.archive.mismatch_error()


async def waiting_since(db: Database, at_ms: int) -> int:
    """Count the lone runs and the conversations that had finished by this time, and are still in Redis."""
    return int(await db.read("ZCOUNT", db.key(Key.finished), "-inf", at_ms))


async def move(stores: Stores, members: Sequence[str], after_ms: int) -> None:
    """Move members of the index `finished`, as far as they have been finished for that long."""
    cold = await stores.archive.create()
    await name_archive(stores, cold)
    token = secrets.token_hex(8)
    async with cold.writing() as writer:
        found = await asyncio.gather(*(_mark(stores, member, token, after_ms) for member in members))
        marked = [each for each in found if each]
        written = await _write(stores, writer, marked)
    await _verify(cold, written)
    await asyncio.gather(*(_delete_from_redis(stores, each, token) for each in marked))


async def _mark(stores: Stores, member: str, token: str, after_ms: int) -> _Marked | None:
    call = BeginMove(member=member, token=token, after_ms=after_ms, max_turns=MAX_TURNS_AT_ONCE, format=FORMAT)
    reply = await stores.db.script(call)
    if reply["status"] != "ok":
        return None
    families = await asyncio.gather(*(family_ids(stores.runs, root) for root in reply["roots"]))
    members = await stores.runs.in_redis([run_id for family in families for run_id in family])
    if stopping := [header.run_id for header in members if "parent_id" in header.fields and not header.finished]:
        raise RunConflict(f"the sub-agent {stopping[0]} has yet to stop")
    is_conversation = member.startswith(CONVERSATION)
    conversation = (
        await copy_conversation(stores, member.removeprefix(CONVERSATION), reply) if is_conversation else None
    )
    return _Marked(families, members, conversation)


async def _write(stores: Stores, writer: "Writer", marked: Sequence[_Marked]) -> _PageSizes:
    headers = [header for each in marked for header in each.members]
    sizes: _PageSizes = {}
    for start in range(0, len(headers), RUNS_AT_ONCE):
        copies = await asyncio.gather(*(copy_run(stores, header) for header in headers[start : start + RUNS_AT_ONCE]))
        await writer.put_runs(copies)
        sizes |= {(copy.header.run_id, last): len(page) for copy in copies for last, page in copy.pages.items()}
    await writer.put_conversations([each.conversation for each in marked if each.conversation])
    return sizes


async def _verify(cold: "SqlArchive", written: _PageSizes) -> None:
    ids = sorted({run_id for run_id, _ in written})
    stored: _PageSizes = {}
    for start in range(0, len(ids), RUNS_AT_ONCE):
        stored |= await cold.runs.page_sizes(ids[start : start + RUNS_AT_ONCE])
    if wrong := [run_id for (run_id, last), size in written.items() if stored.get((run_id, last)) != size]:
        raise ArchiveUnavailable(f"the archive does not give back what it was given of run {wrong[0]}")


async def _delete_from_redis(stores: Stores, marked: _Marked, token: str) -> None:
    conversation = marked.conversation.id if marked.conversation else None
    for family in marked.families:
        if not await drop_family(stores.db, family, conversation, token):
            return  # It has been resumed. Later turns stay too, since the archive's must come before those in Redis.
    if conversation:
        await stores.db.script(DropConversation(conversation=conversation, is_deletion=False))
    if conversation and not marked.families:  # A deletion that was interrupted may have left it with no turn at all.
        await remove_if_empty(stores, conversation)
