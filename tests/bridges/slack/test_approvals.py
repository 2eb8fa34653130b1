"""Approval cards and questions in Slack."""

import json

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import wait_until

from support.chats import Refusal


@pytest.mark.slow
def test_one_mention_is_one_run_however_it_arrives_and_is_approved_in_its_thread(rig, slack, start):
    event = slack.event(rig.u_ann, '<@UBOT> call charge {"label": "slack &amp; co"}', rig.channel, "app_mention")
    for _ in range(2):
        start()
        assert slack.deliver(event) and slack.deliver(event | {"type": "message", "channel_type": "channel"})
    for other in ({"bot_id": "B2"}, {"subtype": "message_changed"}, {"user": "UBOT"}):
        assert slack.deliver(event | {"ts": slack.stamp(), "type": "message"} | other)
    card = slack.await_button(rig.channel, "Approve")
    assert "not on this bot's list" in slack.press(rig.u_eve, card, "Approve")
    assert (
        "not allowed to decide" in slack.press(rig.u_bob, card, "Deny")
        and slack.press(rig.u_ann, card, "Approve") == ""
    )
    assert slack.await_shown(rig.channel, "Result: did slack & co").thread == card.thread == event["ts"]
    assert not card.buttons and len(rig.runs_of(rig.u_ann)) == 1


@pytest.mark.parametrize(("times", "may_upload"), [(420, True), (4000, True), (4000, False)])
@pytest.mark.slow
def test_an_approver_always_sees_the_whole_command(rig, slack, times, may_upload):
    command = "touch '<!here>" + "a&b>c; " * times + "'"
    if not may_upload:
        slack.upset(lambda method, _: method.startswith("files."), Refusal("missing_scope", 403), times=99)
    rig.start("slack")
    slack.write(rig.u_ann, f"call execute_command {json.dumps({'command': command}).replace('<', '&lt;')}", rig.dm)
    card = slack.await_button(rig.dm, "Deny")
    seen = [data.decode() for _, _, data in slack.uploads] + [" ".join(message.text for message in slack.shown(rig.dm))]
    assert any(command in text for text in seen) and len(slack.uploads) == (times > 420 and may_upload)
    slack.press(rig.u_ann, card, "Deny")
    wait_until(lambda: "Denied by Ann." in card.text and not card.buttons, "the card to close")


def test_a_reply_in_the_thread_of_a_question_answers_it_and_a_bystander_is_left_alone(rig, slack):
    choices = [f"{n}{'я' * 190}" for n in range(10)]
    asking = f"call ask_user_question {json.dumps({'question': 'Which?', 'choices': choices})}"
    run = rig.fleet.submit(asking, deliver=f"slack:{rig.channel}", on_approval="wait", approvers=[f"slack:{rig.u_ann}"])
    rig.start("slack")
    slack.upset(lambda method, _: method == "auth.test", Refusal("service_unavailable", 503))
    card = slack.await_shown(rig.channel, "Reply in this thread, and mention me.")
    wait_until(lambda: rig.fleet.store.find(Key.remembered, "slack", "questions:*"), "the card to be noted")
    slack.write(rig.u_eve, "nice one", rig.channel, thread_ts=card.id)
    slack.write(rig.u_ann, "<@UBOT> blue", rig.channel, thread_ts=card.id)
    assert run.result(60).answer == "Result: blue" and choices[-1] in slack.uploads[0][2].decode()
    assert slack.shown(rig.channel, "This bot is private") == []


@pytest.mark.slow
def test_a_member_of_a_user_group_approves_for_as_long_as_they_are_in_it(rig, slack, monkeypatch):
    monkeypatch.setattr("jazz_bridges.slack.directory.KEEP_MEMBERS_S", 0)
    slack.groups["S01"] = [rig.u_eve]
    rig.configure(slack={"approvers": ["S01"]})
    rig.start("slack")
    slack.write(rig.u_ann, '<@UBOT> call charge {"label": "by group"}', rig.channel)
    card = slack.await_button(rig.channel, "Approve")
    assert card.mentions == ["S01"] and "not allowed to decide" in slack.press(rig.u_bob, card, "Approve")
    slack.groups["S01"] = [rig.u_bob]
    assert "not on this bot's list" in slack.press(rig.u_eve, card, "Approve")
    assert slack.press(rig.u_bob, card, "Approve") == ""
    slack.await_shown(rig.channel, "Result: did by group")
    assert card.text.endswith("Approved by Bob.")


@pytest.mark.slow
def test_a_user_group_that_cannot_be_listed_is_named_as_the_cause(rig, slack):
    slack.upset(lambda method, _: method.startswith("usergroups."), Refusal("missing_scope", 403), times=99)
    rig.configure(slack={"approvers": ["S01"]})
    rig.start("slack")
    slack.write(rig.u_ann, '<@UBOT> call charge {"label": "never"}', rig.channel)
    card = slack.await_button(rig.channel, "Approve")
    assert "I cannot read who is in" in slack.press(rig.u_eve, card, "Approve") and not rig.fleet.marks("never")
