"""Running a command under bubblewrap.

The sandbox begins empty and is given what a program needs. Showing it the whole machine read-only would show it every
socket as well, and the embedded Redis listens on one.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.core.chats import BRIDGES
from jazz_workers.errors import ToolError
from jazz_workers.tools.workspace import Workspace

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")
_NAME_SERVICE = "/run/systemd/resolve/stub-resolv.conf"
_CONTROL = (".git/config", ".git/hooks", ".jazz")  # They decide what is run later, outside the sandbox.
_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev"),
)


def check_available() -> None:
    """Raise `ToolError` unless bubblewrap works here. Only a success is remembered."""
    if problem := _problem():
        _problem.cache_clear()
        raise ToolError(f"this agent's commands run only in a sandbox, and {problem}. Nothing was run")


def wrap(words: Sequence[str], workspace: Workspace, settings: Settings, *, network: bool) -> list[str]:
    """Return the command line that runs `words` in a sandbox. Order matters, as a mount covers those before it."""
    check_available()
    root = workspace.root
    shown = _shown_paths(settings)
    private = [settings.home, settings.config_path, settings.tenants_dir, *map(settings.chats_dir, BRIDGES)]
    private_inside = [path for path in private if path.is_relative_to(root)]
    private_shown = [path for path in private if path not in private_inside and any(map(path.is_relative_to, shown))]

    options = list(_ISOLATION)
    if network:
        options.append("--share-net")
    options += ["--tmpfs", "/tmp"]
    options += _read_only(shown)
    options += _hidden(private_shown)
    options += ["--bind", str(root), str(root)]
    if _exists_unlinked(root / ".git"):  # A mount point cannot be moved out of the way.
        options += ["--bind", str(root / ".git"), str(root / ".git")]
    options += _read_only([root / name for name in _CONTROL if _exists_unlinked(root / name)])
    options += _hidden(private_inside)
    options += ["--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp", "--chdir", str(root)]
    return ["bwrap", *options, "--", *words]


def _shown_paths(settings: Settings) -> list[Path]:
    """Return what a command may read outside its workspace."""
    on_path = settings.env.get("PATH", "").split(os.pathsep)
    programs = [folder for folder in on_path if folder.endswith(("/bin", "/sbin"))]
    configured = [os.path.expanduser(path) for path in settings.file.shell.sandbox_paths]  # noqa: PTH111
    return [path for path in map(Path, (*_SYSTEM, _NAME_SERVICE, *programs, *configured)) if path.is_absolute()]


def _exists_unlinked(path: Path) -> bool:
    """Only such a path may be mounted. A link that the agent made would bring in whatever it leads to."""
    return path.exists() and path.resolve() == path


def _read_only(paths: Sequence[Path]) -> Iterator[str]:
    return (word for path in paths for word in ("--ro-bind-try", str(path), str(path)))


def _hidden(paths: Sequence[Path]) -> Iterator[str]:
    """Yield the options that cover each path with an empty folder or file."""
    for path in paths:
        if path.exists() and not any(other in path.parents for other in paths):
            yield from ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", "/dev/null", str(path))


@cache
def _problem() -> str | None:
    """Return why bubblewrap cannot be used, or None if it can."""
    if not shutil.which("bwrap"):
        return "this worker has no bubblewrap (`bwrap`), which needs Linux"
    trial = ["bwrap", *_ISOLATION, *_read_only([*map(Path, _SYSTEM)]), "--", "true"]
    done = subprocess.run(trial, capture_output=True, text=True, timeout=5, check=False)
    return f"bubblewrap does not work on this worker: {done.stderr.strip()[:200]}" if done.returncode else None
