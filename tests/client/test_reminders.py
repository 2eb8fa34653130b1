"""The reminders that a user sets through the client."""

import pytest

from jazz_workers import InputError

ANNS = {"deliver": "line:ann", "principal": "line:1"}


def test_a_reminder_is_set_in_its_users_zone(fleet):
    assert fleet.client.timezone("asia/tokyo", principal="line:1") == "Asia/Tokyo"
    reminder = fleet.client.remind("tomorrow 9:00 call the bank", **ANNS)
    assert reminder.when.endswith(" 09:00 (Asia/Tokyo)")
    assert fleet.client.get(reminder.run_id).summary().starts_at == reminder.at


def test_a_reminder_with_a_key_is_set_once(fleet):
    assert fleet.client.remind("1h tea", key="k", **ANNS) == fleet.client.remind("1h tea", key="k", **ANNS)
    assert len(fleet.client.reminders("line:ann", principal="line:1")) == 1


def test_reminders_are_listed_only_for_their_user(fleet):
    reminders = [fleet.client.remind(request, **ANNS) for request in ("1h tea", "tomorrow 9:00 call the bank")]
    assert fleet.client.reminders("line:ann", principal="line:1") == reminders
    assert fleet.client.reminders("line:ann") == []


@pytest.mark.parametrize(
    ("written", "why"), [("30m", "needs a text"), ("400d x", "more than 366d"), ("soon x", "clear time")]
)
def test_a_bad_reminder_says_why(fleet, written, why):
    with pytest.raises(InputError, match=why):
        fleet.client.remind(written, **ANNS)


@pytest.mark.parametrize("redis_restarts", [False, pytest.param(True, marks=pytest.mark.processes)])
@pytest.mark.slow
def test_a_reminder_reaches_its_chat_once_however_late_without_asking_a_model(fleet, model, redis_restarts):
    if redis_restarts:  # Otherwise Redis puts off writing its AOF while the disk is busy, and a kill loses that.
        fleet.store.server.config_set("appendfsync", "always")
    client = fleet.client
    tea = client.remind("1s tea", key="k", **ANNS)
    later = client.remind("tomorrow 9:00 call the bank", **ANNS)
    assert client.remind("1s tea", key="k", **ANNS) == tea
    if redis_restarts:
        fleet.redis.kill()
        fleet.start_redis()
    fleet.start_workers("a", "b")
    assert client.get(tea.run_id).result(60).ok and client.get(later.run_id).summary().starts_at == later.at
    client.get(later.run_id).cancel()
    assert [letter["data"]["answer"] for letter in fleet.store.letters("ann")] == ["Reminder: tea"]
    assert not model.requests
