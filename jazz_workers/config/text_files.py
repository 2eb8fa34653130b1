"""Reading a text file that a person saved, whatever byte-order mark, line ends and letter case their editor gave it."""

import codecs
import io
import os
from pathlib import Path

from jazz_workers.errors import ConfigError

MAX_FILE_BYTES = 256 * 1024


def encoding_of(data: bytes) -> str:
    """Return the codec that the byte-order mark names, or UTF-8 if there is no mark."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def decode_text(data: bytes, errors: str = "strict", codec: str | None = None) -> str:
    """Return the text without its byte-order mark, and with every line end as a newline."""
    return io.TextIOWrapper(io.BytesIO(data), codec or encoding_of(data), errors).read()


def read_text(path: Path) -> str:
    """Read a small text file. Any problem with it is raised as a `ConfigError` that names the file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 1024} KB")
        text = decode_text(data)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8 text; save the file as UTF-8")
    return text


def find_in_any_case(folder: Path, name: str) -> Path:
    """Return `folder / name`. If only an entry that differs from it in letter case exists, return that entry."""
    exact = folder / name
    if exact.exists() or not folder.is_dir():
        return exact
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == name.lower()), exact)


def replace_file(path: Path, text: str, *, mode: int) -> None:
    """Write a file so that a reader or a crash finds either the old text or the new. A link stays a link."""
    target = path.resolve()
    draft = target.with_name(f".jazz-{os.getpid()}.tmp")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.touch(mode=mode)
    draft.write_text(text, encoding="utf-8")
    draft.replace(target)
