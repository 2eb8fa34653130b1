"""Finding the calls of a run's family that may have written to its workspace, and planning to take them back."""

import asyncio
from pathlib import Path

from jazz_workers.client.admin.run_export import family_of
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.connection import session_of
from jazz_workers.client.narrator import call_of
from jazz_workers.core.journal import entries as e
from jazz_workers.errors import InputError, RunConflict
from jazz_workers.undo.plan import Call, UndoPlan, plan_undo
from jazz_workers.undo.store import SnapshotStore

_WITH_SNAPSHOTS = {"write_file", "edit_file", "mv", "cp", "rm", "execute_command"}


async def plan_to_undo(client: AsyncClient, run: AsyncRun, kept_iterations: int = 0) -> UndoPlan:
    """Plan to take back what was done after the run's first iterations."""
    info = await run.info()
    if not info.finished:
        raise RunConflict(f"run {run.id} is still going; wait for it, or first: jazz-workers runs cancel {run.id}")
    if not 0 <= kept_iterations <= info.iterations:
        raise InputError(f"--to is how many iterations to keep, and this run has {info.iterations}")
    root = Path(info.workspace)
    if not root.is_dir():
        raise InputError(f"this machine has no folder {root}; undo where the run's worker ran")
    started = await _calls_with_effects(client, run, kept_iterations)
    ours = [call for name, call in started if name in _WITH_SNAPSHOTS]
    plan = await asyncio.to_thread(plan_undo, SnapshotStore(settings_of(client)), root, ours)
    if others := sorted({name for name, _ in started} - _WITH_SNAPSHOTS - {"mkdir"}):
        plan.not_restored.append(f"whatever these tools did: {', '.join(others)}")
    if any(name == "execute_command" for name, _ in started):
        plan.not_restored.append(
            "what commands did to ignored files, to git's commits, index and stash, or outside this folder, and what "
            "they did in the background. All that changed while a command ran counts as its work, so read the diff"
        )
    return plan


async def _calls_with_effects(client: AsyncClient, root: AsyncRun, kept_iterations: int) -> list[tuple[str, Call]]:
    """Return them with their tools' names, in the order in which they started."""
    journals = (await session_of(client)).journals
    from_ms = float("inf") if kept_iterations else 0
    found: dict[tuple[str, str], tuple[int, str, Call]] = {}
    for run in await family_of(client, root):
        labels: dict[str, str] = {}
        async for _, at_ms, entry in journals.records(run.id):
            match entry:
                case e.ModelReplied():
                    labels |= {call.id: call_of(call.name, call.parsed_arguments) for call in entry.calls}
                    if run is root and entry.iteration > kept_iterations:
                        from_ms = min(from_ms, at_ms)
                case e.ToolStarted() if at_ms >= from_ms and (entry.proposal.risk != "read-only"):
                    call = Call(run.id, entry.call_id, labels.get(entry.call_id, entry.name))
                    found.setdefault((run.id, entry.call_id), (at_ms, entry.name, call))
    return [(name, call) for _, name, call in sorted(found.values(), key=lambda each: each[0])]
