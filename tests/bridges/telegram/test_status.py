"""The status message of a run in Telegram, and its Stop button."""

import itertools

from jazz_workers.testing import Reply


def test_a_status_with_a_stop_button_comes_first_and_the_answer_takes_its_place(rig, paced_tg):
    tg = paced_tg
    rig.start("telegram")
    tg.write(rig.ann, 'call peek {"label": "status", "hold": true}')
    assert tg.await_button(rig.ann, "Stop").text.startswith("running peek · $0.00")
    tg.write(rig.ann, "/status")
    tg.await_shown(rig.ann, "call peek")
    assert rig.delivery_of(rig.ann).status == "pending"
    rig.fleet.release("status")
    rig.await_delivery(rig.ann)
    assert [m.text for m in tg.shown(rig.ann)][1:] == ["Result: did status"]
    times = [at for method, _, at in tg.calls if method in ("sendMessage", "editMessageText")]
    assert all(later - earlier >= 1 for earlier, later in itertools.pairwise(times))
    shown = rig.fleet.cli("runs", "show", rig.runs_of(rig.ann)[0].run_id).stdout
    assert f"delivery   to telegram:{rig.ann}: delivered" in shown


def test_only_whoever_asked_can_stop_a_run(rig, tg):
    rig.start("telegram")
    tg.write(rig.ann, '@jazz_bot call charge {"label": "never"}', chat=rig.group)
    status, card = tg.await_button(rig.group, "Stop"), tg.await_button(rig.group, "Approve")
    assert "Only the person who made this request" in tg.press(rig.bob, status, "Stop")
    tg.write(rig.bob, "/stop", chat=rig.group)
    tg.await_shown(rig.group, "Only the person who made this request")
    assert tg.press(rig.ann, status, "Stop") == ""
    tg.await_shown(rig.group, "Stopped.")
    assert "Withdrawn" in card.text and not card.buttons


def test_a_failure_is_never_silent(rig, tg):
    rig.start("telegram")
    tg.write(rig.ann, "fail")
    notice = tg.await_shown(rig.ann, "I could not finish").text
    assert "key for the model's provider is missing or refused. Tell this bot's owner" in notice


def test_the_status_is_silent_and_says_when_the_provider_is_down(rig, tg):
    rig.model.script = lambda _: Reply("overloaded", status=503, headers={"Retry-After": "60"})
    rig.start("telegram")
    tg.write(rig.ann, "hello")
    assert tg.await_shown(rig.ann, "provider").raw["disable_notification"] == "true"
