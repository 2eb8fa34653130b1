"""Cards that do not wear people out: shared ones, reasons, grants, reminders, and a message in place of a decision."""

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call, wait_until

from support.bridges import calling, obey
from support.scripts import use


def charges(*labels):
    return [use(*(call("charge", label=label) for label in labels)), "Done."]


def test_the_calls_of_one_step_share_a_card_and_can_be_decided_apart_or_together(rig, tg):
    rig.model.script = charges("one", "two", "three")
    rig.start("telegram")
    tg.write(rig.ann, "pay")
    card = tg.await_button(rig.ann, "Approve all")
    assert card.text.startswith("I want to do 3 things:") and tg.press(rig.bob, card, "Approve all").startswith(
        "You are not"
    )
    tg.press(rig.ann, card, "Deny 2")
    approve_the_rest = tg.await_button(rig.ann, "Approve the rest").buttons["Approve the rest"]
    assert tg.press(rig.ann, card, data=approve_the_rest) == ""
    rig.await_delivery(rig.ann)
    assert [bool(rig.fleet.marks(label)) for label in ("one", "two", "three")] == [True, False, True]
    assert [line for line in card.text.split("\n") if " by " in line] == [
        "Approved by Ann.",
        "Denied by Ann.",
        "Approved by Ann.",
    ]
    assert len(tg.shown(rig.ann)) == 2 and "already approved by Ann" in tg.press(rig.ann, card, data=approve_the_rest)


def test_approve_all_covers_only_what_its_card_shows_whole(rig, tg):
    labels = ["a", "b", "long" * 1000]
    rig.model.script = charges(*labels)
    rig.start("telegram")
    tg.write(rig.ann, "pay")
    shared, _ = tg.await_button(rig.ann, "Approve all"), tg.await_button(rig.ann, "Approve")
    tg.press(rig.ann, shared, "Approve all")
    rig.fleet.await_mark("b")
    assert [approval.arguments["label"] for approval in rig.fleet.client.approvals()] == labels[2:]


def test_a_card_in_a_group_names_and_notifies_its_approvers_and_reminds_them_once(rig, tg):
    rig.configure(telegram={"approvers": [rig.bob, rig.eve]})
    rig.model.script = charges("one", "two")
    rig.start("telegram")
    tg.write(rig.bob, "/help")
    tg.write(rig.ann, "@jazz_bot pay", chat=rig.group)
    card = tg.await_button(rig.group, "Approve all")
    assert card.text.startswith("For Ann, I want") and "Waiting for Bob or an approver, for 24 hours" in card.text
    reminders = rig.fleet.store[Key.approval_reminders]
    expires_ms = dict(rig.fleet.store[Key.approvals].zrange(0, -1, withscores=True))
    assert {expires_ms[id_] - at_ms for id_, at_ms in reminders.zrange(0, -1, withscores=True)} == {4 * 3_600_000}
    reminders.zadd(dict.fromkeys(expires_ms, 0))
    assert tg.await_shown(rig.group, "Still waiting for Bob").mentions == card.mentions == [str(rig.bob), str(rig.eve)]
    tg.press(rig.bob, card, "Deny all")
    rig.await_delivery(rig.ann)
    assert len(tg.shown(rig.group, "Still waiting")) == 1


def test_a_denial_carries_its_reason_also_from_an_approvers_own_chat(rig, tg):
    rig.configure(telegram={"approvers": [rig.bob]})
    rig.start("telegram")
    tg.write(rig.ann, calling("charge", label="never"))
    card = tg.await_shown(rig.ann, "Waiting for ")
    tg.write(rig.ann, "/deny I would rather not")
    tg.await_shown(rig.ann, "You are not allowed to decide")
    tg.write(rig.bob, "/deny wrong customer")
    tg.await_shown(rig.ann, f"Result: Denied by telegram:{rig.bob}: wrong customer.")
    assert card.text.endswith("Denied by Bob: wrong customer")
    tg.write(rig.bob, "/deny again")
    tg.await_shown(rig.bob, "No request of mine is waiting")


