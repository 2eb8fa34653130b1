"""Files that a person sends with a prompt: by `run --attach`, or as `@file` in a chat."""

import contextlib
import html
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jazz_workers.cli.ui import output
from jazz_workers.client.images import ChosenFile
from jazz_workers.config.text_files import decode_text
from jazz_workers.core.image_formats import media_type_of
from jazz_workers.core.text import MAX_PROMPT_BYTES
from jazz_workers.errors import InputError, ToolError
from jazz_workers.tools.builtin.files.contents import MAX_FILE_BYTES
from jazz_workers.tools.builtin.files.documents import converter_for
from jazz_workers.tools.workspace import Workspace

STANDARD_INPUT = Path("-")
_MENTION = re.compile(r"""(?<!\S)@(?:"([^"]+)"|'([^']+)'|((?:\\.|\S)+))""")


class Prompt(NamedTuple):
    text: str
    images: list[ChosenFile]


def with_attachments(prompt: str, paths: Sequence[Path]) -> Prompt:
    """Put the text of each file after the prompt, and set the images apart."""
    parts = [prompt]
    images = []
    for path in dict.fromkeys(paths):
        name = "standard input" if path == STANDARD_INPUT else str(path)
        data = _read(path, name)
        if not media_type_of(data):
            parts.append(f'<file name="{html.escape(name)}">\n{_text_of(path, name, data).rstrip()}\n</file>')
        elif path == STANDARD_INPUT:
            raise InputError("an image cannot come on standard input; save it, and name the file")
        else:
            images.append(ChosenFile(path.absolute()))
    text = "\n\n".join(parts)
    if len(parts) > 1 and len(text.encode(errors="replace")) > MAX_PROMPT_BYTES:
        raise InputError(
            f"a prompt may have {MAX_PROMPT_BYTES >> 20} MB with its files; "
            "put a large file in the workspace instead, where the agent can read and search it"
        )
    return Prompt(text, images)


def mentioned_in(line: str, workspace: Path) -> Iterator[Path]:
    """Yield the files that a line names after an `@`. Whatever else begins so stays plain text."""
    for found in _MENTION.finditer(line):
        name = found[1] or found[2] or re.sub(r"\\(.)", r"\1", found[3])
        candidates = (workspace / os.path.expanduser(each) for each in (name, name.rstrip(".,;:!?)")))  # noqa: PTH111
        path = next(filter(os.path.isfile, candidates), None)
        if path is None:
            if os.path.isdir(workspace / name):  # noqa: PTH112 (pathlib raises for a name that is too long)
                output.notice(f"{name} is a folder, so nothing is attached for it")
            elif re.search(r"[./]\w", name):
                output.notice(f"there is no file {name}, so nothing is attached for it")
        elif any(map(Workspace(workspace, ()).is_protected, (path, path.resolve()))):
            raise InputError(f"{name} may hold credentials, so the message was not sent; ask the agent to read it")
        else:
            yield path


def _read(path: Path, name: str) -> bytes:
    if path == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("--attach - reads standard input, and nothing is piped to it")
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot attach {name}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"cannot attach {name}: it is larger than {MAX_FILE_BYTES >> 20} MB")
    return data


def _text_of(path: Path, name: str, data: bytes) -> str:
    convert = converter_for(path, data) or decode_text
    try:
        text = convert(data)
    except ToolError as error:
        raise InputError(f"cannot attach {name}: {error}") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"cannot attach {name}: it is not UTF-8 text, a document, or a PNG, JPEG, GIF or WebP image")
    return text
