"""Ending cancelled runs that no worker holds. None of their steps is running, so all that is left is to record it."""

import contextlib

from jazz_workers.core.journal.entries import CancelRequested, Ended
from jazz_workers.errors import RunNotFound
from jazz_workers.store.runs.journal_store import Fence, Fenced, JournalStore
from jazz_workers.store.runs.run_index import Runs

TRIES = 10


async def cancel(runs: Runs, journals: JournalStore, run_id: str, principal: str, *, force: bool = False) -> bool:
    """Ask a run to stop, and end it at once if no worker holds it. Returns False if it had already ended."""
    posted = await journals.post(run_id, CancelRequested(principal=principal, is_forced=force))
    await finalize_unowned(runs, journals, run_id)
    return posted == "posted"


async def finalize_unowned(runs: Runs, journals: JournalStore, run_id: str) -> None:
    """End the run and its descendants, as far as they have been asked to stop and no worker holds them.

    Their queues may have no worker at all, so this cannot be left to one.
    """
    for _ in range(TRIES):
        header = next(iter(await runs.in_redis([run_id])), None)
        if not header or header.finished or header.is_newer or "stopping" not in header.fields:
            return
        if "has_steps" in header.fields and "halting" not in header.fields:
            return  # It is a flow, whose `finally` blocks need a worker.
        parked = header.fields.get("waiting_for") == "children"
        if not (header.owned or parked):
            with contextlib.suppress(Fenced):  # A worker has claimed or refused it meanwhile.
                await _end(journals, Fence(run_id, header.position))
        for child in await runs.children(run_id):
            if not child.finished:
                await finalize_unowned(runs, journals, child.run_id)
        if header.owned or (parked and (await runs.header(run_id)).fields["status"] == "waiting"):
            return


async def _end(journals: JournalStore, fence: Fence) -> None:
    try:
        await journals.finalize(fence)
    except RunNotFound as error:
        await journals.commit(fence, [Ended(status="cancelled", error_code="cancelled", error=f"cancelled; {error}")])
