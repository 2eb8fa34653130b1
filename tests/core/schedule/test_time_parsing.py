"""Reading a time and a zone as a person writes them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from jazz_workers import InputError
from jazz_workers.core.schedule.time_parsing import find_zone, parse_moment, split_moment

PARIS = ZoneInfo("Europe/Paris")
FRIDAY = datetime(2026, 3, 27, 12, 0, tzinfo=PARIS)  # the clocks go forward on the Sunday


@pytest.mark.parametrize(
    ("written", "meant"),
    {
        "30m": "03-27 12:30",
        "in 1 hour 30 minutes": "03-27 13:30",
        "2d": "03-29 13:00",
        "1 hour and 30 minutes": "03-27 13:30",
        "in half an hour": "03-27 12:30",
        "in two hours": "03-27 14:00",
        "ten minutes from now": "03-27 12:10",
        "in 2 weeks": "04-10 13:00",
        "in a month": "04-27 12:00",
        "tomorrow at 8": "03-28 08:00",
        "tmrw 5.30pm": "03-28 17:30",
        "on Jan 5 at 10am": "01-05 10:00",
        "the 3rd of April 9:00": "04-03 09:00",
        "at 9 o'clock on monday": "03-30 09:00",
        "18:00": "03-27 18:00",
        "6pm": "03-27 18:00",
        "at 6:30 P.M.": "03-27 18:30",
        "12am": "03-28 00:00",
        "9:00": "03-28 09:00",
        "noon": "03-28 12:00",
        "6:30\u202fPM": "03-27 18:30",
        "9:00 tues": "03-31 09:00",
        "Thurs 9:00": "04-02 09:00",
        "Tomorrow 9:00": "03-28 09:00",
        "9am tomorrow": "03-28 09:00",
        "monday 14:30": "03-30 14:30",
        "on fri at 9:00": "04-03 09:00",
        "2026-12-31 23:59": "12-31 23:59",
        "2026-07-01T10:00:00Z": "07-01 12:00",
        "2026-10-25T02:30+01:00": "10-25 02:30",
    }.items(),
)
def test_times_are_read_in_the_users_zone(written, meant):
    assert f"{parse_moment(written, FRIDAY):%m-%d %H:%M}" == meant
    assert split_moment(f"{written} 5 more things", FRIDAY) == (parse_moment(written, FRIDAY), "5 more things")


@pytest.mark.parametrize(
    ("written", "why"),
    {
        **dict.fromkeys(
            ["6", "tomorrow", "tomorrow 6", "next friday 9:00", "03/04 9:00", "2026-12-31", "3 months", ""],
            "one clear time",
        ),
        "friday 14:30": "today is Friday",
        "sunday 2:30": "twice or never",
        "2026-10-25 02:30": "twice or never",
        "today 9:00": "has passed",
        "13pm": "from 1 to 12",
        "25:00": "one clear time",
        "2026-02-30 9:00": "one clear time",
        "9999-12-31T23:59-23:00": "one clear time",
        **dict.fromkeys(["6pm EST call", "6pm est", "9:00 +02:00", "9:00 Asia/Tokyo", "9:00 UTC+2"], "ambiguous"),
        **dict.fromkeys(["9:00 03/04", "9:00 3.4.", "6pm March 3", "6pm on 3rd April", "9:00 on the 5th"], "ambiguous"),
        **dict.fromkeys(["in 2 days at 9:00", "1d 9am", "1 hour and a half", "6pm in 2 weeks"], "ambiguous"),
        **dict.fromkeys(["9:00 next monday", "6pm, friday call", "6:30 in the evening", "6pm next year"], "ambiguous"),
        **dict.fromkeys(["at 8", "today at 8", "tomorrow at 6"], "one clear time"),
        **dict.fromkeys(["6pm in three days", "6pm in a couple of days", "6pm two weeks from now"], "ambiguous"),
        **dict.fromkeys(["6pm this coming friday", "6pm in March", "6pm New York time", "6pm to 7pm"], "ambiguous"),
        **dict.fromkeys(["in 2 days at six", "9:00 on mondays", "6pm the day after tomorrow"], "ambiguous"),
        "9:00 every 2 days": "ambiguous",
        "0m": "between",
    }.items(),
)
def test_what_is_ambiguous_is_refused(written, why):
    with pytest.raises(InputError, match=why):
        split_moment(written, FRIDAY)


@pytest.mark.parametrize(
    ("when", "text"),
    [
        ("1m", "TEST"),
        ("6pm", "this monitor goes back"),
        ("6pm", "tomorrow's agenda"),
        ("9:00", "2nd interview"),
        ("9:00", "on call handover"),
        ("30m", "after party cleanup"),
        ("9:00", "may need a coat"),
        ("30m:", "3pm meeting"),
        ("6pm :", "1/2 a pill"),
    ],
)
def test_a_text_that_only_looks_like_more_of_the_time_is_kept(when, text):
    assert split_moment(f"{when} {text}", FRIDAY) == (parse_moment(when.strip(" :"), FRIDAY), text)


def test_zones_are_found_in_any_case_and_abbreviations_are_not():
    assert find_zone("america/new york").key == "America/New_York"
    for name, hint in [("EST", "Europe/Paris"), ("Tokyo", "Asia/Tokyo"), ("../etc", "UTC")]:
        with pytest.raises(InputError, match=hint):
            find_zone(name)
