"""Reading a request for a reminder, such as `me in 20 minutes to turn off the oven` or `to stretch every hour`."""

import contextlib
import re
from datetime import datetime
from typing import NamedTuple

from jazz_workers.core.schedule import time_words as words
from jazz_workers.core.schedule.recurrence import split_rule
from jazz_workers.core.schedule.time_parsing import plain_spaces, split_moment
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError

MAX_REMINDER_CHARS = 2000
TEXT_LIMIT = f"beside its time, a reminder needs a text of up to {MAX_REMINDER_CHARS:,} characters"
MAX_TIME_CHARS = 100  # A time is looked for only this near the end of a text.
_SOME_DAY = re.compile(rf"\b(?:{words.WHICH_DAY}){words.WORD_END}", re.IGNORECASE)
_ENDS_WITH_A_DAY = re.compile(rf"(?:^|(?P<before>\w*)\W+)(?P<day>{words.WHICH_DAY})\W*$", re.IGNORECASE)
#: After one of these words, a day is what the text is about.
_ABOUT_A_DAY = {"for", "about", "of", "by", "until", "before", "from", "is"}
#: A time that follows one of these words is only part of a time, or is what the text is about.
_LEADS_INTO_A_TIME = re.compile(
    rf"\b(?:[0-9]+|{words.NUMBER_WORD}|next|this|last|every|each|other|and|or|to|past|after|{'|'.join(_ABOUT_A_DAY)})$",
    re.IGNORECASE,
)


class ReminderRequest(NamedTuple):
    when: datetime | str  # one time, or the rule of a schedule
    text: str


def read_request(request: str, now: datetime) -> ReminderRequest:
    """The time may stand before the text or after it. No part of a time ever ends up in the text."""
    if len(request) > MAX_REMINDER_CHARS + 2 * MAX_TIME_CHARS:
        raise InputError(TEXT_LIMIT)
    request = re.sub(r"(?i)^(?:me|us)\s+", "", plain_spaces(request))
    try:
        when, text = _split(request, now)
    except InputError:
        if found := _with_time_at_end(request, now):
            return found
        raise
    if request.removesuffix(text).rstrip().endswith(":"):
        return ReminderRequest(when, text)
    names_its_day = _SOME_DAY.search(request.removesuffix(text))
    trailing = _ENDS_WITH_A_DAY.search(text[-MAX_TIME_CHARS:])
    if trailing and not names_its_day and (trailing["before"] or "").lower() not in _ABOUT_A_DAY:
        raise InputError(
            f"{excerpt(request, 60)!r} is ambiguous: write all of the time first. "
            f"If {trailing['day']!r} is no part of it, put a colon after the time"
        )
    return ReminderRequest(when, _without_to(text))


def _split(request: str, now: datetime) -> tuple[datetime | str, str]:
    return split_rule(request) or split_moment(request, now)


def _with_time_at_end(request: str, now: datetime) -> ReminderRequest | None:
    request = request.rstrip(".!")
    for space in re.compile(r",?\s+").finditer(request, max(0, len(request) - MAX_TIME_CHARS)):
        text = request[: space.start()]
        written = request[space.end() :]
        is_bare_length = re.fullmatch(words.LENGTH, written, re.IGNORECASE)  # as in "walk 20 minutes"
        with contextlib.suppress(InputError):
            when, rest = _split(written, now)
            if not (rest or is_bare_length or _SOME_DAY.search(text) or _LEADS_INTO_A_TIME.search(text)):
                return ReminderRequest(when, _without_to(text))
    return None


def _without_to(text: str) -> str:
    return re.sub(r"(?i)^to\s+(?!do\s+list)", "", text)
