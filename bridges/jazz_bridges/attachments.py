"""Saving the files that people send into their chat's workspace."""

import asyncio
import hashlib
import re
import unicodedata
from pathlib import Path

from jazz_bridges.adapter import Adapter
from jazz_bridges.message_types import Attachment
from jazz_workers import Undeliverable

FOLDER = "uploads"
MAX_NAME_CHARS = 50


def safe_name(name: str, key: str) -> str:
    """Return a harmless file name. Its prefix, a hash of `key`, keeps namesakes apart and is the same on a retry."""
    base_name = re.split(r"[/\\]", name)[-1]
    plain = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", base_name)).strip("._")
    return f"{hashlib.sha256(key.encode()).hexdigest()[:6]}-{plain[-MAX_NAME_CHARS:] or 'file'}"


async def download(adapter: Adapter, attachment: Attachment, limit_mb: int) -> bytes:
    _check_size(attachment.size, limit_mb)
    data = bytearray()
    async for chunk in adapter.download(attachment):
        data += chunk
        _check_size(len(data), limit_mb)  # The size that the service gave may be wrong.
    return bytes(data)


async def save(data: bytes, name: str, workspace: Path, key: str) -> str:
    """Save an attachment, and return its path within the workspace."""
    name = safe_name(name, key)
    await asyncio.to_thread(_write, workspace / FOLDER, name, data)
    return f"{FOLDER}/{name}"


def _check_size(size: int, limit_mb: int) -> None:
    if size > limit_mb * 2**20:
        raise Undeliverable(f"it is larger than the limit of {limit_mb} MB. Send a smaller one")


def _write(folder: Path, name: str, data: bytes) -> None:
    """The agent can change this folder too, so no symbolic link in it is followed."""
    if folder.is_symlink():
        raise Undeliverable(f"this chat's {FOLDER} folder is a symbolic link, so I will not save files in it")
    try:
        folder.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        with (folder / name).open("xb") as file:
            file.write(data)
    except OSError as error:
        raise Undeliverable(f"it could not be saved: {error.strerror}") from error
