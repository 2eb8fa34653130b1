"""What the console says and does when Redis or the server is away, or a reply is lost."""

import re
import signal

import pytest
from playwright.sync_api import expect

from jazz_workers.testing import call

from support.browser import NEEDS_A_BROWSER, card, go, lose_next_reply, press, timeline
from support.scripts import events_of, then_report

pytestmark = NEEDS_A_BROWSER


@pytest.mark.parametrize("part", ["redis", "serve"])
@pytest.mark.processes
def test_a_hang_is_said_in_sight_and_a_press_stays_pending_through_it(fleet, page, ask_to_charge, part):
    approvals = ask_to_charge("first", "second", "third", "fourth")
    go(page, "approvals")
    last = card(page, "fourth")
    last.scroll_into_view_if_needed()
    process = fleet.redis if part == "redis" else fleet.processes["serve"]
    process.signal(signal.SIGSTOP)
    try:
        press(last, "Approve")
        expect(last).to_contain_text('Approving charge(label: "fourth")…')
        expect(last.get_by_role("button", name="Deny")).to_be_disabled()
        expect(page.locator("#offline")).to_contain_text(re.compile("does not answer.*may be as old as"))
        expect(page.locator("#offline")).to_be_in_viewport()
    finally:
        process.signal(signal.SIGCONT)
    expect(last).to_have_attribute("data-outcome", "approved")
    expect(page.locator("#offline")).to_be_empty()
    assert [each.id for each in fleet.client.approvals()] == [each.id for each in approvals[:3]]


@pytest.mark.processes
def test_an_inbox_that_cannot_be_read_does_not_look_empty(fleet, page, ask_to_charge):
    ask_to_charge("first")
    fleet.redis.kill()
    page.keyboard.press("a")
    expect(page.locator("#offline")).to_contain_text("Redis")
    assert not page.get_by_text("Nothing waits").is_visible()
    fleet.start_redis()
    card(page, "first")
    expect(page.locator("#offline")).to_be_empty()


def test_a_decision_whose_request_or_reply_is_lost_says_what_became_of_it(fleet, page, ask_to_charge):
    ask_to_charge("first")
    go(page, "approvals")
    first = card(page, "first")
    page.route("**/approve", lambda route: route.abort(), times=1)
    press(first, "Approve")
    expect(first).to_contain_text("Your approval has not arrived")
    lose_next_reply(page, "approvals/.*/approve")
    press(first, "Approve")
    expect(first).to_contain_text("Approved by operator")
    assert fleet.await_mark("first")


def test_a_decision_that_another_has_beaten_says_so(fleet, page, ask_to_charge):
    [approval] = ask_to_charge("first")
    go(page, "approvals")
    page.route("**/deny", lambda route: (fleet.client.approve(approval.id), route.continue_()))
    press(card(page, "first"), "Deny")
    expect(page.locator(".outcome")).to_contain_text("Your denial came too late. Approved by operator")


def test_a_lost_correction_is_not_taken_for_anothers(fleet, page, ask_to_charge):
    [approval] = ask_to_charge("first")
    go(page, "approvals")
    page.route(
        "**/approve", lambda route: (fleet.client.approve(approval.id, arguments={"label": "theirs"}), route.abort())
    )
    press(card(page, "first"), "Correct…")
    page.get_by_role("dialog").get_by_label("label").fill("mine")
    press(page, "Approve as corrected")
    expect(page.locator(".outcome")).to_contain_text(
        'came too late. Approved by operator, corrected to label: "theirs"'
    )


def test_a_decision_stays_pending_under_other_filters_and_on_other_pages(fleet, page, ask_to_charge):
    [approval] = ask_to_charge("first")
    go(page, "approvals")
    page.route("**/approve", lambda route: None)
    press(card(page, "first"), "Approve")
    page.get_by_role("radio", name="For me").check()
    expect(page.locator(".outcome")).to_contain_text("Approving")
    go(page, f"runs/{approval.run_id}")
    expect(page.locator("aside .outcome")).to_contain_text("Approving")
    page.reload()
    expect(page.locator(".outcome")).to_contain_text("Your earlier approval may yet arrive")


def test_silence_is_said_within_three_seconds_of_the_pages_clock(page):
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    with page.expect_response("**/healthz") as last_answer:
        page.reload()
    last_answer.value.finished()
    expect(page.get_by_text("There are no runs yet.")).to_be_visible()
    page.route("**/healthz", lambda route: None)
    assert page.locator("#offline").inner_text() == ""
    for _ in range(30):
        page.clock.run_for(100)
    assert "does not answer" in page.locator("#offline").inner_text()


def test_start_steer_and_fork_happen_once_after_a_lost_reply(fleet, model, page):
    def send_twice(path, button):
        lose_next_reply(page, path)
        press(page, button)
        expect(page.locator(".problem:visible")).to_contain_text("No reply came from the server. It is not known")
        press(page, button)

    model.script = then_report(call("peek", label="held", hold=True))
    fleet.start_workers()
    press(page, "New run")
    page.get_by_label("Workspace").wait_for()
    page.get_by_role("dialog").get_by_label("Task").fill("the task")
    send_twice("runs", "Start")
    expect(page.get_by_role("heading", name="the task")).to_be_visible()
    [run] = [fleet.client.get(each.run_id) for each in fleet.client.runs()]

    for _ in range(2):  # Once it has been accepted, the same words are a new message.
        page.get_by_label("Message to the run").fill("be brief")
        send_twice("runs/.*/steer", "Steer")
        expect(page.get_by_label("Message to the run")).to_have_value("")
    fleet.release("held")
    assert run.result(60).ok and len(events_of(run, "steered")) == 2

    press(page, "Fork from step 1")
    send_twice("runs/.*/fork", "Fork")
    expect(page.get_by_role("link", name=run.id)).to_be_visible()
    assert len(fleet.client.runs()) == 2


def test_a_task_that_is_changed_after_a_lost_reply_is_the_one_that_opens(fleet, page):
    press(page, "New run")
    task = page.get_by_role("dialog").get_by_label("Task")
    task.fill("the old task")
    lose_next_reply(page, "runs")
    press(page, "Start")
    expect(page.get_by_role("dialog")).to_contain_text("Once changed, it counts as another")
    task.fill("the new task")
    press(page, "Start")
    expect(timeline(page)).to_contain_text("the new task")


def test_typing_into_a_field_that_goes_is_no_shortcut_and_the_text_comes_back(fleet, page):
    run = fleet.submit()
    go(page, f"runs/{run.id}")
    page.get_by_label("Message to the run").press_sequentially("please ")
    page.evaluate("document.querySelector('.composer').remove()")
    page.keyboard.type("refund an order")
    assert page.url.endswith(run.id) and page.get_by_role("dialog").count() == 0
    page.reload()
    expect(page.get_by_label("Message to the run")).to_have_value("please ")

    run.cancel()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    press(page, "Steer")
    expect(page.locator(".composer")).to_contain_text("has finished, and did not get the message")
    expect(page.get_by_label("Message to the run")).to_have_value("please ")


def test_hidden_tabs_leave_connections_for_others(fleet, page):
    run = fleet.submit("in many tabs")
    for _ in range(7):
        tab = page.context.new_page()
        tab.goto(f"{page.url}/{run.id}")
        expect(timeline(tab)).to_contain_text("in many tabs")
        tab.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
        tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
