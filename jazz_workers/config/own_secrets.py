"""Secrets that this machine makes for itself, and keeps in our state folder."""

import contextlib
import os
import secrets
from pathlib import Path


def own_secret(path: Path) -> str:
    """Return the secret in a file, making it the first time."""
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(32))
        # It is linked into place, so that two processes that start together get the same secret.
        with contextlib.suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text().strip()
