"""What the model is shown of an MCP server's answer."""

import base64
import binascii
import contextlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from mcp import types

from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.framework.result_images import Image

MAX_VALUES_COMPARED = 500


def tool_result(result: types.CallToolResult) -> Returned:
    text, images = text_and_images(result.content)
    if result.structured_content is not None and not _is_repeated_in(text, result.structured_content):
        text = f"{text}\n{json.dumps(result.structured_content, ensure_ascii=False)}".lstrip("\n")
    if result.is_error:
        return Returned("error", f"Error: {text}", images=images)
    return Returned("ok", text or "Done.", images=images)


def text_and_images(parts: Sequence[Any]) -> tuple[str, tuple[Image, ...]]:
    """Take the content of a tool's result or of a resource apart. What can be neither is named in the text."""
    lines = []
    images = []
    for part in (getattr(each, "resource", each) for each in parts):
        if (text := getattr(part, "text", None)) is not None:
            lines.append(text)
        elif isinstance(part, types.ResourceLink):
            lines.append(f"[the resource {part.uri}: {part.description or part.name}]")
        elif image := _image_in(part):
            images.append(image)
            lines.append(f"[image {len(images)}]")
        else:
            lines.append(f"[{part.mime_type or 'binary'} data, which cannot be shown]")
    return "\n".join(lines), tuple(images)


def _image_in(part: Any) -> Image | None:
    if (part.mime_type or "").startswith("image/"):
        with contextlib.suppress(binascii.Error):
            return Image(base64.b64decode(part.data if isinstance(part, types.ImageContent) else part.blob))
    return None


def _is_repeated_in(text: str, structured: Any) -> bool:
    """Return whether a text already has the values of the structured content, as it does from most servers."""
    values = islice(_values_in(structured), MAX_VALUES_COMPARED)
    forms = ((str(value), json.dumps(value), json.dumps(value, ensure_ascii=False)) for value in values)
    return bool(text) and all(any(form in text for form in each) for each in forms)


def _values_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values_in(inner)
    elif value is not None:
        yield value
