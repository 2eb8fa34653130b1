"""Taking snapshots around a call that may write, for `runs undo`. A snapshot that fails never stops the call."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Literal

from jazz_workers.errors import JazzError
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.workspace import CACHE_FOLDERS
from jazz_workers.undo.snapshots import Snapshots
from jazz_workers.undo.store import NoSnapshot, Note, SnapshotStore

log = logging.getLogger(__name__)


@contextlib.contextmanager
def undoable(ctx: BuiltinContext) -> Iterator[None]:
    """The snapshots have the paths that the call's proposal names, or for a command the whole workspace."""
    if not ctx.settings.file.undo.enabled or ctx.files.belongs_to_chat or ctx.created.tenant:
        yield
        return
    paths = [ctx.expects[name] for name in ("path", "to") if name in ctx.expects]
    _take(ctx, paths, "before")
    try:
        yield
    finally:
        _take(ctx, paths, "after")


def _take(ctx: BuiltinContext, paths: Sequence[str], moment: Literal["before", "after"]) -> None:
    root = ctx.workspace
    ours = [f"/{path.relative_to(root)}" for path in ctx.files.own_paths if root in path.parents]
    try:
        store = SnapshotStore(ctx.settings)
        with store.in_use():
            snapshots = Snapshots(store, root, ctx.files.is_protected, [*CACHE_FOLDERS, *ours])
            try:
                tree, left_out = snapshots.of_paths(paths) if paths else snapshots.of_workspace()
                note = Note(call_id=ctx.call_id, moment=moment, tree=tree, left_out=left_out)
            except NoSnapshot as error:
                note = Note(call_id=ctx.call_id, moment=moment, problem=str(error))
            store.add_note(ctx.run_id, note)
        if moment == "after":
            store.trim_if_due()
    except (JazzError, OSError) as error:
        log.warning("a call cannot be undone, as it has no snapshot: run=%s %s", ctx.run_id, error)
