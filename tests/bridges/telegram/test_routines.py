"""Routines, recurring reminders and wake triggers, as someone in a chat meets them."""

import time

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import wait_until

from support.bridges import calling


def make_routine(rig, tg, prompt, user=None, **more):
    user = user or rig.ann
    tg.write(user, calling("add_routine", schedule="every weekday at 8", prompt=prompt, **more))
    card = tg.await_button(user, "Approve")
    asked = card.text
    assert list(card.buttons) == ["Approve", "Deny"]
    tg.press(user, card, "Approve")
    rig.await_delivery(user)
    [name] = rig.fleet.store[Key.routines, f"telegram:{user}"].smembers()
    return name, asked


def fire(rig, name):
    """Start the routine's next run now, and return it."""
    before = rig.fleet.store[Key.schedule, name].hget("last_run")
    rig.make_due(name)
    wait_until(lambda: rig.fleet.store[Key.schedule, name].hget("last_run") != before, "the routine")
    return rig.fleet.client.get(rig.fleet.store[Key.schedule, name].hget("last_run"))


def test_a_routine_is_approved_once_under_any_policy_with_its_times_prompt_and_budget(rig, tg):
    rig.fleet.add_agent("bold", "Go.", approval_policy="high-risk", max_cost_usd=0.2)
    rig.configure(agent="bold")
    rig.fleet.client.timezone("Asia/Tokyo", principal=f"telegram:{rig.ann}")
    rig.start("telegram")
    name, asked = make_routine(rig, tg, "say Good morning", max_cost_usd=5)
    assert "When: at 08:00 on Monday through Friday (Asia/Tokyo)\nBudget: up to $0.2 a run" in asked
    assert "Task: say Good morning" in asked
    run = fire(rig, name).result(60)
    assert (run.principal, run.agent, run.conversation_id) == (f"telegram:{rig.ann}", "bold", None)
    assert rig.fleet.store[Key.run, run.run_id].hget("max_cost_nanousd") == "200000000"
    rig.await_delivery(rig.ann)
    assert tg.shown(rig.ann)[-1].text == "Good morning"


def test_a_routine_asks_as_its_maker_would_and_always_lasts_for_that_routine(rig, tg):
    rig.start("telegram")
    name, _ = make_routine(rig, tg, calling("charge", label="daily"))
    fire(rig, name)
    card = tg.await_button(rig.ann, "Always")
    assert card.text.startswith('For your routine "call charge') and not rig.fleet.marks("daily")
    tg.press(rig.ann, card, "Always")
    tg.await_shown(rig.ann, "Result: did daily")
    assert fire(rig, name).result(60).answer == "Result: did daily"
    tg.write(rig.ann, "/grants")
    tg.await_shown(rig.ann, "in the routine")
    rig.fleet.client.erase(principal=f"telegram:{rig.ann}")
    assert name not in rig.fleet.store.everything() and "Ann" not in rig.fleet.store.everything()


def test_a_watch_with_nothing_to_say_stays_silent(rig, tg):
    rig.start("telegram")
    name, _ = make_routine(rig, tg, "say **NO_REPLY**")
    calls = len([method for method, *_ in tg.calls if method != "getUpdates"])
    fire(rig, name).result(60)
    rig.await_delivery(rig.ann)
    assert len([method for method, *_ in tg.calls if method != "getUpdates"]) == calls


def test_routines_and_wake_triggers_are_listed_and_cancelled_after_new_by_their_owner_alone(rig, tg):
    rig.start("telegram")
    make_routine(rig, tg, "the briefing")
    tg.write(rig.ann, calling("add_wake_trigger", when="2h", prompt="the oven"))
    tg.press(rig.ann, tg.await_button(rig.ann, "Approve"), "Approve")
    tg.await_shown(rig.ann, "Result: Set for", 2)
    tg.write(rig.ann, "/new")
    tg.await_shown(rig.ann, "What I am set to do later stays")
    tg.write(rig.ann, "/routines")
    cancels = [line for line in tg.await_shown(rig.ann, "Next: ").text.split("\n") if line.startswith("/")]
    for count, (command, text) in enumerate(zip(cancels, ("the briefing", "the oven"), strict=True), 1):
        tg.write(rig.bob, command)
        tg.await_shown(rig.bob, "no such routine", count)
        tg.write(rig.ann, command)
        tg.await_shown(rig.ann, f"Cancelled: {text}")
    tg.write(rig.ann, "/routines")
    tg.await_shown(rig.ann, "There are no routines here")


