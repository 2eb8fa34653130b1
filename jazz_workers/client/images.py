"""The images that come with a prompt."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jazz_workers.core.context.render import MAX_IMAGES
from jazz_workers.core.image_formats import MAX_IMAGE_BYTES, WHAT_IS_TAKEN, media_type_of
from jazz_workers.core.journal.entries import Image
from jazz_workers.errors import InputError


@dataclass(frozen=True)
class ChosenFile:
    """A file that the person at this machine has named, and that may therefore lie outside the workspace."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)


def describe_images(workspace: Path, given: Sequence[str | os.PathLike[str]]) -> tuple[Image, ...]:
    """Check that each name is an image in the workspace, and return what the journal records of it."""
    if isinstance(given, str | os.PathLike) or len(given) > MAX_IMAGES:
        raise InputError(f"images: should be a list of up to {MAX_IMAGES} files")
    return tuple(_describe(workspace, os.fspath(name), isinstance(name, ChosenFile)) for name in given)


def _describe(workspace: Path, name: str, is_chosen: bool) -> Image:
    if "\0" in name:
        raise InputError(f"images: {name!r} is not a file's name")
    try:
        path = (workspace / name).resolve(strict=True)
        if not ((is_chosen or path.is_relative_to(workspace)) and path.is_file()):
            raise InputError(f"images: {name!r} is not a file in the workspace")
        with path.open("rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise InputError(f"images: cannot read {name!r}: {error.strerror}") from error
    media_type = media_type_of(data)
    if media_type is None or len(data) > MAX_IMAGE_BYTES:
        raise InputError(f"images: {name!r} should be {WHAT_IS_TAKEN}")
    return Image(path=str(path), media_type=media_type, size=len(data), digest=hashlib.sha256(data).hexdigest())
