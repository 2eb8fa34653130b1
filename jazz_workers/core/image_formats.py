"""The images that every provider takes."""

import re

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64
WHAT_IS_TAKEN = f"a PNG, JPEG, GIF or WebP of up to {MAX_IMAGE_BYTES / 1e6:g} MB"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def media_type_of(data: bytes) -> str | None:
    """Return the media type of an image in one of those formats, and None for anything else."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)
