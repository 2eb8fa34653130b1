"""The bytes that a write or an edit leaves in a file. Both keep its encoding, its byte-order mark and its line ends."""

import codecs
import io
import re
from collections import Counter

from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.files.contents import MAX_FILE_BYTES, NAME_THE_ENCODING, codec_for, is_binary
from jazz_workers.tools.builtin.files.diff import LINE_END

TOO_LARGE = f"file tools write up to {MAX_FILE_BYTES >> 20} MB"
_MARK = "\ufeff"
_UNDECODED = re.compile("[\udc80-\udcff]")


def after_write(before: bytes | None, path: str, content: str, encoding: str | None) -> bytes:
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder; folders are made when a file is written into them")
    if not before:
        return _encoded(content, codec_for(b"", encoding), path)
    old, codec = _decoded(before, path, encoding, content)
    mark = _MARK if old.startswith(_MARK) else ""
    line_end = _usual_line_end(old)
    if line_end != "\n":
        content = _with_lf(content).replace("\n", line_end)
    return _encoded(mark + content.removeprefix(mark), codec, path)


def after_edit(
    before: bytes | None, path: str, old_text: str, new_text: str, replace_all: bool, encoding: str | None
) -> bytes:
    if before is None:
        raise ToolError(f"{path} does not exist; write_file creates a file")
    text, codec = _decoded(before, path, encoding, old_text + new_text)
    if encoding and _UNDECODED.search(text) and not new_text.isascii():
        raise ToolError(f"{path} is not {encoding}: {NAME_THE_ENCODING}")
    if text.encode(codec, "surrogateescape") != before:
        raise ToolError(f"{path} has characters that {codec} would write in another way, so it was left alone")
    # The model reads every file with LF line ends, so a line end in `old_text` matches one of any kind.
    old = _with_lf(old_text)
    count = _with_lf(text).count(old)
    if count == 0:
        raise ToolError(f"old_text is not in {path}; read the file and copy the text exactly")
    if count > 1 and not replace_all:
        raise ToolError(f"old_text is in {path} {count} times; give more of its surroundings, or set replace_all")
    new = _with_lf(new_text).replace("\n", _usual_line_end(text))
    if count * len(new) > MAX_FILE_BYTES:  # This comes first, because the result might not fit in memory.
        raise ToolError(TOO_LARGE)
    return _encoded(_replace_across_line_ends(text, old, new), codec, path)


def _decoded(data: bytes, path: str, encoding: str | None, new_text: str) -> tuple[str, str]:
    """Return a file's text with its mark, and a codec that writes the same bytes again.

    If the encoding is not known, ASCII can still be put in, since it is the same in nearly all of them.
    """
    if is_binary(data, encoding):
        raise ToolError(
            f"{path} is not a text file, and text would destroy it; write to another name, or remove it first"
        )
    codec = codec_for(data, encoding).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):  # With the byte order in its name, a codec keeps that and leaves the mark alone.
        codec += "-be" if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else "-le"
    try:
        text = data.decode(codec, "surrogateescape")
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not {codec}: {NAME_THE_ENCODING}") from None
    if not encoding and not new_text.isascii() and _UNDECODED.search(text):
        raise ToolError(f"{path} is not UTF-8, so text that is not ASCII needs more: {NAME_THE_ENCODING}")
    return text, codec


def _encoded(text: str, codec: str, path: str) -> bytes:
    try:
        return text.encode(codec, "surrogateescape")
    except UnicodeEncodeError as error:
        raise ToolError(f"{codec} has no {text[error.start]!r}, so {path} was left alone") from None


def _usual_line_end(text: str) -> str:
    return Counter(LINE_END.findall(text)).most_common(1)[0][0] if "\r" in text else "\n"


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _replace_across_line_ends(text: str, old: str, new: str) -> str:
    """Replace `old`, whose LFs match line ends of any kind. A regular expression could take quadratic time for it."""
    if "\r" not in text:
        return text.replace(old, new)
    plain = _with_lf(text)
    result = io.StringIO()
    done = 0
    done_in_plain = 0
    while (found := plain.find(old, done_in_plain)) >= 0:
        start = _position_after(text, done, found - done_in_plain)
        result.write(text[done:start] + new)
        done = _position_after(text, start, len(old))
        done_in_plain = found + len(old)
    return result.getvalue() + text[done:]


def _position_after(text: str, position: int, length: int) -> int:
    """Return the position `length` characters further on, where a CRLF counts as one character."""
    while length:
        end = position + length
        length = text.count("\r\n", position, end + 1)
        position = end
    return position
