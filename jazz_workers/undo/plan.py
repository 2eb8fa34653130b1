"""Working out how to take back what some calls did, and doing that.

Each call's two snapshots tell what it changed. A file that someone else has changed between those calls or since gets a
three-way merge, and if the changes overlap, it stays as it is.
"""

import contextlib
import os
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from jazz_workers.undo.snapshots import MAX_FILE_BYTES, shown
from jazz_workers.undo.store import NoSnapshot, Note, SnapshotStore

_FILE, _PROGRAM, _LINK, _ABSENT = "100644", "100755", "120000", "000000"


class Version(NamedTuple):
    mode: str  # as git writes it
    data: bytes = b""

    @property
    def exists(self) -> bool:
        return self.mode != _ABSENT


class Change(NamedTuple):
    before: Version
    after: Version


class Call(NamedTuple):
    run_id: str
    call_id: str
    label: str  # for people


class _Conflict(Exception):
    pass


@dataclass
class UndoPlan:
    root: Path
    #: A new folder, to which each file is copied before it is replaced or removed.
    backup: Path
    private: Collection[str]  # the files that only their owner could read
    #: By path: what is there now, and what is to be there.
    changes: dict[str, Change] = field(default_factory=dict)
    not_restored: list[str] = field(default_factory=list)

    def apply(self) -> list[str]:
        """Carry it out, and return the restored paths. Removals come first: a folder may give way to a file."""
        restored = []
        for name, (now, wanted) in sorted(self.changes.items(), key=lambda item: item[1].after.exists):
            try:
                if _version_of(self.root, name) != now:
                    raise _Conflict("it has changed since the diff was shown")
                if now.exists:
                    _put(self.backup, self.backup / name, now)
                _put(self.root, self.root / name, wanted, is_private=name in self.private)
                restored.append(name)
            except (_Conflict, OSError) as error:
                self.not_restored.append(f"{shown(name)}: {error}")
        return restored


def plan_undo(store: SnapshotStore, root: Path, calls: Sequence[Call]) -> UndoPlan:
    """`calls` are those that may have written, in the order in which they started."""
    backup = store.folder.with_name("undone") / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    plan = UndoPlan(root, backup, store.private_names(root))
    with store.in_use():
        histories = defaultdict[str, list[Change]](list)
        for before, after in _snapshots(store, calls, plan.not_restored):
            for name, change in _changes_between(store, before, after, plan.not_restored):
                histories[name].append(change)
        for name, history in sorted(histories.items()):
            try:
                now = _version_of(root, name)
                if (wanted := _without(store, history, now)) != now:
                    plan.changes[name] = Change(now, wanted)
            except (_Conflict, OSError) as error:
                plan.not_restored.append(f"{shown(name)}: {error}")
    plan.not_restored = list(dict.fromkeys(plan.not_restored))
    return plan


def _snapshots(store: SnapshotStore, calls: Sequence[Call], problems: list[str]) -> Iterator[tuple[Note, Note]]:
    """Yield each call's first snapshot and its last one. A call that was repeated after a crash has several."""
    notes = defaultdict[tuple[str, str], list[Note]](list)
    for run_id in {call.run_id for call in calls}:
        for note in store.notes_of(run_id):
            notes[run_id, note.call_id].append(note)
    for call in calls:
        own = notes[call.run_id, call.call_id]
        if not own:
            problems.append(f"{call.label}: this machine has no snapshot of it")
        elif own[-1].moment == "before":
            problems.append(f"{call.label}: it was interrupted, so what it changed is not known")
        elif problem := own[0].problem or own[-1].problem:
            problems.append(f"{call.label}: no snapshot was taken, because {problem}")
        else:
            yield own[0], own[-1]


def _changes_between(
    store: SnapshotStore, before: Note, after: Note, problems: list[str]
) -> Iterator[tuple[str, Change]]:
    left_out = before.left_out | after.left_out
    for name, (reason, _) in left_out.items():
        if before.left_out.get(name) != after.left_out.get(name):
            problems.append(f"{name}: {reason}")
    if before.tree == after.tree:
        return
    fields = store.git("diff-tree", "-r", "-z", "--no-renames", str(before.tree), str(after.tree)).split(b"\0")
    for head, path in zip(fields[0:-1:2], map(os.fsdecode, fields[1::2]), strict=True):
        old_mode, new_mode, old, new, _ = head.decode().removeprefix(":").split()
        if not any(shown(path) == name or shown(path).startswith(name.rstrip("/") + "/") for name in left_out):
            yield path, Change(_stored(store, old_mode, old), _stored(store, new_mode, new))


def _stored(store: SnapshotStore, mode: str, blob: str) -> Version:
    return Version(mode) if mode == _ABSENT else Version(mode, store.git("cat-file", "blob", blob))


def _without(store: SnapshotStore, history: Sequence[Change], now: Version) -> Version:
    """Return a file without these changes. Those that an earlier undo has taken back are passed over."""
    if now == history[0].before:
        return now
    in_effect = max((number for number, change in enumerate(history, 1) if change.after == now), default=len(history))
    joined: list[Change] = []
    for change in history[:in_effect]:
        follows_on = joined and joined[-1].after == change.before
        joined.append(Change(joined.pop().before, change.after) if follows_on else change)
    for before, after in reversed(joined):
        if now == after:
            now = before
        elif before not in (now, after):
            now = _merged(store, now, after, before)
    return now


def _merged(store: SnapshotStore, now: Version, base: Version, other: Version) -> Version:
    if {now.mode, base.mode, other.mode} <= {_FILE, _PROGRAM}:
        with tempfile.TemporaryDirectory(dir=store.folder) as folder, contextlib.suppress(NoSnapshot):
            paths = [Path(folder, name) for name in ("now", "base", "other")]
            for path, version in zip(paths, (now, base, other), strict=True):
                path.write_bytes(version.data)
            mode = other.mode if now.mode == base.mode else now.mode
            return Version(mode, store.git("merge-file", "--stdout", *map(str, paths)))
    raise _Conflict("someone has changed the same part of it since, so it stays as it is")


def _version_of(root: Path, name: str) -> Version:
    path = root / name
    if path.parent.resolve() != path.parent:
        raise _Conflict("a link has taken the place of its folder")
    if path.is_symlink():
        return Version(_LINK, os.fsencode(path.readlink()))
    if not path.is_file():
        return Version(_ABSENT)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise _Conflict("someone has made it much larger since, so it stays as it is")
    return Version(_PROGRAM if path.stat().st_mode & 0o100 else _FILE, path.read_bytes())


def _put(root: Path, path: Path, version: Version, *, is_private: bool = False) -> None:
    if not version.exists:
        path.unlink()
        with contextlib.suppress(OSError):  # The first folder that holds something else ends this.
            for folder in takewhile(root.__ne__, path.parents):
                folder.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jazz-undo-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        if version.mode == _LINK:
            draft.symlink_to(os.fsdecode(version.data))
        else:
            draft.write_bytes(version.data)
            mode = (path if path.is_file() else draft).stat().st_mode & 0o666
            if is_private and not path.is_file():
                mode &= 0o600
            draft.chmod(mode | (mode & 0o444) >> 2 if version.mode == _PROGRAM else mode)
        draft.replace(path)
