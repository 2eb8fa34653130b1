"""Which workspaces the operator trusts. The record lies in `JAZZ_HOME`, where a checkout cannot put it."""

import hashlib
import os
from pathlib import Path

from jazz_workers.config.settings import Settings
from jazz_workers.errors import InputError


def is_trusted(settings: Settings, workspace: Path) -> bool:
    return _marker(settings, workspace).exists()


def set_trusted(settings: Settings, workspace: Path, trusted: bool) -> None:
    if trusted and settings.is_chat_workspace(workspace.resolve()):
        raise InputError(f"{workspace} belongs to a chat, whose users can put files there, so it is never trusted")
    if trusted and settings.tenants_dir in workspace.resolve().parents:
        raise InputError(f"{workspace} belongs to a tenant, so it is never trusted")
    marker = _marker(settings, workspace)
    if trusted:
        (settings.state_dir() / marker.parent.name).mkdir(exist_ok=True)
        marker.write_bytes(os.fsencode(workspace.resolve()))
    else:
        marker.unlink(missing_ok=True)


def _marker(settings: Settings, workspace: Path) -> Path:
    return settings.home / "workers" / "trusted" / hashlib.sha256(os.fsencode(workspace.resolve())).hexdigest()
