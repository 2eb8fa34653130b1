"""Images in the result of a tool."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jazz_workers.core.image_formats import MAX_IMAGE_BYTES, WHAT_IS_TAKEN, media_type_of
from jazz_workers.core.journal.entries import ResultImage

MAX_RESULT_IMAGES = 10
MAX_RESULT_IMAGE_BYTES = 8_000_000  # of one result's images together


@dataclass(frozen=True)
class Image:
    """The bytes of a PNG, JPEG, GIF or WebP. A tool returns one, or a list with some in it, for the model to see."""

    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            raise TypeError(f"Image takes bytes, as in Image(path.read_bytes()), not a {type(self.data).__name__}")


class StoredImages(NamedTuple):
    images: tuple[ResultImage, ...]
    bodies: dict[str, str]
    remarks: str  # tells the model of those that were left out


def split_off_images(value: object) -> tuple[object, tuple[Image, ...]]:
    """Return what is left of a tool's value without its images, and those."""
    parts = value if isinstance(value, list | tuple) else [value]
    images = tuple(part for part in parts if isinstance(part, Image))
    if not images:
        return value, ()
    rest = [part for part in parts if not isinstance(part, Image)]
    if all(isinstance(part, str) for part in rest):
        return "\n".join(map(str, rest)) or f"[{len(images)} image(s)]", images
    return rest[0] if len(rest) == 1 else rest, images


def to_store(call_id: str, given: Sequence[Image]) -> StoredImages:
    images: list[ResultImage] = []
    bodies = {}
    remarks = ""
    for number, image in enumerate(given[:MAX_RESULT_IMAGES], 1):
        size = len(image.data)
        media_type = media_type_of(image.data)
        if media_type is None or size > MAX_IMAGE_BYTES:
            remarks += f"\n[Image {number} is left out, as it is not {WHAT_IS_TAKEN}.]"
        elif size + sum(kept.size for kept in images) > MAX_RESULT_IMAGE_BYTES:
            remarks += f"\n[Image {number} is left out: a result holds {MAX_RESULT_IMAGE_BYTES / 1e6:g} MB of images.]"
        else:
            images.append(ResultImage(body=f"{call_id}#{number}", media_type=media_type, size=size))
            bodies[images[-1].body] = base64.b64encode(image.data).decode()
    if len(given) > MAX_RESULT_IMAGES:
        remarks += f"\n[Only the first {MAX_RESULT_IMAGES} of {len(given)} images are kept.]"
    return StoredImages(tuple(images), bodies, remarks)
