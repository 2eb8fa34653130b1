"""Text from users, models and tools, made safe to store and short enough to send."""

import difflib
import json
import re
from collections.abc import Callable, Collection, Iterable

MAX_PROMPT_BYTES = 2**20
MAX_RESULT_BYTES = 256 * 1024
REDACTED = "[redacted]"
MIN_SECRET_CHARS = 8  # Shorter values are placeholders such as "none", and would mangle ordinary text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Redactor:
    """Makes text storable: valid Unicode, without any of the given secrets."""

    def __init__(self, secrets: Iterable[str] = (), marked: Callable[[], Collection[str]] = tuple) -> None:
        """`marked` returns further secrets, which may differ from one use to the next."""
        self._fixed = _spellings(secret for secret in secrets if len(secret) >= MIN_SECRET_CHARS)
        self._marked = marked

    @property
    def _secrets(self) -> list[str]:
        if marked := self._marked():
            return sorted([*self._fixed, *_spellings(tuple(marked))], key=len, reverse=True)
        return self._fixed

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text.encode(errors="replace").decode()

    def safe_length(self, text: str) -> int:
        """Return how much of a text that is still growing can be redacted now: no secret reaches across that point."""
        safe = len(text)
        for secret in self._secrets:
            start = text.find(secret[0], max(0, len(text) - len(secret) + 1))
            while start != -1 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if start != -1:
                safe = min(safe, start)
        while (across := self._secret_across(text, safe)) is not None:
            safe = across
        return safe

    def _secret_across(self, text: str, point: int) -> int | None:
        """Return where a whole secret begins that has characters on both sides of a point, if there is one."""
        for secret in self._secrets:
            start = text.find(secret, max(0, point - len(secret) + 1))
            if 0 <= start < point:
                return start
        return None

    def finds(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)


def _spellings(secrets: Iterable[str]) -> list[str]:
    """Return secrets as they are and as JSON spells them, the longest first."""
    plain = set(secrets)
    in_json = {json.dumps(secret, ensure_ascii=escape)[1:-1] for secret in plain for escape in (True, False)}
    return sorted(plain | in_json, key=len, reverse=True)


def cap_result(text: str) -> str:
    """Shorten a tool's output to what we keep: its beginning and its end, with a note of what is gone."""
    data = text.encode()
    if len(data) <= MAX_RESULT_BYTES:
        return text
    half = MAX_RESULT_BYTES // 2 - 100
    return data[:half].decode(errors="ignore") + dropped(len(data) - 2 * half) + data[-half:].decode(errors="ignore")


def dropped(size: int) -> str:
    return f"\n[{size:,} bytes dropped here: output is capped at {MAX_RESULT_BYTES // 1024} KB]\n"


def excerpt(text: str, limit: int) -> str:
    """Return the beginning of a text as one line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def ends_of(text: str, limit: int) -> str:
    """Shorten a text to about `limit` characters by leaving out its middle."""
    half = max(1, limit // 2)
    return text if len(text) <= limit else f"{text[:half]}\n[…]\n{text[-half:]}"


def title_of(prompt: str) -> str:
    return excerpt(prompt, 80)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Write the end of a message about an unknown name: the nearest known name, or else all of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"; did you mean {close[0]!r}?"
    return f"; known: {excerpt(', '.join(names), 400)}" if names else ""


def escape_controls(text: str) -> str:
    """Spell out the control characters of a text but for tabs and newlines, so that a terminal does not obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0]).strip("'"), text)
