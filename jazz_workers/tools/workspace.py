"""Keeping paths inside a workspace, and telling which are protected. File tools and the shell gate share this."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.errors import ToolError

MAX_PATH_CHARS = 4096
MAX_SCANNED_ENTRIES = 20_000
# Paths are matched in lower case, because the usual file system of macOS ignores case.
_CREDENTIAL_FOLDERS = re.compile(r"/(\.(ssh|aws|azure|gnupg|kube|docker|password-store)|\.config/(gcloud|gh))(/|$)")
_CREDENTIAL_FILES = re.compile(
    r"\.env([._-].*)?|.*\.env|\.(envrc|netrc|pgpass|npmrc|pypirc|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)"
)
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template")
_CONTROL_FOLDERS = {".jazz", ".git"}
#: What lies under one of these names in a workspace is read as instructions, by us or by other agents.
_INSTRUCTING = {"agents.md", "claude.md", "skill.md", "workflow.md", "skills", "workflows", ".agents", ".claude"}
#: Folders that other programs fill, and that are not worth searching.
CACHE_FOLDERS = {".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"}


@dataclass(frozen=True)
class Workspace:
    root: Path
    own_paths: tuple[Path, ...]  # our home and settings file, which decide what an agent may do
    belongs_to_chat: bool = False  # then the folders beside it belong to other people

    @classmethod
    def at(cls, root: Path, settings: Settings) -> "Workspace":
        if settings.is_chat_workspace(root):  # It may lie in our home, which then cannot be protected as a whole.
            return cls(root, (settings.config_path,), belongs_to_chat=True)
        if settings.tenants_dir in root.parents:
            return cls(root, (settings.config_path,))
        return cls(root, (settings.home, settings.config_path))

    def check_exists(self) -> None:
        if not self.root.is_dir():
            raise ToolError(
                f"the workspace {self.root} no longer exists, so nothing was done. "
                "Tell the user: it may have been deleted, moved or unmounted"
            )

    def make_folder(self, folder: Path) -> None:
        """Make a folder and those above it, but never the workspace: what is written there could hide under a mount."""
        self.check_exists()
        made = self.root
        for name in folder.relative_to(self.root).parts:
            made /= name
            made.mkdir(exist_ok=True)

    def locate(self, path: str, *, follow: bool = True) -> Path:
        """Return where a path leads, inside the workspace or not. Without `follow`, a final link is not followed."""
        folder, name = os.path.split(os.path.join(self.root, path))  # noqa: PTH118
        if follow or name in ("", ".", ".."):
            return Path(os.path.realpath(self.root / path))
        return Path(os.path.realpath(folder), name)

    def resolve(self, path: str, *, follow: bool = True) -> Path:
        """Return where a path leads, or raise `ToolError` if that is outside the workspace.

        Every path that a model names goes through here. Links are followed before the check.
        """
        if "\0" in path or len(path) > MAX_PATH_CHARS:
            raise ToolError(f"that is not a path: it may have up to {MAX_PATH_CHARS} characters, and no NUL")
        self.check_exists()
        resolved = self.locate(path, follow=follow)
        if path.startswith("~/") or not resolved.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the workspace {self.root}, and file tools stay inside it")
        return resolved

    def resolve_as_proposed(
        self, path: str, expects: Mapping[str, str], name: str = "path", *, follow: bool = True
    ) -> Path:
        """Resolve a path, and check that it still leads where the call's proposal recorded under `name`."""
        resolved = self.resolve(path, follow=follow)
        if self.show(resolved) != expects[name]:
            raise ToolError(f"{path} leads to another file than when this call was checked; nothing was done")
        return resolved

    def show(self, path: Path) -> str:
        """Return a path as the model is shown it, relative to the workspace."""
        return os.fsencode(path.relative_to(self.root)).decode(errors="replace")

    def is_protected(self, path: Path) -> bool:
        """Return whether a path is one of ours or may hold credentials, so that a person must consent to its use."""
        lowered = Path(str(path).lower())
        if any(lowered.is_relative_to(str(own).lower()) for own in self.own_paths):
            return True
        if _CREDENTIAL_FOLDERS.search(str(lowered)):
            return True
        is_template = lowered.suffix in _TEMPLATE_SUFFIXES
        return bool(_CREDENTIAL_FILES.fullmatch(lowered.name)) and not is_template and not path.is_dir()

    def may_hold_protected(self, top: Path, *, everywhere: bool = False) -> bool:
        """Return whether a path is protected, holds something protected, or is too large to tell.

        The `CACHE_FOLDERS` are looked into only with `everywhere`.
        """
        scanned = 0
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if everywhere or name not in CACHE_FOLDERS]
            scanned += len(names) + 1
            suspects = [Path(folder, name) for name in names if _CREDENTIAL_FILES.fullmatch(name.lower())]
            if scanned > MAX_SCANNED_ENTRIES or any(map(self.is_protected, [Path(folder), *suspects])):
                return True
        return self.is_protected(top) or any(own.is_relative_to(top) for own in self.own_paths)

    def control_folder(self, path: Path) -> str | None:
        """Return `.git` or `.jazz` if the path lies in such a folder, whose files decide what gets run."""
        parts = (path.relative_to(self.root) if path.is_relative_to(self.root) else path).parts
        return min(_CONTROL_FOLDERS.intersection(part.lower() for part in parts), default=None)

    def holds_instructions(self, top: Path) -> bool:
        """Return whether anything in a folder instructs an agent, or decides what gets run."""
        names = (name.casefold() for _, folders, files in os.walk(top) for name in (*folders, *files))
        return not (_INSTRUCTING | _CONTROL_FOLDERS).isdisjoint(names)

    def _instructs(self, path: Path) -> bool:
        """A link such as `AGENTS.md` makes instructions of whatever it leads to."""
        if not _INSTRUCTING.isdisjoint(part.casefold() for part in path.relative_to(self.root).parts):
            return True
        named = (entry for entry in self.root.iterdir() if entry.name.casefold() in _INSTRUCTING | _CONTROL_FOLDERS)
        return any(path.is_relative_to(target) or target.is_relative_to(path) for target in map(Path.resolve, named))

    def propose_read(self, path: str, *, follow: bool = True) -> Proposal:
        resolved = self.resolve(path, follow=follow)
        expects = {"path": self.show(resolved)}
        if self.is_protected(resolved) or self.is_protected(self.root / path):
            return Proposal(risk="high-risk", ask="always", reason=f"{path} may hold credentials", expects=expects)
        return Proposal(risk="read-only", expects=expects)

    def propose_write(self, path: str, *, follow: bool = True) -> Proposal:
        proposal = self.propose_read(path, follow=follow).model_copy(update={"risk": "high-risk"})
        control = self.control_folder(self.root / proposal.expects["path"])
        if control and not proposal.ask:
            return proposal.model_copy(update={"ask": "confirm", "reason": f"{control}/ decides what gets run"})
        if not self.belongs_to_chat or proposal.ask:
            return proposal
        if Path(path).name.casefold() in _INSTRUCTING or self._instructs(self.root / proposal.expects["path"]):
            return proposal.model_copy(update={"reason": f"{path} holds instructions for the agent"})
        return proposal.model_copy(update={"is_preapproved": True})
