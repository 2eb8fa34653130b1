"""Reading how often something is to happen, as in `every weekday at 8`, into a schedule's rule."""

import re

from jazz_workers.core.schedule import time_words as words
from jazz_workers.core.schedule.durations import exact_duration
from jazz_workers.core.schedule.time_parsing import plain_spaces, rest_after
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError

FORMS = "write it like every 30 minutes, every weekday at 8:00, every friday 6pm or every month on the 1st at 9:00"
_FLAGS = re.IGNORECASE | re.ASCII
_CRON_DAYS = {"day": "*", "daily": "*", "morning": "*", "weekday": "1-5", "weekend": "6,0"}
_LATE_DAYS = ("afternoon", "evening", "night")
_PLURAL = "|".join(f"{day}s" for day in words.WEEKDAYS)
_MORE_DAYS = rf"(?:(?:\s*,\s*|,?\s+and\s+)(?:{_PLURAL}|{words.WEEKDAY})){{0,6}}"
_DAYS = (
    rf"(?P<days>(?:every|each)\s+(?:day|morning|{'|'.join(_LATE_DAYS)}|weekday|weekend|(?:{words.WEEKDAY}){_MORE_DAYS})"
    rf"|daily|(?:on\s+)?(?:weekdays|weekends|(?:{_PLURAL}){_MORE_DAYS})"
    rf"|(?:(?:every|each)\s+month|monthly)\s+on\s+the\s+(?P<date>{words.NTH}))"
)
_ON_DAYS = (
    re.compile(rf"{_DAYS},?\s+{words.CLOCK}{words.END}", _FLAGS),
    re.compile(rf"{words.CLOCK},?\s+{_DAYS}{words.END}", _FLAGS),
)
_INTERVAL = re.compile(rf"(?:every|each)\s+(?:({words.LENGTH})|(minute|hour|half\s+hour)){words.END}", _FLAGS)
_LOOKS_RECURRING = re.compile(
    rf"(?:every|each|daily|weekly|monthly|(?:on\s+)?(?:weekdays|weekends|{_PLURAL}))\b", _FLAGS
)
_SINGLE_INTERVALS = {"minute": "1m", "hour": "1h", "half": "30m"}
MAX_DAY_OF_EVERY_MONTH = 28


def split_rule(text: str) -> tuple[str, str] | None:
    """Split a text into the rule with which it begins, and the rest. Returns None if it has nothing like one."""
    text = plain_spaces(text)
    if found := _ON_DAYS[0].match(text) or _ON_DAYS[1].match(text):
        return _as_cron(found), rest_after(found, FORMS)
    if found := _INTERVAL.match(text):
        interval_ms = words.length_ms(found[1] or _SINGLE_INTERVALS[found[2].lower().split()[0]])
        return f"every {exact_duration(interval_ms)}", rest_after(found, FORMS)
    if _LOOKS_RECURRING.match(text):
        raise InputError(f"{excerpt(text, 60)!r} does not say clearly how often and at what time: {FORMS}")
    return None


def _as_cron(found: re.Match[str]) -> str:
    days = found["days"].lower()
    last_word = days.split()[-1].removesuffix("s")
    try:
        hour, minute = _hour_and_minute(found, last_word)
        if found["date"] and not 1 <= int(found["date"][:-2]) <= MAX_DAY_OF_EVERY_MONTH:
            raise ValueError(f"not every month has that day, so choose one up to the {MAX_DAY_OF_EVERY_MONTH}th")
    except ValueError as error:
        raise InputError(f"{found[0].strip()!r} is not one clear time: {error}") from None
    if found["date"]:
        return f"{minute} {hour} {int(found['date'][:-2])} * *"
    named = sorted({words.weekday_of(day) for day in re.findall(rf"\b(?:{words.WEEKDAY})", days)})
    weekdays = ",".join(str((day + 1) % 7) for day in named) or _CRON_DAYS.get(last_word, "*")
    return f"{minute} {hour} * * {weekdays}"


def _hour_and_minute(found: re.Match[str], part_of_day: str) -> tuple[int, int]:
    clock = words.clock_of(found)
    if found["offset"] or clock.second:
        raise ValueError("give only the hour and the minute, in your own time zone")
    if part_of_day in _LATE_DAYS and not found["half"] and clock.hour <= 12:
        if part_of_day == "night" and not words.MIN_PLAIN_HOUR <= clock.hour < 12:
            raise ValueError("add am or pm")
        return clock.hour % 12 + 12, clock.minute
    if not (words.is_exact(found) or words.is_plain_hour(found) or part_of_day == "morning"):
        raise ValueError("add am or pm")
    return clock.hour, clock.minute
