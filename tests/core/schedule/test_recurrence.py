"""Reading how often something happens, and whole requests for reminders."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from jazz_workers import InputError
from jazz_workers.core.schedule.cron import check_rule, rule_in_words
from jazz_workers.core.schedule.reminder_requests import read_request

FRIDAY = datetime(2026, 3, 6, 12, 0, tzinfo=ZoneInfo("Europe/Paris"))


def test_words_become_rules():
    rules = {
        "every 30 minutes": "every 30m",
        "Every hour": "every 1h",
        "every 1 hour and 30 minutes": "every 90m",
        "every two weeks": "every 14d",
        "every 1h30m": "every 1h30m",
        "every weekday at 8": "0 8 * * 1-5",
        "daily 6:30pm": "30 18 * * *",
        "at 9 every day": "0 9 * * *",
        "every evening at 6": "0 18 * * *",
        "every morning at 6": "0 6 * * *",
        "every Mon, Wed and Sunday at noon": "0 12 * * 1,3,0",
        "on fridays at 17:00": "0 17 * * 5",
        "weekends 10am": "0 10 * * 6,0",
        "every month on the 1st at 9:00": "0 9 1 * *",
        "0 9 * * SAT-SUN": "0 9 * * 6,0",
        "0 9 * * 3,fri-mon": "0 9 * * 3,5,6,0,1",
        "0 9 * * MON-FRI": "0 9 * * MON-FRI",
    }
    assert {written: check_rule(written) for written in rules} == rules


def test_a_rule_that_could_mean_two_things_is_refused():
    for written, why in {
        "every day": "at what time",
        "every day at 6": "add am or pm",
        "every night at 2": "add am or pm",
        "every other monday 9:00": "how often",
        "every month on the 31st at 9:00": "not every month",
        "every day at 9:00 EST": "ambiguous",
        "every 2 days at 9:00": "ambiguous",
        "every hour or so": "more than a schedule",
        "every 2 seconds": "shortest",
    }.items():
        with pytest.raises(InputError, match=why):
            check_rule(written)


def test_a_rule_is_put_into_words():
    assert rule_in_words("0 8 * * 1-5", "UTC") == "at 08:00 on Monday through Friday (UTC)"
    assert [rule_in_words(rule, "UTC") for rule in ("every 1h", "every 1h30m")] == ["every hour", "every 90 minutes"]


def test_the_time_of_a_request_may_come_first_or_last():
    for request, meant in {
        "me in 20 minutes to turn off the oven": ("03-06 12:20", "turn off the oven"),
        "me to call mum tomorrow at 9": ("03-07 09:00", "call mum"),
        "me to take the bins out, 6pm.": ("03-06 18:00", "take the bins out"),
        "me to call mum on March 9 at 6pm": ("03-09 18:00", "call mum"),
        "to renew the lease in 2 weeks": ("03-20 12:00", "renew the lease"),
        "9:00 print the slides for friday": ("03-07 09:00", "print the slides for friday"),
        "9:00: to do list, today": ("03-07 09:00", "to do list, today"),
        "me every weekday at 8 to stand up": ("0 8 * * 1-5", "stand up"),
        "me to stretch every hour": ("every 1h", "stretch"),
    }.items():
        when, text = read_request(request, FRIDAY)
        assert (when if isinstance(when, str) else f"{when:%m-%d %H:%M}", text) == meant


def test_the_rest_of_a_time_never_becomes_the_text():
    for request in [
        "6pm in three days collect the parcel",
        "6pm collect the parcel on monday",
        "me at 9:00 to take the pill every day",
        "me tomorrow to call mum at 9:00",
        "me to call mum next monday 9:00",
        "me to call mum every other monday at 9:00",
        "me to call mum in 2 days at 9:00",
        "me to move the meeting to 6pm",
        "me to walk 20 minutes",
        "me every day at 8am and 8pm pills",
        "me 10 minutes before 3pm to join",
        "me in 1 hour 30 to check the oven",
        "me in 2 hours and 15 to leave",
        "me tomorrow at 9 30 to leave",
        "me every day at 8am except sunday pills",
        "me every hour from 9 to 5 to drink water",
        "me every day at 9am for 10 days antibiotics",
        "me at noon on new year's day to call gran",
    ]:
        with pytest.raises(InputError, match=r"ambiguous|one clear time"):
            read_request(request, FRIDAY)


def test_a_request_that_is_too_long_is_refused_before_it_is_searched():
    with pytest.raises(InputError, match="up to 2,000 characters"):
        read_request("a-" * 20_000 + " in 20 minutes", FRIDAY)
