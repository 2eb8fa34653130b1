"""Which calls of one reply must wait for earlier ones, so that each sees the workspace as those before it leave it.

Two calls conflict if their paths overlap and one of them may write. A command's path is the whole workspace, and it
may write unless the shell gate has found that it only reads. Calls of other tools conflict with nothing.
"""

import posixpath
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from jazz_workers.core.journal.entries import WorkspaceUse
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState

#: The calls that have been planned ahead of their turn and need nothing more, each with whether it only reads.
Queued = Mapping[str, bool]


class _Access(NamedTuple):
    paths: list[str]  # Each ends with a slash, so that a folder is a prefix of all that is in it.
    writes: bool
    is_command: bool = False

    def conflicts_with(self, other: "_Access") -> bool:
        overlaps = any(a.startswith(b) or b.startswith(a) for a in self.paths for b in other.paths)
        return overlaps and (self.writes or other.writes)


def is_behind(run: RunState, state: CallState, queued: Queued) -> bool:
    """Return whether a call must not start yet."""
    return bool(_conflicts(run, state, queued))


def can_be_planned(run: RunState, state: CallState, queued: Queued) -> bool:
    """Return whether it is the call's turn, or worth looking ahead of its turn for the approval that it may need.

    A write that follows another to the same path is not, since its diff depends on that one.
    """
    conflicts = _conflicts(run, state, queued)
    if not conflicts:
        return True
    follows_a_write = any(access.writes and not access.is_command for access in conflicts)
    is_a_write = run.workspace_uses[state.call.name] == "writes"
    return state.call.id not in queued and not (is_a_write and follows_a_write)


def _conflicts(run: RunState, state: CallState, queued: Queued) -> Sequence[_Access]:
    """Return what the unfinished calls before this one do to the paths that it uses."""
    uses = run.workspace_uses
    if state.started or state.call.name not in uses:
        return ()
    own = _access(run, state, uses[state.call.name], queued)
    before = takewhile(lambda other: other is not state, run.open_calls)
    earlier = (_access(run, other, uses[other.call.name], queued) for other in before if other.call.name in uses)
    return [access for access in earlier if access.conflicts_with(own)]


def _access(run: RunState, state: CallState, use: WorkspaceUse, queued: Queued) -> _Access:
    if use == "runs":
        only_reads = state.started.proposal.risk == "read-only" if state.started else queued.get(state.call.id)
        return _Access(["/"], writes=not only_reads, is_command=True)
    arguments = state.parsed_arguments
    named = [arguments[name] for name in ("path", "to") if name in arguments] or ["."]
    paths = (posixpath.normpath(posixpath.join(run.created.workspace, str(path))) for path in named)
    return _Access([path.lower().rstrip("/") + "/" for path in paths], writes=use == "writes")
