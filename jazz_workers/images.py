"""Putting the images that a request names into it."""

import asyncio
import base64
import contextlib
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from jazz_workers.core.journal.entries import Image
from jazz_workers.core.model.request import Message
from jazz_workers.errors import RunNotFound

Part = dict[str, Any]
#: Takes a run's id and the name of one of its bodies.
ReadBody = Callable[[str, str], Awaitable[str | None]]


async def with_images(messages: list[Message], owners: Mapping[str, str], read_body: ReadBody) -> list[Message]:
    """Replace the names of images with their contents. `owners` has the run that holds each image of a result."""

    async def part(image: dict[str, Any]) -> Part:
        if "path" in image:
            return await asyncio.to_thread(_from_file, Image.model_validate(image))
        with contextlib.suppress(RunNotFound):
            if encoded := await read_body(owners[image["body"]], image["body"]):
                return _inline(image["media_type"], encoded)
        return {"type": "text", "text": f"[The image {image['body']} is no longer kept.]"}

    async def filled(message: Message) -> Message:
        parts = [await part(image) for image in message["images"]]
        return {"role": message["role"], "content": [*parts, {"type": "text", "text": message["content"]}]}

    return [await filled(message) if "images" in message else message for message in messages]


def _inline(media_type: str, encoded: str) -> Part:
    return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{encoded}"}}


def _from_file(image: Image) -> Part:
    """Read an image. Only the very bytes that were submitted are sent, whatever the path leads to by now."""
    path = Path(image.path)
    with contextlib.suppress(OSError):
        data = path.read_bytes() if path.is_file() and path.stat().st_size == image.size else b""
        if hashlib.sha256(data).hexdigest() == image.digest:
            return _inline(image.media_type, base64.b64encode(data).decode())
    return {"type": "text", "text": f"[The image {path.name} has since been changed or removed.]"}
