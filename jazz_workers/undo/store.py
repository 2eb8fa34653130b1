"""The store of snapshots: a bare git repository of our own, shared by the workspaces of one machine.

A snapshot is a git tree. No ref names it: each run has a file of notes, and what no note names is pruned.
Git never reads the user's repository or settings, so nothing in a workspace can make it run a program.
"""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from jazz_workers.config.settings import Settings
from jazz_workers.core.value import Value
from jazz_workers.errors import JazzError

GIT_TIMEOUT_S = 20
KEEP_S = 7 * 24 * 3600
TRIM_EVERY_S = 60
_AS_THEY_ARE = "* -text -eol -filter -ident -working-tree-encoding\n"


class NoSnapshot(JazzError):
    """The message says why."""


class Note(Value):
    """What the workspace held before or after one call."""

    call_id: str
    moment: Literal["before", "after"]
    tree: str | None = None
    problem: str = ""  # why there is no tree
    #: The paths that the tree leaves out, each with the reason and with something that changes when it does.
    left_out: dict[str, tuple[str, int]] = Field(default_factory=dict)


class SnapshotStore:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.state_dir() / "undo"
        self.max_bytes = settings.file.undo.max_mb * 2**20
        self._environment = {
            "PATH": os.pathsep.join(filter(os.path.isabs, settings.env.get("PATH", os.defpath).split(os.pathsep))),
            "GIT_DIR": str(self.folder / "git"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def git(self, *words: str, given: bytes = b"", within: Mapping[str, str] | None = None) -> bytes:
        """Run git, and return its output. `within` has the variables that name a workspace and its index."""
        within = within or {}
        try:
            return subprocess.run(
                ["git", *words],
                input=given,
                capture_output=True,
                check=True,
                timeout=GIT_TIMEOUT_S,
                env={**self._environment, **within},
                cwd=within.get("GIT_WORK_TREE", self.folder),
            ).stdout
        except FileNotFoundError:
            raise NoSnapshot("git is not installed, or the workspace is gone") from None
        except subprocess.TimeoutExpired:
            raise NoSnapshot(f"git took more than {GIT_TIMEOUT_S} s") from None
        except subprocess.CalledProcessError as error:
            raise NoSnapshot(f"git failed: {error.stderr.decode(errors='replace').strip()[-300:]}") from None

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the store from being trimmed for the length of a block, having made it if need be."""
        if not (self.folder / "runs").is_dir():
            self._create()
        with locked(self.folder / "lock", fcntl.LOCK_SH):
            yield

    def add_note(self, run_id: str, note: Note) -> None:
        with (self.folder / "runs" / run_id).open("a", encoding="ascii") as file:
            file.write(f"\n{note.model_dump_json(ensure_ascii=True)}")  # A line that a crash has cut stays apart.

    def notes_of(self, run_id: str) -> Iterator[Note]:
        path = self.folder / "runs" / run_id
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with contextlib.suppress(ValidationError):
                yield Note.model_validate_json(line)

    def trim_if_due(self) -> None:
        """Forget the runs that are over a week old, and then the oldest ones until the store is within its bound."""
        stamp = self.folder / "trimmed"
        if time.time() - stamp.stat().st_mtime < TRIM_EVERY_S:
            return
        with contextlib.suppress(BlockingIOError), locked(self.folder / "lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
            stamp.touch()
            runs = self._oldest_first("runs")
            if runs and runs[0].stat().st_mtime < time.time() - KEEP_S - 24 * 3600:  # So this happens once a day.
                self._forget([run for run in runs if run.stat().st_mtime < time.time() - KEEP_S])
            while self._size() > self.max_bytes and (runs := self._oldest_first("runs")):
                self._forget(runs[: max(1, len(runs) // 2)])

    def _create(self) -> None:
        (self.folder / "indexes").mkdir(parents=True, exist_ok=True)
        with locked(self.folder / "lock", fcntl.LOCK_EX):
            self.git("init", "--bare", "--quiet", "--template=")
            (self.folder / "git/info").mkdir(exist_ok=True)
            (self.folder / "git/info/attributes").write_text(_AS_THEY_ARE)
            (self.folder / "trimmed").touch()
            (self.folder / "runs").mkdir(exist_ok=True)

    def private_names(self, root: Path) -> set[str]:
        """Return the files of a workspace that a snapshot has found closed to others. Git does not record that."""
        path = self._private_list(root)
        return set(map(os.fsdecode, path.read_bytes().split(b"\0")[:-1])) if path.exists() else set()

    def note_private(self, root: Path, names: Collection[str]) -> None:
        if names and (new := set(names) - self.private_names(root)):
            with self._private_list(root).open("ab") as file:
                file.write(b"".join(os.fsencode(name) + b"\0" for name in new))

    def _private_list(self, root: Path) -> Path:
        return self.folder / f"private-{workspace_id(root)}"

    def _oldest_first(self, folder: str) -> list[Path]:
        return sorted((self.folder / folder).iterdir(), key=lambda path: path.stat().st_mtime)

    def _size(self) -> int:
        return int(self.git("count-objects").split()[2]) * 1024

    def _forget(self, runs: list[Path]) -> None:
        for path in (*runs, *self._oldest_first("indexes")):  # An index may name files that are about to be pruned.
            path.unlink()
        kept = {note.tree for run in self._oldest_first("runs") for note in self.notes_of(run.name) if note.tree}
        self.git("prune", "--expire=now", *kept)


def workspace_id(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:32]


@contextlib.contextmanager
def locked(path: Path, how: int) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, how)
        yield
