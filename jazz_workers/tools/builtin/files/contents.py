"""Reading a file's contents, up to the size that file tools take. An encoding is never guessed."""

import codecs
import stat as modes
from pathlib import Path

from jazz_workers.config.text_files import decode_text, encoding_of
from jazz_workers.errors import ToolError

MAX_FILE_BYTES = 20 * 2**20
NAME_THE_ENCODING = "give its `encoding`, such as cp1252 for Western Windows or cp932 for Shift-JIS"
_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


class NotUtf8(ToolError):
    """A text file is in an encoding that no one has named."""


def codec_named(name: str) -> str:
    try:
        codec = codecs.lookup(name).name
        if codec not in _NOT_FOR_FILES:
            "".encode(codec)  # This refuses what is not for text, such as zlib.
            return codec
    except (LookupError, ValueError):
        pass
    raise ToolError(f"{name!r} is not an encoding; Python's names are taken, such as utf-8, cp1252 and cp932")


def read_bytes(path: Path, shown: str) -> bytes:
    """Read a regular file of a bounded size. Errors call it `shown`."""
    found = path.stat()
    if modes.S_ISDIR(found.st_mode):
        raise ToolError(f"{shown} is a folder, not a file")
    if not modes.S_ISREG(found.st_mode):
        raise ToolError(f"{shown} is not a regular file")
    if found.st_size > MAX_FILE_BYTES:
        raise ToolError(f"{shown} has {found.st_size:,} bytes, and file tools take up to {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()


def is_binary(data: bytes, encoding: str | None = None) -> bool:
    return data.startswith(b"%PDF-") or "\0" in data[:8192].decode(codec_for(data, encoding), "replace")


def codec_for(data: bytes, encoding: str | None) -> str:
    """Return the codec to read with. A byte-order mark knows better than the caller."""
    marked = "utf-32" if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)) else encoding_of(data)
    return marked if marked != "utf-8" else codec_named(encoding or marked)


def decoded(data: bytes, encoding: str | None, errors: str) -> str:
    return decode_text(data, errors, codec_for(data, encoding))


def text_of(data: bytes, shown: str, encoding: str | None = None) -> str:
    """Return a file's text, or raise an error that says why it has none."""
    if is_binary(data, encoding):
        raise ToolError(f"{shown} is a binary file of {len(data):,} bytes")
    try:
        return decoded(data, encoding, "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        near = bytes(error.object[max(0, error.start - 20) : error.start + 20])
        problem = (
            f"{shown} is not {codec_for(data, encoding).removesuffix('-sig').upper()} in line {line}, near {near!r}"
        )
        raise NotUtf8(f"{problem}: {NAME_THE_ENCODING}") from None


def read_text_file(path: Path, shown: str) -> str:
    return text_of(read_bytes(path, shown), shown)
