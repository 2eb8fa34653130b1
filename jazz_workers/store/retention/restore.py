"""Bringing back from the archive what a run needs in order to be resumed."""

from typing import TYPE_CHECKING

from jazz_workers.errors import RunConflict, RunNotFound
from jazz_workers.store.retention.scripts import RestoreRun
from jazz_workers.store.runs.header import Header
from jazz_workers.store.stores import Stores

if TYPE_CHECKING:
    from jazz_workers.store.archive.sql_archive import SqlArchive


async def bring_back(stores: Stores, root_id: str) -> None:
    """See that Redis has a finished root, and those of its descendants that could go on with it."""
    status = (await stores.db.script(RestoreRun(run=root_id)))["status"]
    if status == "deleted":
        raise RunNotFound(f"run {root_id} has been deleted")
    if status == "ok" and not any(header.is_archived for header in await _failed_descendants(stores, root_id)):
        return
    if not (cold := await stores.archive.open()):
        raise RunNotFound(f"there is no run {root_id}; it may have expired")
    async with cold.writing() as writer:  # Under the lock, no deletion comes between our reading and our writing.
        await writer.note_back_in_redis(root_id)
        await _restore(stores, cold, await stores.runs.header(root_id))
        for header in await _failed_descendants(stores, root_id):
            await _restore(stores, cold, header)


async def _failed_descendants(stores: Stores, run_id: str) -> list[Header]:
    """A child that a shared budget has stopped is resumed with its parent, and so is any failed child of a flow."""
    found = []
    for child in await stores.runs.children(run_id):
        if child.fields.get("error_code") == "budget_exceeded" or {"step", "error_code"} <= child.fields.keys():
            found += [child, *await _failed_descendants(stores, child.run_id)]
    return found


async def _restore(stores: Stores, cold: "SqlArchive", header: Header) -> None:
    run_id = header.run_id
    call = RestoreRun(run=run_id)
    if header.is_archived:
        call.fields = header.fields
        call.lists = await cold.runs.lists(run_id)
        call.grants = (await cold.grants.of_scopes(run_id)).get(run_id, {})
        if header.conversation:
            call.is_latest = await cold.conversations.turn_ids(header.conversation, count=1) == [run_id]
    if (await stores.db.script(call))["status"] == "superseded":
        raise RunConflict(f"the conversation of run {run_id} has gone on without it: fork the run instead")
