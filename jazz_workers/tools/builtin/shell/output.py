"""A command's output as a terminal would leave it: no escape codes, and only the last frame of a progress bar."""

import re

from jazz_workers.core.text import MAX_RESULT_BYTES, dropped

_HALF = MAX_RESULT_BYTES // 2 - 300
_MAX_OPEN_LINE_BYTES = 2**16
_TO_FIRST_COLUMN = re.compile(rb"\x1b\[[01]?G")
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-Z\\^-~])")
_OVERWRITTEN = re.compile(rb"^(?:[^\r\n]*+\r++(?=[^\n]))++", re.MULTILINE)


class Output:
    """However much comes, only its beginning and its end are kept."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._open_line = b""  # A later frame may yet overwrite it.
        self._dropped = 0
        self._frames = 0

    def add(self, data: bytes) -> None:
        shown = _ESCAPE.sub(b"", _TO_FIRST_COLUMN.sub(b"\r", self._open_line + data))
        if b"\r" in shown:
            shown = _OVERWRITTEN.sub(self._count_frames, shown)
        end = shown.rfind(b"\n") + 1
        if len(shown) - end > _MAX_OPEN_LINE_BYTES:
            end = len(shown)
        self._open_line = shown[end:]
        self._keep(shown[:end])

    def take(self) -> str:
        """Return what has come since the last time."""
        self._keep(self._open_line)
        gap = dropped(self._dropped).encode() if self._dropped else b""
        text = (self._kept[:_HALF] + gap + self._kept[_HALF:]).decode(errors="replace").rstrip("\r\n")
        if self._frames:
            text += f"\n[Left out: {self._frames:,} lines that a carriage return had overwritten.]"
        self._kept.clear()
        self._open_line = b""
        self._dropped = 0
        self._frames = 0
        return text

    def _count_frames(self, overwritten: re.Match[bytes]) -> bytes:
        self._frames += sum(map(bool, overwritten[0].split(b"\r")))
        return b""

    def _keep(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - 2 * _HALF
        if excess > 0:
            del self._kept[_HALF : _HALF + excess]
            self._dropped += excess
