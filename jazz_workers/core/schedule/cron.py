"""When a schedule is due, and what becomes of the times that it missed.

Across a change of the clocks, a fixed time of day fires once: in a gap, at the first minute after it; in a repeated
hour, the first time. Whatever has a `*` for its minute or hour follows real time, as intervals do.
"""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count, islice, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from jazz_workers.core.journal import entries as e
from jazz_workers.core.schedule.durations import duration_in_words, format_duration, parse_duration_ms
from jazz_workers.core.schedule.recurrence import FORMS, split_rule
from jazz_workers.core.text import excerpt
from jazz_workers.core.value import StoredValue
from jazz_workers.errors import InputError

MIN_INTERVAL_MS = 5000
ON_TIME_MS = 60_000
MAX_COUNTED = 1000
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


class Schedule(StoredValue):
    name: str
    rule: str
    timezone: str
    catch_up_ms: int
    may_overlap: bool
    run: e.Created  # the pattern for its runs, which get their own ids and placeholders
    format: int = e.FORMAT
    request: str | None = None  # of a routine: its prompt or its text, as its owner knows it


class Tick(NamedTuple):
    at_ms: int  # the latest time that has come
    next_ms: int | None
    missed: str | None  # why the times before it are skipped, if there are some
    too_late: str | None  # why it is skipped too


def check_rule(rule: str) -> str:
    """Return a cron rule, an interval or a rule in words in its normal form, or raise `InputError`."""
    rule = _from_words(" ".join(rule.split()))
    if (interval_ms := _interval_ms(rule)) is not None:
        if interval_ms < MIN_INTERVAL_MS:
            raise InputError("the shortest interval is every 5s")
        return rule.lower()
    rule = _with_days_in_order(_NICKNAMES.get(rule.lower(), rule))
    try:
        if len(rule.split()) != 5:
            raise CronSimError("it should have five fields")
        next(CronSim(rule, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration, ValueError) as error:
        problem = str(error).lower() or "it never comes"
        raise InputError(f"{excerpt(rule, 60)!r} is neither cron nor like `every 15m`: {problem}") from None
    return rule


def _from_words(rule: str) -> str:
    with contextlib.suppress(InputError):
        if _interval_ms(rule):  # It is kept as it is written, since a schedule whose rule changes starts afresh.
            return rule
    normal, rest = split_rule(rule) or (rule, "")
    if rest:
        raise InputError(f"{excerpt(rule, 60)!r} is more than a schedule: {FORMS}")
    return normal


def _with_days_in_order(rule: str) -> str:
    """Spell out a range of days that runs past Saturday, such as SAT-SUN, which cronsim refuses."""

    def spelled_out(found: re.Match[str]) -> str:
        first, last = (int(day) if day.isdigit() else _DAYS.index(day.lower()) for day in found.groups())
        return found[0] if first <= last else ",".join(str(day % 7) for day in range(first, last + 8))

    times, space, days = rule.rpartition(" ")
    day = f"[0-7]|{'|'.join(_DAYS)}"
    return times + space + re.sub(rf"(?i)\b({day})-({day})(?=,|$)", spelled_out, days)


def rule_in_words(rule: str, timezone: str) -> str:
    if interval_ms := _interval_ms(rule):
        return f"every {duration_in_words(interval_ms)}"
    explained = CronSim(rule, datetime(2000, 1, 1)).explain()
    return f"{explained[0].lower()}{explained[1:]} ({timezone})"


def times_after(rule: str, timezone: str, after_ms: int) -> Iterator[int]:
    """Yield a rule's times after `after_ms`. An interval counts from then."""
    if interval_ms := _interval_ms(rule):
        return count(after_ms + interval_ms, interval_ms)
    # In the second pass of a repeated hour, cronsim offers a fixed time of the first, which has gone.
    return (at_ms for at_ms in _cron(rule, timezone, after_ms) if at_ms > after_ms)


def tick(schedule: Schedule, due_ms: int, now_ms: int) -> Tick:
    """Work out which time of a schedule is to run now, and which are skipped.

    `due_ms` is the earliest time that has not been dealt with. However many have come since, at most one runs.
    """
    rule = schedule.rule
    zone = schedule.timezone
    since_due = takewhile(lambda time_ms: time_ms <= now_ms, times_after(rule, zone, due_ms))
    later = list(islice(since_due, MAX_COUNTED))
    at_ms = later[-1] if later else due_ms
    if len(later) == MAX_COUNTED:
        at_ms = _latest_time(schedule, due_ms, now_ms)
    next_ms = next((time_ms for time_ms in times_after(rule, zone, at_ms) if time_ms > now_ms), None)
    too_late = None
    if now_ms - at_ms > max(schedule.catch_up_ms, ON_TIME_MS):
        too_late = f"it was missed by {format_duration(now_ms - at_ms)}, which is too long to catch up"
    return Tick(at_ms, next_ms, _why_missed(len(later)), too_late)


def _latest_time(schedule: Schedule, due_ms: int, now_ms: int) -> int:
    """Find the latest time that has come, without walking through all those before it."""
    if interval_ms := _interval_ms(schedule.rule):
        return now_ms - (now_ms - due_ms) % interval_ms
    return next(_cron(schedule.rule, schedule.timezone, now_ms + 1000, reverse=True))


def _why_missed(times: int) -> str | None:
    if times == 0:
        return None
    if times == 1:
        return "it was missed, and only the latest time is caught up"
    number = f"{times:,} or more" if times == MAX_COUNTED else f"{times:,}"
    return f"{number} times were missed, and only the latest time is caught up"


def with_placeholders(prompt: str, rule: str | None, now: datetime, last: datetime | None) -> str:
    """Fill in the placeholders of a Jazz workflow, such as {schedule.lastRunAt}. A run started by hand has no rule."""
    values = {
        "{schedule.label}": "default" if rule else "manual",
        "{schedule.cron}": rule or "",
        "{schedule.lastRunAt}": last.isoformat(timespec="seconds") if last else "",
        "{run.startedAt}": now.isoformat(timespec="seconds"),
    }
    return re.sub("|".join(map(re.escape, values)), lambda found: values[found[0]], prompt)


def _interval_ms(rule: str) -> int | None:
    return parse_duration_ms(rule[6:]) if rule.lower().startswith("every ") else None


def _cron(rule: str, timezone: str, from_ms: int, *, reverse: bool = False) -> Iterator[int]:
    start = datetime.fromtimestamp(from_ms // 1000, ZoneInfo(timezone))
    return (round(at.timestamp() * 1000) for at in CronSim(rule, start, reverse=reverse))
