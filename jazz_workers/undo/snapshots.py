"""Taking a snapshot of a whole workspace, or of some paths in it."""

import fcntl
import os
import stat as modes
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from jazz_workers.undo.store import NoSnapshot, SnapshotStore, locked, workspace_id

MAX_FILE_BYTES = 20 * 2**20
MAX_FILES = 50_000
RETRY_AFTER_S = 600  # A workspace that is too large is not looked through again for this long.

LeftOut = dict[str, tuple[str, int]]


@dataclass(frozen=True)
class Snapshots:
    store: SnapshotStore
    root: Path
    is_protected: Callable[[Path], bool]
    excluded: Sequence[str]  # more patterns to ignore

    def of_workspace(self) -> tuple[str, LeftOut]:
        """Return the tree of all that is not ignored. The workspace has its own index, so only changes are read."""
        index = self.store.folder / "indexes" / workspace_id(self.root)
        refusal = index.with_suffix(".refused")
        with locked(index.with_suffix(".turn"), fcntl.LOCK_EX):
            if refusal.exists() and time.time() - refusal.stat().st_mtime < RETRY_AFTER_S:
                raise NoSnapshot(refusal.read_text())
            index.with_suffix(".lock").unlink(missing_ok=True)  # A git that was killed has left it.
            started = time.monotonic()
            patterns = [f"--exclude={pattern}" for pattern in self.excluded]
            try:
                listing = ("ls-files", "-z", "--others", "--modified", "--exclude-per-directory=.gitignore", *patterns)
                names = self.store.git(*listing, within=self._within(index)).split(b"\0")[:-1]
                return self._tree(index, map(os.fsdecode, names))
            except NoSnapshot as error:
                if time.monotonic() - started > 1:
                    refusal.write_text(str(error))
                raise

    def of_paths(self, paths: Sequence[str]) -> tuple[str, LeftOut]:
        """Return a tree that has only these files and folders, whether or not they are ignored."""
        with tempfile.TemporaryDirectory(dir=self.store.folder) as folder:
            return self._tree(Path(folder, "index"), (name for path in paths for name in self._files_under(path)))

    def _files_under(self, path: str) -> Iterator[str]:
        top = self.root / path
        if top.is_symlink() or not top.is_dir():
            yield path
            return
        for folder, subfolders, files in os.walk(top):
            ends = [name for name in subfolders if name.lower() == ".git" or Path(folder, name).is_symlink()]
            subfolders[:] = set(subfolders).difference(ends)
            yield from (str(Path(folder, name).relative_to(self.root)) for name in files + ends)

    def _tree(self, index: Path, changed: Iterable[str]) -> tuple[str, LeftOut]:
        names = list(islice(changed, MAX_FILES + 1))
        if len(names) > MAX_FILES:
            raise NoSnapshot(f"there are more than {MAX_FILES:,} files that no .gitignore names")
        stored = {}
        private = []
        left_out: LeftOut = {}
        for name in names:
            if found := self._status_of(name):
                if reason := self._reason_to_leave_out(name, found):
                    left_out[shown(name)] = (reason, found.st_mtime_ns)
                else:
                    stored[name] = found.st_size
                    if not found.st_mode & 0o077:
                        private.append(name)
        self.store.note_private(self.root, private)
        if sum(stored.values()) > self.store.max_bytes / 2:
            raise NoSnapshot("the files that no .gitignore names would fill half of [undo] max_mb")
        gone = [name for name in names if name not in stored]
        for flags, chosen in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], stored)):
            if given := b"".join(os.fsencode(name) + b"\0" for name in chosen):
                self.store.git("update-index", *flags, "-z", "--stdin", given=given, within=self._within(index))
        return self.store.git("write-tree", within=self._within(index)).decode().strip(), left_out

    def _status_of(self, name: str) -> os.stat_result | None:
        """Return None for a file that is gone. One whose folder is now a link is gone too."""
        path = self.root / name
        try:
            found = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_now_a_folder = modes.S_ISDIR(found.st_mode) and not name.endswith(("/", ".git"))
        return None if is_now_a_folder or path.parent.resolve() != path.parent else found

    def _reason_to_leave_out(self, name: str, found: os.stat_result) -> str | None:
        path = self.root / name
        if modes.S_ISDIR(found.st_mode) or ".git" in name.lower().split("/"):
            return "it is a repository of its own, or part of one"
        if self.is_protected(path):
            return "it may hold credentials"
        if found.st_size > MAX_FILE_BYTES:
            return f"it is larger than {MAX_FILE_BYTES >> 20} MB"
        is_readable = modes.S_ISLNK(found.st_mode) or (modes.S_ISREG(found.st_mode) and os.access(path, os.R_OK))
        return None if is_readable else "it cannot be read"

    def _within(self, index: Path) -> dict[str, str]:
        return {"GIT_WORK_TREE": str(self.root), "GIT_INDEX_FILE": str(index)}


def shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
