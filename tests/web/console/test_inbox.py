import re
import time

import pytest
from playwright.sync_api import expect

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call, wait_until

from support.browser import MARKUP, NEEDS_A_BROWSER, card, go, press, timeline
from support.scripts import then_report, use

pytestmark = NEEDS_A_BROWSER


def places(page):
    return [button.bounding_box() for button in page.locator(".approval button").all()]


def statuses(fleet, approvals):
    return [fleet.client.approval(approval.id).status for approval in approvals]


def test_keys_that_were_meant_for_a_card_decided_elsewhere_decide_no_other(fleet, browsers, ask_to_charge):
    approvals = ask_to_charge("first", "second")
    mine, theirs = browsers("approvals"), browsers("approvals")
    first, second = card(mine, "first"), card(mine, "second")
    mine.keyboard.press("j")
    press(card(theirs, "first"), "Deny")
    expect(first).to_contain_text(re.compile(r"Denied by operator at \d+ \w+ \d{4}, [\d:]+ \w+"))

    expect(first).to_be_focused()
    for key in ("Control+Enter", "Tab", "Tab"):
        mine.keyboard.press(key)
    expect(first.get_by_role("button", name="Approve")).to_be_focused()
    mine.keyboard.press("Enter")
    mine.keyboard.press("j")
    expect(second).to_be_focused()
    assert statuses(fleet, approvals) == ["denied", "pending"]

    mine.keyboard.press("Control+Backspace")
    expect(mine.locator("#toast")).to_have_text('Denied charge(label: "second"), for “Charge second”.')
    expect(second).to_be_focused()
    assert statuses(fleet, approvals) == ["denied", "denied"] and fleet.labels() == []


@pytest.mark.parametrize("size", [(1280, 800), (375, 740)], ids=["desktop", "phone"])
def test_nothing_moves_under_a_resting_mouse(fleet, browsers, ask_to_charge, size):
    approvals = ask_to_charge("first", "second")
    mine = browsers("approvals", viewport={"width": size[0], "height": size[1]})
    first = card(mine, "first")
    first.get_by_role("button", name="Approve").hover()
    before = places(mine)

    press(card(browsers("approvals"), "first"), "Deny")
    approvals += ask_to_charge("third")
    expect(first).to_contain_text("Denied by operator")
    expect(mine.get_by_role("button", name="Show 1 new")).to_be_visible()
    assert places(mine) == before
    mine.mouse.down()
    mine.mouse.up()

    mine.keyboard.press("u")
    expect(mine.locator(".preview")).to_contain_text(["second", "third"])
    expect(card(mine, "third")).to_be_focused()
    assert statuses(fleet, approvals) == ["denied", "pending", "pending"]
    mine.keyboard.press("Control+Enter")
    expect(mine.locator(".approval").last).to_contain_text('You approved charge(label: "third")')
    assert fleet.await_mark("third") and fleet.labels() == ["third"]


def test_a_card_takes_no_press_at_the_moment_it_appears(fleet, page, ask_to_charge):
    go(page, "approvals")
    expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    page.evaluate("""new MutationObserver(() => document.querySelector("[name=approve]")?.click())
        .observe(document.querySelector(".approvals > .stack"), {childList: true})""")
    approvals = ask_to_charge("first")
    card(page, "first")
    assert statuses(fleet, approvals) == ["pending"]


def test_a_card_counts_down_and_expires_in_its_place_even_with_no_worker(fleet, page, ask_to_charge):
    def expire_in(seconds):
        at_ms = int((time.time() + seconds) * 1000)
        fleet.store[Key.approval, approval.id].hset("expires_at", at_ms)
        fleet.store[Key.approvals].zadd({approval.id: at_ms})

    [approval] = ask_to_charge("first")
    next(iter(fleet.workers.values())).kill()
    expire_in(59)
    go(page, "approvals")
    outcome = card(page, "first").locator(".outcome")
    expect(outcome).to_have_text(re.compile(r"Expires in \d+ s"))
    expect(outcome).not_to_have_text(outcome.inner_text())
    expire_in(-1)
    expect(outcome).to_contain_text("which counts as a denial")
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()


def test_the_key_that_approves_does_nothing_else_and_nothing_out_of_sight(fleet, page, ask_to_charge):
    approvals = ask_to_charge("first", "second", "third", "fourth", "fifth")
    go(page, "approvals")
    first = card(page, "first")
    for control in (first.get_by_label("Reason"), first.get_by_role("button", name="Deny")):
        control.press("Control+Enter")
    page.keyboard.press("?")
    page.keyboard.press("Control+Enter")
    page.keyboard.press("Escape")
    first.focus()
    page.evaluate("scrollTo(0, 10000)")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("Nothing was decided")
    expect(first.get_by_role("button", name="Approve")).to_be_in_viewport()
    assert set(statuses(fleet, approvals)) == {"pending"}


def test_on_a_phone_a_runs_approval_does_not_move_the_field_that_is_in_use(fleet, model, browsers):
    model.script = [use(call("peek", label="held", hold=True)), use(call("charge", label="card"))]
    fleet.start_workers()
    run = fleet.submit(approval_policy="read-only", on_approval="wait")
    page = browsers(f"runs/{run.id}", viewport={"width": 375, "height": 740})
    field = page.get_by_label("Message to the run")
    field.fill("wait")
    place = field.bounding_box()
    fleet.release("held")
    card(page, "card")
    assert field.bounding_box() == place
    press(page, "↓ Something waits for you")
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()