def test_an_approver_with_the_cards_of_several_people_says_which_and_can_take_a_grant_back(rig, tg):
    rig.configure(telegram={"allow": [rig.ann, rig.bob, rig.eve], "approvers": [rig.bob]})
    rig.start("telegram")
    for user in (rig.ann, rig.eve):
        tg.write(user, calling("charge", label=str(user)))
    of_ann, of_eve = tg.await_shown(rig.bob, "For Ann"), tg.await_shown(rig.bob, "For Eve")
    for user in (rig.ann, rig.eve):
        tg.await_shown(user, "Waiting for ")
    tg.write(rig.bob, "/deny too dear")
    tg.await_shown(rig.bob, "Several requests are waiting")
    tg.write(rig.bob, "/deny too dear", reply_to_message=tg.own(of_ann))
    tg.await_shown(rig.ann, "Result: Denied")
    tg.press(rig.bob, of_eve, "Always")
    tg.write(rig.bob, "/grants")
    listed = tg.await_shown(rig.bob, "For Eve in another chat, I may always use charge.")
    assert "<code>/grants</code><code> revoke" not in listed.raw["text"] and "revoke all</code>" in listed.raw["text"]
    tg.write(rig.bob, "/grants revoke all")
    wait_until(lambda: not rig.fleet.client.grants(), "the grant to go")


def test_a_wider_grant_is_shown_listed_and_taken_back(rig, tg):
    rig.start("telegram")
    tg.write(rig.ann, calling("execute_command", command="python3 -c 1"))
    card = tg.await_button(rig.ann, "Wider")
    tg.press(rig.ann, card, "Wider")
    rig.await_delivery(rig.ann)
    assert "Approved by Ann, for always." in card.text and 'any command that begins with "python3"' in card.text
    tg.write(rig.ann, calling("execute_command", command="python3 -c 2"))
    tg.await_shown(rig.ann, "Result:", 2)
    tg.write(rig.ann, "/grants")
    lines = tg.await_shown(rig.ann, "Granted by Ann").text.split("\n")
    tg.write(rig.ann, lines[1 + next(n for n, line in enumerate(lines) if "begins with" in line)])
    tg.await_shown(rig.ann, "I will ask again before I run any command")
    assert [grant.key for grant in rig.fleet.client.grants()] == ["execute_command:python3 -c 1"]
    tg.write(rig.ann, calling("execute_command", command="python3 -c 2"))
    tg.await_button(rig.ann, "Approve")


def test_a_message_withdraws_a_sub_agents_card_and_is_read_at_once(rig, tg):
    rig.model.script = lambda request: "Stopped that." if "never mind" in str(request.messages) else obey(request)
    rig.start("telegram")
    tg.write(rig.ann, calling("spawn_subagent", task=calling("charge", label="never")))
    card = tg.await_button(rig.ann, "Approve")
    approve = card.buttons["Approve"]
    tg.write(rig.ann, "never mind")
    tg.await_shown(rig.ann, "Stopped that.")
    assert card.text.endswith("Withdrawn: Ann wrote instead.") and len(rig.runs_of(rig.ann)) == 1
    assert "Withdrawn" in tg.press(rig.ann, card, data=approve) and not rig.fleet.marks("never")


def test_only_someone_who_may_decide_a_card_withdraws_it(rig, tg):
    rig.configure(telegram={"approvers": [rig.bob]})
    rig.start("telegram")
    tg.write(rig.bob, "/help")
    tg.write(rig.ann, f"@jazz_bot {calling('charge', label='never')}", chat=rig.group)
    card = tg.await_button(rig.group, "Approve")
    tg.write(rig.ann, "@jazz_bot say hurry", chat=rig.group)
    tg.await_shown(rig.group, "I will read your message once Bob has answered")
    assert card.buttons
    tg.write(rig.bob, "@jazz_bot say not like that", chat=rig.group)
    tg.await_shown(rig.group, "not like that")
    assert card.text.endswith("Withdrawn: Bob wrote instead.") and not rig.fleet.marks("never")
    assert "an approver sent a message instead of deciding" in str(rig.model.requests[-1].messages)


def test_a_message_leaves_the_card_of_a_run_from_elsewhere_open(rig, tg):
    rig.fleet.submit(
        calling("charge", label="later"), deliver=f"telegram:{rig.ann}", on_approval="wait", approval_policy="read-only"
    )
    rig.start("telegram")
    card = tg.await_button(rig.ann, "Approve")
    tg.write(rig.ann, "say hello")
    tg.await_shown(rig.ann, "hello")
    assert card.buttons and card.text.startswith("For this bot's owner, the agent general wants to use charge")
