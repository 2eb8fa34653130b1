"""Approval cards and questions in Telegram."""

import json

from jazz_workers.testing import Reply, call, wait_until
from jazz_workers.threads import call_in_thread

from support.scripts import use


def test_talking_and_approving_are_separate_rights_checked_at_every_press(rig, tg):
    rig.configure(telegram={"allow": [rig.ann], "approvers": [rig.bob, rig.eve]})
    bridge = rig.start("telegram")
    tg.write(rig.ann, '@jazz_bot call charge {"label": "rights"}', chat=rig.group)
    card = tg.await_button(rig.group, "Approve")
    assert "not allowed to decide" in tg.press(rig.ann, card, "Approve")
    tg.write(rig.bob, "say hello")
    tg.await_shown(rig.bob, "This bot is private")
    rig.fleet.submit("say another").result(60)  # With two runs, the prefix 0 names neither.
    for forged in ("approve:", "stop:0", "choose:" + card.buttons["Deny"][5:] + ":0", "x", "approve:\0"):
        assert "no longer does anything" in tg.press(rig.bob, card, data=forged)

    bridge.stop()
    rig.configure(telegram={"allow": [rig.ann], "approvers": [rig.bob]})
    rig.start("telegram")
    approve = card.buttons["Approve"]
    assert f"Your id is {rig.eve}" in tg.press(rig.eve, card, "Approve") and not rig.fleet.marks("rights")
    assert tg.press(rig.bob, card, "Approve") == ""
    assert "already approved by Bob" in tg.press(rig.bob, card, data=approve)
    tg.await_shown(rig.group, "Result: did rights")
    assert card.text.endswith("Approved by Bob.") and not card.buttons


def test_an_approver_gets_the_cards_of_another_persons_private_chat(rig, tg):
    rig.configure(telegram={"approvers": [rig.bob]})
    rig.start("telegram")
    tg.write(rig.ann, 'call charge {"label": "copied"}')
    copy, card = tg.await_button(rig.bob, "Approve"), tg.await_shown(rig.ann, "Waiting for ")
    assert not card.buttons
    assert "For Ann, I want to use charge" in copy.text and tg.press(rig.bob, copy, "Approve") == ""
    tg.await_shown(rig.ann, "Result: did copied")
    assert not copy.buttons and not card.buttons and len(tg.shown(rig.bob)) == 1


def test_a_sub_agents_card_names_it_and_always_lasts_for_the_conversation(rig, tg):
    rig.start("telegram")
    inner = json.dumps(
        {"task": 'call execute_command {"command": "touch a_b_c https://x.example/_y_"}', "name": "n" * 80}
    )
    tg.write(rig.ann, f"call spawn_subagent {inner}")
    card = tg.await_button(rig.ann, "Always")
    assert (
        f'The sub-agent "{"n" * 80}" wants to run this command' in card.text
        and "a_b_c https://x.example/_y_" in card.text
    )
    tg.press(rig.ann, card, "Always")
    tg.await_shown(rig.ann, "Result: Result:")
    tg.write(rig.ann, f"call spawn_subagent {inner}")
    tg.await_shown(rig.ann, "Result: Result:", count=2)


def test_a_long_diff_comes_as_a_file_and_a_decision_elsewhere_closes_its_card(rig, tg):
    rig.start("telegram")
    content = "".join(f"line <{n}> \u202e\n" for n in range(1000))
    tg.write(rig.ann, f"call write_file {json.dumps({'path': 'AGENTS.md', 'content': content})}")
    card = tg.await_button(rig.ann, "Approve")
    [(_, name, diff)] = tg.uploads
    assert (
        name == "write_file.diff" and "+line <999> \\u202e" in diff.decode() and "The full text is above" in card.text
    )
    rig.fleet.client.deny(rig.fleet.pending()[0].id, "too long")
    wait_until(
        lambda: card.text.endswith("Denied by this bot's owner: too long") and not card.buttons, "the card to close"
    )
    assert len(tg.uploads) == 1


def test_a_question_is_answered_by_a_button_or_in_words(rig, tg):
    rig.start("telegram")
    asking = f"call ask_user_question {json.dumps({'question': 'Which?', 'choices': ['Red', 'B' * 200]})}"
    tg.write(rig.ann, asking)
    card = tg.await_button(rig.ann, "Red")
    assert "B" * 200 in card.text
    tg.press(rig.ann, card, "Red")
    tg.await_shown(rig.ann, "Result: Red")
    tg.write(rig.ann, asking)
    tg.await_button(rig.ann, "Red")
    tg.write(rig.ann, "Green, please")
    tg.await_shown(rig.ann, "Result: Green, please")
    assert len(rig.runs_of(rig.ann)) == 2


def test_only_a_message_written_after_a_question_answers_it_even_for_a_run_from_elsewhere(rig, tg):
    early = tg.message(rig.ann, "say too early")
    run = rig.fleet.submit(
        'call ask_user_question {"question": "Which?"}',
        deliver=f"telegram:{rig.ann}",
        on_approval="wait",
        approvers=[f"telegram:{rig.ann}"],
    )
    rig.start("telegram")
    tg.await_shown(rig.ann, "Which?")
    tg.deliver(message=early)
    tg.await_shown(rig.ann, "too early")
    tg.write(rig.ann, "blue")
    assert run.result(60).answer == "Result: blue"


def test_a_run_from_the_command_line_is_approved_and_answered_in_a_chat(rig, tg):
    rig.model.script = [use(call("charge", label="delivered")), Reply("Paid.")]
    command = call_in_thread("test", lambda: rig.fleet.cli("run", "pay", "--deliver", f"telegram:{rig.ann}"))
    rig.fleet.pending()
    rig.start("telegram")
    card = tg.await_button(rig.ann, "Approve")
    assert "not allowed to decide" in tg.press(rig.bob, card, "Approve") and tg.press(rig.ann, card, "Approve") == ""
    done = command.result(60)
    assert done.stdout == "Paid.\n" and "no telegram bridge is running" in done.stderr
    tg.await_shown(rig.ann, "Paid.")
    assert len(tg.shown(rig.ann)) == 2


def test_an_address_to_deliver_to_must_be_an_id(fleet):
    for address in ("telegram:@ann", "slack:#general", "1001", "telegram:"):
        assert "--deliver: " in fleet.cli("run", "pay", "--deliver", address).stderr