def test_a_routine_that_keeps_failing_says_so_once(rig, tg):
    rig.start("telegram")
    name, _ = make_routine(rig, tg, "fail")
    for _ in range(2):
        fire(rig, name).result(60)
        rig.await_delivery(rig.ann)
    [notice] = tg.shown(rig.ann, "I could not finish")
    assert notice.text.endswith("To cancel it, send /routines.")


def test_a_groups_routines_are_seen_by_all_and_cancelled_by_their_maker_or_an_approver(rig, tg):
    rig.configure(telegram={"allow": [rig.ann, rig.bob, rig.eve], "approvers": [rig.bob]})
    rig.start("telegram")
    tg.write(rig.ann, "/remind every hour water the plants", chat=rig.group)
    tg.await_shown(rig.group, "I will remind you")
    rig.make_due(*rig.fleet.store[Key.schedules].smembers())
    assert tg.await_shown(rig.group, "For Ann. Reminder: water").mentions == [str(rig.ann)]
    for user, said, reply in [
        (rig.eve, "/routines", "Ann's reminder every hour: water the plants"),
        (rig.eve, "/routines cancel plants", "Only the person who made it"),
        (rig.bob, "/routines cancel plants", "Cancelled: water the plants"),
    ]:
        tg.write(user, said, chat=rig.group)
        tg.await_shown(rig.group, reply)


def test_a_request_that_is_read_late_means_what_it_meant_when_it_was_sent(rig, tg):
    tg.write(rig.ann, "/remind me in 20 minutes to turn off the oven", date=round(time.time()) - 7200)
    rig.start("telegram")
    tg.await_shown(rig.ann, "Reminder: turn off the oven")


def test_the_agent_lists_and_cancels_routines(rig, tg):
    rig.start("telegram")
    name, _ = make_routine(rig, tg, "the briefing")
    tg.write(rig.ann, calling("list_routines"))
    tg.await_shown(rig.ann, f"Result: {name} at 08:00")
    tg.write(rig.ann, calling("cancel_routine", id=name))
    tg.await_shown(rig.ann, "Result: Cancelled.")
    assert not rig.fleet.store.find(Key.schedule)


@pytest.mark.parametrize("answer", ["the secret news", "NO_REPLY"])
def test_a_routine_ends_once_its_maker_is_no_longer_allowed(rig, tg, answer):
    bridge = rig.start("telegram")
    name, _ = make_routine(rig, tg, f"say {answer}")
    bridge.stop()
    rig.configure(telegram={"allow": [rig.bob]})
    rig.start("telegram")
    rig.make_due(name)
    tg.await_shown(rig.ann, "its maker may no longer use this bot")
    assert not rig.fleet.store.find(Key.schedule) and answer not in [m.text for m in tg.shown(rig.ann)]


def test_a_reminder_recurs_and_says_that_it_stays_when_the_zone_changes(rig, tg):
    rig.start("telegram")
    tg.write(rig.ann, "/remind me every day at 9 to take the pill")
    tg.await_shown(rig.ann, "I will remind you at 09:00 every day")
    [name] = rig.fleet.store[Key.schedules].smembers()
    for count in (1, 2):
        fire(rig, name)
        tg.await_shown(rig.ann, "Reminder: take the pill", count)
    tg.write(rig.ann, "/timezone Asia/Tokyo")
    tg.await_shown(rig.ann, "stay at the moments they were set for")
    assert not rig.model.requests


def test_no_one_is_asked_about_a_call_that_cannot_work(rig, tg):
    rig.configure(tables={"time": {"max_routines": 0}})
    rig.restart_workers()
    rig.start("telegram")
    for message, error in [
        (calling("add_wake_trigger", when="at some point", prompt="x"), "one clear time"),
        (calling("add_wake_trigger", when="in 99 weeks", prompt="x"), "more than 366d ahead"),
        (calling("add_routine", schedule="every so often", prompt="x"), "how often"),
        (calling("add_routine", schedule="every 10s", prompt="x"), "shortest interval is every minute"),
        (calling("add_routine", schedule="every hour", prompt="x"), "which is the limit"),
        (calling("web_fetch", url=rig.slack.url.replace("127.0.0.1", "localhost")), "private address"),
        (calling("ask_peer", peer="nobody", question="x"), "there is no peer"),
    ]:
        tg.write(rig.ann, message)
        assert tg.await_shown(rig.ann, error).text.startswith("Result: Error")
    assert not rig.fleet.store.find(Key.approval)
