"""Lengths of time as people write them."""

import re

from jazz_workers.errors import InputError

DAY_MS = 86_400_000

_UNIT_MS = {"d": DAY_MS, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_PART = r"([0-9]{1,15}(?:\.[0-9]+)?)\s*(ms|[dhms])\s*"
MAX_DURATION_MS = 3650 * DAY_MS


def parse_duration_ms(text: str) -> int:
    """Read `90s`, `30m`, `1h30m` or `7d`. A bare number from 1000 up is milliseconds, as in Jazz."""
    written = text.strip().lower()
    if re.fullmatch(r"[0-9]{1,15}", written):
        if int(written) < 1000:
            raise InputError(f"the duration {written} is ambiguous: give it a unit, as in {written}s or {written}m")
        written += "ms"
    if not re.fullmatch(f"(?:{_PART})+", written):
        raise InputError(f"{text!r} is not a duration: write it like 90s, 30m, 2h or 7d")
    total = round(sum(float(number) * _UNIT_MS[unit] for number, unit in re.findall(_PART, written)))
    if not 0 < total <= MAX_DURATION_MS:
        raise InputError(f"the duration {text!r} must be between 1ms and 3650d")
    return total


def format_duration(ms: float) -> str:
    unit = next((unit for unit, size in _UNIT_MS.items() if ms >= size), "ms")
    return f"{round(ms / _UNIT_MS[unit], 1):g}{unit}"


def exact_duration(ms: int) -> str:
    """Write a duration in the largest unit that divides it, so that reading it back gives the same."""
    unit = next(unit for unit, size in _UNIT_MS.items() if ms % size == 0)
    return f"{ms // _UNIT_MS[unit]}{unit}"


def duration_in_words(ms: int) -> str:
    """Write a duration as it is said after "every": `hour`, or `90 minutes`."""
    number, unit = re.split("(?=[a-z])", exact_duration(ms), maxsplit=1)
    name = {"d": "day", "h": "hour", "m": "minute", "s": "second", "ms": "millisecond"}[unit]
    return name if number == "1" else f"{number} {name}s"
