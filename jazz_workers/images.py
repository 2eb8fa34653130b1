"""Putting the images that a request names into it."""

import base64
import contextlib
import hashlib
from pathlib import Path
from typing import Any

from jazz_workers.core.journal.entries import Image
from jazz_workers.core.model.request import Message


def with_images(messages: list[Message]) -> list[Message]:
    """Replace the names of images with their contents. It reads files, so call it in a thread."""
    return [_filled(message) if "images" in message else message for message in messages]


def _filled(message: Message) -> Message:
    parts = [_part(Image.model_validate(image)) for image in message["images"]]
    return {"role": message["role"], "content": [*parts, {"type": "text", "text": message["content"]}]}


def _part(image: Image) -> dict[str, Any]:
    """Read an image. Only the very bytes that were submitted are sent, whatever the path leads to by now."""
    path = Path(image.path)
    with contextlib.suppress(OSError):
        data = path.read_bytes() if path.is_file() and path.stat().st_size == image.size else b""
        if hashlib.sha256(data).hexdigest() == image.digest:
            url = f"data:{image.media_type};base64,{base64.b64encode(data).decode()}"
            return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": f"[The image {path.name} has since been changed or removed.]"}
