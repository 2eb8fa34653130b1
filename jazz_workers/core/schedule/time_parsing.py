"""Reading a time as a person writes it. Text that could mean two different times is refused."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from jazz_workers.core.schedule import time_words as words
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError

_FLAGS = re.IGNORECASE | re.ASCII
_AFTER = re.compile(rf"(?:in\s+)?({words.LENGTH})(?:\s+from\s+now)?{words.END}", _FLAGS)
_IN_MONTHS = re.compile(rf"in\s+(?:an?|one|([1-9][0-9]?))\s+months?{words.END}", _FLAGS)
_AT = re.compile(
    rf"(?:(?:on\s+)?(?P<day>{words.DAY}|{words.MONTH_AND_DAY})(?:t|,?\s+))?{words.CLOCK}"
    rf"(?:\s+(?:on\s+)?(?P<day_after>{words.DAY}))?{words.END}",
    _FLAGS,
)
#: After a time, these would change what it means.
_MORE_OF_A_TIME = re.compile(
    rf"(?:(?:to\s+)?(?:{words.WHICH_DAY}|{words.WHICH_HOUR})|{words.QUALIFIER}){words.WORD_END}", re.IGNORECASE
)
_ZONE = re.compile(
    r"(?i:utc|gmt|[ecmp][sd]t|ces?t|[bj]st|eastern|pacific|(?:africa|america|asia|australia|europe|pacific)/\w+)"
    r"(?![a-zA-Z])|(?:[A-Z]{1,2}[SD]T|[ECP]T|[+-][0-9]{2}:?[0-9]{2}|(?:[A-Z][a-z]+ )?[A-Z][a-z]+ time)\b"
)
_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")  # phones put one of these before PM
_FORMS = "write it like in 20 minutes, 18:00, 6pm, tomorrow 9:00, friday 14:30, Jan 5 10am or 2027-03-01 9:00"


def find_zone(name: str) -> ZoneInfo:
    """Find a time zone by its name, in any letter case.

    An abbreviation such as EST is refused, since it would not follow daylight saving.
    """
    wanted = name.strip().replace(" ", "_").lower()
    known = {zone.lower(): zone for zone in available_timezones() if "/" in zone or zone == "UTC"}
    if wanted not in known:
        alike = (zone for lowered, zone in sorted(known.items()) if lowered.endswith(f"/{wanted}"))
        example = next(alike, "Europe/Paris or UTC")
        raise InputError(f"there is no time zone {excerpt(name, 60)!r}; name one such as {example}")
    return ZoneInfo(known[wanted])


def in_words(at: datetime) -> str:
    clock = f"{at:%H:%M:%S}" if at.second else f"{at:%H:%M}"
    return f"{at:%A %Y-%m-%d} {clock} ({at.tzinfo})"


def parse_moment(text: str, now: datetime) -> datetime:
    """Read a text that is only a time. `now` is in the user's zone, and so is the result."""
    at, rest = split_moment(text, now)
    if rest:
        raise InputError(f"{excerpt(text, 60)!r} is not just a time: {_FORMS}")
    return at


def split_moment(text: str, now: datetime) -> tuple[datetime, str]:
    """Split a text into the time with which it begins, and the rest. After a colon, nothing is part of the time."""
    text = plain_spaces(text)
    zone = now.tzinfo or UTC
    if found := _AFTER.match(text):
        at = now.astimezone(UTC) + timedelta(milliseconds=words.length_ms(found[1]))
    elif found := _IN_MONTHS.match(text):
        at = _months_later(now, int(found[1] or 1))
    elif (found := _AT.match(text)) and _is_clear(found):
        at = _on_the_calendar(found, now, zone)
    else:
        raise InputError(f"{excerpt(text, 60)!r} does not give one clear time: {_FORMS}")
    rest = rest_after(found, _FORMS)
    if at.timestamp() <= now.timestamp():
        raise InputError(f"{in_words(at)} has passed")
    return at.astimezone(zone), rest


def plain_spaces(text: str) -> str:
    return text.strip().translate(_PLAIN_SPACES)


def rest_after(found: re.Match[str], forms: str) -> str:
    """Return the text after a time. If it begins like more of the time, this raises, and advises the `forms`."""
    rest = found.string[found.end() :]
    more = _MORE_OF_A_TIME.match(rest) or ("hour" in found.re.groupindex and _ZONE.match(rest))
    if more and not found[0].rstrip().endswith(":"):
        raise InputError(
            f"{excerpt(found.string, 60)!r} is ambiguous: {forms}, in your own time zone. "
            f"If {more[0]!r} is no part of the time, put a colon before it"
        )
    return rest


def _is_clear(found: re.Match[str]) -> bool:
    day = (found["day"] or found["day_after"] or "today").lower()
    return words.is_exact(found) or (words.is_plain_hour(found) and day != "today")


def _months_later(now: datetime, months: int) -> datetime:
    years, month = divmod(now.month - 1 + months, 12)
    _, last_day = calendar.monthrange(now.year + years, month + 1)
    return now.replace(year=now.year + years, month=month + 1, day=min(now.day, last_day))


def _on_the_calendar(found: re.Match[str], now: datetime, zone: tzinfo) -> datetime:
    try:
        clock = words.clock_of(found)
        if found["day"] and found["day_after"]:
            raise ValueError("it names two days")
        if found["offset"]:
            zone = time.fromisoformat(f"00:00{found['offset'].upper()}").tzinfo or zone
        at = datetime.combine(_day(found["day"] or found["day_after"], clock, now.astimezone(zone)), clock, zone)
        at.astimezone(UTC).astimezone(now.tzinfo)  # It raises for a time at the very edge of the calendar.
    except (ValueError, OverflowError) as error:
        raise InputError(f"{found[0].strip()!r} is not one clear time: {error}") from None
    if at.utcoffset() != at.replace(fold=1).utcoffset():
        raise InputError(f"the clocks change at {in_words(at)}, so that time comes twice or never: choose another")
    return at


def _day(word: str | None, clock: time, now: datetime) -> date:
    is_ahead = clock > now.time()
    word = (word or "").lower()
    if found := words.month_and_day(word):
        has_passed = found < (now.month, now.day) or (found == (now.month, now.day) and not is_ahead)
        return date(now.year + has_passed, *found)
    if word[:1].isdigit():
        return date.fromisoformat(word)
    ahead = {"": 0 if is_ahead else 1, "today": 0, "tomorrow": 1, "tmrw": 1}.get(word)
    if ahead is None:
        ahead = (words.weekday_of(word) - now.weekday()) % 7
        if not ahead and is_ahead:
            raise ValueError(f"today is {now:%A}, so say today, or give the date")
        ahead = ahead or 7
    return now.date() + timedelta(days=ahead)
