"""When a schedule fires, also across changes of the clocks."""

import re
from datetime import UTC, datetime
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jazz_workers import InputError
from jazz_workers.core.schedule.cron import Schedule, check_rule, tick, times_after

DAY_MS = 86_400_000


def ms(utc):
    return round(datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp() * 1000)


def next_times(rule, after, count):
    times = islice(times_after(rule, "Europe/Paris", ms(after)), count)
    return [f"{datetime.fromtimestamp(at / 1000, UTC):%d %H:%M}" for at in times]


def test_a_fixed_time_fires_once_a_day_across_both_changes():
    assert next_times("30 2 * * *", "2026-03-28", 3) == ["28 01:30", "29 01:00", "30 00:30"]
    assert next_times("30 2 * * *", "2026-10-24", 3) == ["24 00:30", "25 00:30", "26 01:30"]
    assert next_times("30 2 * * *", "2026-10-25 01:10", 1) == ["26 01:30"]  # scheduled in the repeated hour
    assert next_times("0 12 * * *", "2026-03-28", 2) == ["28 11:00", "29 10:00"]
    assert next_times("0 12 * * *", "2026-10-24", 2) == ["24 10:00", "25 11:00"]


@pytest.mark.parametrize("rule", ["* * * * *", "every 1m"])
@pytest.mark.parametrize("night", ["2026-03-28 23:00", "2026-10-24 23:00"])
def test_every_minute_goes_on_through_both_changes(rule, night):
    schedule, due = Schedule.model_construct(rule=rule, timezone="Europe/Paris", catch_up_ms=0), ms(night)
    for _ in range(300):
        assert tick(schedule, due, due + 150) == (due, due + 60_000, None, None)
        due += 60_000


@given(
    st.sampled_from(["30 2 * * *", "0,30 1-3 * * *", "*/20 * * * *", "* * * * *", "every 5s"]),
    st.sampled_from(["2026-03-28", "2026-10-24"]),
    st.lists(st.integers(0, DAY_MS), min_size=1, max_size=4),
)
def test_however_late_the_sweeps_no_time_fires_twice_or_early(rule, day, delays):
    schedule = Schedule.model_construct(rule=rule, timezone="Europe/Paris", catch_up_ms=DAY_MS)
    due = next(times_after(rule, "Europe/Paris", ms(day)))
    for delay in delays:
        at, following, missed, too_late = tick(schedule, due, due + delay)
        assert due <= at <= due + delay < following == next(times_after(rule, "Europe/Paris", at))
        assert bool(missed) == (at > due) and not too_late
        due = following


@pytest.mark.parametrize(
    ("rule", "why"),
    [("every 4s", "every 5s"), ("* * * * * *", "five"), ("0 0 30 2 *", "day-of-month"), ("every day", "what time")],
)
def test_a_bad_schedule_says_why(rule, why):
    with pytest.raises(InputError, match=re.escape(why)):
        check_rule(rule)