def test_typing_goes_on_in_a_card_that_closes_and_is_kept(fleet, page, ask_to_charge):
    [approval] = ask_to_charge("first")
    go(page, "approvals")
    reason = card(page, "first").get_by_label("Reason")
    reason.press_sequentially("wrong ")
    fleet.client.approve(approval.id)
    expect(page.locator(".approval")).to_contain_text("Approved by operator")
    page.keyboard.type("card, refuse\n")
    expect(reason).to_have_value("wrong card, refuse")
    assert page.url.endswith("#/approvals")


def test_a_correction_changes_only_what_was_touched(fleet, model, page):
    arguments = {"order": 2**63 - 1, "amount": 900, "note": "a\r\nb", "items": ["lamp"]}
    model.script = then_report(call("refund", **arguments))
    fleet.start_workers()
    run = fleet.submit("Refund the lamp", agent="support", on_approval="wait")
    go(page, f"runs/{run.id}")
    expect(card(page, "lamp")).to_contain_text("it is over $500")
    press(page, "Correct…")
    dialog = page.get_by_role("dialog")
    for amount, problem in [("9O", "amount should be a number"), ('"90"', "do not fit refund")]:
        dialog.get_by_label("amount").fill(amount)
        press(dialog, "Approve as corrected")
        expect(dialog.get_by_role("alert")).to_contain_text(problem)
    dialog.get_by_label("amount").fill("90.5")
    page.keyboard.press("Escape")
    press(page, "Correct…")
    dialog.get_by_label("method").select_option("voucher")
    press(dialog, "Approve as corrected")

    assert run.result(60).ok and fleet.labels() == [repr((2**63 - 1, 90.5, "voucher", "a\r\nb", True, ["lamp"]))]
    for said in (
        "large_refunds wants a person to see this call",
        '"amount": 90.5',
        "A hook changed its result",
    ):
        expect(timeline(page)).to_contain_text(said)
    expect(page.locator(".tool summary")).to_contain_text("amount: 90.5")
    expect(page.locator(".outcome")).to_contain_text('corrected to amount: 90.5, method: "voucher"')


def test_all_of_many_can_be_reached_and_filtered(fleet, model, page):
    model.script = lambda r: then_report(*(call("charge", label=f"{r.prompt}-{n}-") for n in range(21)))(r)
    fleet.start_workers()
    for name in "abcdefghij":
        fleet.submit(name, approval_policy="read-only", on_approval="wait")
    label = fleet.pending(210)[-1].arguments["label"]
    go(page, "approvals")
    expect(page.get_by_text("210 waiting")).to_be_visible()
    for others in (160, 110, 60, 10):
        press(page, f"Show more of the other {others}")
    expect(page.locator(".approval")).to_have_count(210)
    page.reload()
    expect(page.locator(".approval")).to_have_count(50)
    fleet.submit("k", approval_policy="read-only", on_approval="wait")
    press(page, "Show 21 new")
    expect(page.locator(".approval:focus")).to_contain_text("k-")
    page.get_by_label("Search").fill(label)
    expect(page.locator(".approval")).to_have_count(1)
    page.reload()
    expect(page.locator(".preview")).to_contain_text([label])
    page.get_by_role("radio", name="Questions").check()
    expect(page.get_by_text("Nothing that waits passes these filters.")).to_be_visible()


def test_a_card_says_whose_it_is_and_has_only_the_buttons_of_its_token(fleet, model, browsers):
    asks = [call("charge", label="card"), call("ask_user_question", question=MARKUP, choices=["yes"])]
    delegate = then_report(call("spawn_subagent", task="part", name="Cashier"))
    model.script = lambda request: (then_report(*asks) if request.prompt == "part" else delegate)(request)
    fleet.add_agent("desk", "Help.", tools=["charge", "ask_user_question", "spawn_subagent"])
    fleet.start_workers()
    acme = fleet.client.tenant("acme")
    acme.submit("Pay the rent", agent="desk", principal="alice", approvers=["bob"], approval_policy="low-risk")
    fleet.pending(2)

    def buttons_of(principal, can):
        secret = fleet.client.tenant("acme", principal=principal).create_token(can=can).secret
        page = browsers("approvals", secret)
        expect(page.locator(".approval")).to_contain_text(
            [re.compile("Cashier.*Pay the rent.*desk.*alice of acme")] * 2
        )
        expect(page.get_by_role("link", name="Fleet")).to_be_hidden()
        assert page.locator(".approval a").count() == (2 if principal == "alice" else 0)
        return set(page.locator(".approval button").all_inner_texts())

    assert buttons_of("alice", "run,read,approve") == {"yes", "Answer"}
    assert buttons_of("bob", "read") == set()
    assert buttons_of("bob", "read,approve") == {"Approve", "Always", "Correct…", "Deny"}


def test_a_grant_can_be_seen_and_revoked(fleet, page, ask_to_charge):
    ask_to_charge("first")
    go(page, "approvals")
    press(card(page, "first"), "Always")
    [grant] = wait_until(fleet.client.grants, "the grant")
    page.get_by_role("link", name="Grants").click()
    expect(page.get_by_role("listitem")).to_contain_text(f"Any call of {grant.key}")
    press(page, "Revoke")
    press(page, "Revoke it")
    expect(page.get_by_text("Nothing has been granted.")).to_be_visible()
    assert fleet.client.grants() == []
