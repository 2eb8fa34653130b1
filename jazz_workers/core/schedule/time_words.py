"""The words in which people write times, as parts of regular expressions, and what each part means."""

import re
from datetime import time

from jazz_workers.core.schedule.durations import parse_duration_ms

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
#: Without am or pm, an earlier hour than this is as likely to mean the afternoon.
MIN_PLAIN_HOUR = 7
_UP_TO_TWELVE = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_NUMBERS: dict[str, float] = {"half an": 0.5, "half a": 0.5, "an": 1, "a": 1}
_NUMBERS |= {word: number for number, word in enumerate(_UP_TO_TWELVE, 1)}
_NUMBERS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_UNIT_S = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}

NUMBER_WORD = "|".join(_NUMBERS)
_DIGITS = r"[0-9]{1,6}(?:\.[0-9]+)?"
_UNIT_WORD = r"(?:weeks?|wks?|days?|hours?|hrs?|min(?:ute)?s?|sec(?:ond)?s?)"
_ONE_LENGTH = rf"(?:{_DIGITS}\s*(?:{_UNIT_WORD}|[wdhms])|(?:{NUMBER_WORD})\s+{_UNIT_WORD})"
LENGTH = rf"{_ONE_LENGTH}(?:\s*(?:and\s+)?{_ONE_LENGTH}){{0,4}}"
WEEKDAY = "|".join(["tues|weds|thurs?", *(f"{day[:3]}(?:{day[3:]})?" for day in WEEKDAYS)])
DAY = f"today|tomorrow|tmrw|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|{WEEKDAY}"
CLOCK = (
    r"(?P<at>at\s+)?(?:(?P<noon>noon)|(?P<hour>[0-9]{1,2})"
    r"(?:(?::|\.(?=[0-9]{2}\s*[ap]\.?m))(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:\.[0-9]+)?)?)?"
    r"(?:\s*(?P<half>[ap])\.?m\.?|(?P<offset>z|[+-][0-9]{2}:[0-9]{2})|\s+o['\u2019]?clock)?)"
)
#: What stands between a time and a text. After a colon, nothing is part of the time.
END = r"(?:\s*:\s+|,?\s+|$)"
NTH = r"[0-9]{1,2}(?:st|nd|rd|th)"

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|(?:nov|dec)(?:ember)?"
)
MONTH_AND_DAY = rf"(?:{_MONTH})\s+(?:{NTH}|[0-9]{{1,2}})|(?:the\s+)?(?:{NTH}|[0-9]{{1,2}})\s+(?:of\s+)?(?:{_MONTH})"
_DATE = (
    rf"[0-9]{{1,4}}/[0-9]{{1,2}}|[0-9]{{1,2}}\.[0-9]{{1,2}}\.[0-9]*|(?:{_MONTH})\.?\s+(?:the\s+)?(?:{NTH}|[0-9]{{1,2}})"
    rf"|(?:the\s+)?(?:{NTH}|[0-9]{{1,2}})\s+(?:of\s+)?(?:{_MONTH})"
)
_PERIOD = rf"(?:{_UNIT_WORD}|fortnight|month|year|week(?:day|end)|workday|morning|afternoon|evening|night)s?"
#: These say on which day something is, or how often.
WHICH_DAY = (
    rf"(?:on\s+)?(?:{DAY}|{_DATE}|(?:{'|'.join(WEEKDAYS)}|weekday|weekend)s)|on\s+the\s+{NTH}|tonight|tmr|daily|weekly"
    rf"|(?:the\s+)?day\s+after\s+tomorrow|in\s+(?:{_MONTH})|(?:in|every|each)\s+{LENGTH}"
    rf"|(?:next|this|every|each|in|after)\s+(?:[\w-]{{1,20}}\s+){{0,3}}?(?:{DAY}|{_PERIOD})"
    rf"|(?:[\w-]{{1,20}}\s+){{1,3}}?{_PERIOD}\s+(?:from\s+(?:now|{DAY})|later)"
)
#: These say at what time of a day it is.
WHICH_HOUR = (
    rf"(?:at\s+)?[0-9]{{1,2}}(?::[0-9]{{2}}(?:[ap]m)?|\s*[ap]\.?m)|[ap]\.?m|and\s+(?:{LENGTH}|an?\s+half)"
    rf"|at\s+(?:[0-9]{{1,2}}|{'|'.join(_UP_TO_TWELVE)}|noon|(?:mid)?night|half\s+past|quarter\s+(?:past|to))"
)
#: A text that begins with one of these goes on with the time, as in `before 3pm`, `except sunday` or `30 to leave`.
QUALIFIER = (
    r"(?:on|and|or|before|after|until|till|from|between|except|but|starting|during)\s+(?:[\w'\u2019-]{1,20}\s+){0,3}?"
    rf"(?:[0-9][\w:]{{0,8}}|(?:{DAY})s?|{_PERIOD}|{_MONTH}|noon|midnight|eve|christmas|easter|birthday|holidays?)"
    rf"|for\s+{LENGTH}|[0-9]{{1,2}}\s+to"
)
WORD_END = r"(?![\w'\u2019])"


def length_ms(written: str) -> int:
    """Read a text that `LENGTH` has matched."""
    parts = re.findall(rf"({_DIGITS}|\b(?:{NUMBER_WORD})\b)\s*([wdhms])[a-z]*", written.lower())
    seconds = sum((_NUMBERS.get(number) or float(number)) * _UNIT_S[unit] for number, unit in parts)
    return parse_duration_ms(f"{seconds:.3f}s")


def weekday_of(word: str) -> int:
    """Return the number of a day that `WEEKDAY` has matched. Monday is 0."""
    return [day[:3] for day in WEEKDAYS].index(word[:3].lower())


def month_and_day(written: str) -> tuple[int, int] | None:
    """Read a text that `MONTH_AND_DAY` has matched. Returns None for any other way to name a day."""
    if not re.fullmatch(MONTH_AND_DAY, written):
        return None
    month = next(number for number, name in enumerate(_MONTHS, 1) if name in written)
    return month, int(re.sub("[^0-9]", "", written))


def is_exact(found: re.Match[str]) -> bool:
    """Return whether a match of `CLOCK` is more than a bare number."""
    return bool(found["noon"] or found["minute"] or found["half"])


def is_plain_hour(found: re.Match[str]) -> bool:
    """Return whether a match of `CLOCK` is like `at 8`, which on a day still to come is read on the 24-hour clock."""
    return bool(found["at"] and found["hour"] and int(found["hour"]) >= MIN_PLAIN_HOUR)


def clock_of(found: re.Match[str]) -> time:
    """Read a match of `CLOCK`. Raises `ValueError` if no clock shows that."""
    hour = 12 if found["noon"] else int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm, the hour is from 1 to 12")
        hour %= 12
        if found["half"].lower() == "p":
            hour += 12
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0))
