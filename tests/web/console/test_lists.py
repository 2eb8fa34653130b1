"""The list of runs, and conversations."""

import re
from datetime import date, timedelta

from playwright.sync_api import expect

from jazz_workers.testing import call

from support.browser import NEEDS_A_BROWSER, card, go, press
from support.scripts import said_by_user, use

pytestmark = NEEDS_A_BROWSER


def test_filters_are_in_the_address_and_back_returns_to_the_same_place(fleet, page):
    fleet.add_agent("other", "Go.")
    for number in range(70):
        fleet.submit(f"task {number}.", agent="other")
    fleet.submit("task of another agent").cancel()
    page.get_by_role("radio", name="Failed").check()
    expect(page.get_by_text("No run passes these filters.")).to_be_visible()
    page.get_by_role("radio", name="Cancelled").check()
    expect(page.locator("a.item")).to_have_count(1)

    page.get_by_role("radio", name="All").check()
    page.reload()
    page.get_by_label("Agent").select_option("other")
    page.get_by_label("Search").fill("task")
    page.get_by_label("To", exact=True).fill(date.today().isoformat())
    page.wait_for_url(re.compile("agent=other.*search=task"))
    press(page, "Show older runs")
    row = page.locator("a.item", has_text="task 5.")
    expect(row).to_contain_text("no worker serves it")
    row.scroll_into_view_if_needed()
    place = row.bounding_box()["y"]
    row.click()
    expect(page.get_by_text("No worker serves the queue default")).to_be_visible()
    fleet.submit("task that is new", agent="other")
    page.go_back()
    expect(row).to_be_focused()
    assert abs(row.bounding_box()["y"] - place) < 1

    page.get_by_label("From").fill((date.today() + timedelta(days=1)).isoformat())
    expect(page.get_by_text("No run passes these filters.")).to_be_visible()


def test_a_run_can_be_deleted_and_its_other_viewers_are_told(fleet, browsers):
    run = fleet.submit("a secret")
    run.cancel()
    mine, theirs = browsers(f"runs/{run.id}"), browsers(f"runs/{run.id}")
    expect(theirs.get_by_role("heading", name="a secret")).to_be_visible()
    press(mine, "Delete")
    press(mine, "Delete it for good")
    expect(mine.get_by_text("There are no runs yet.")).to_be_visible()
    expect(theirs.get_by_role("heading", name="No such run")).to_be_visible()


def test_start_a_conversation_reply_and_read_its_turns_together(fleet, model, page):
    def script(request):
        if request.messages[-1]["content"] == "pay":
            return use(call("charge", label="card"))
        return f"You said **{' + '.join(said_by_user(request))}**"

    model.script = script
    fleet.add_agent("desk", "Help.", tools=["charge"])
    fleet.start_workers()
    page.keyboard.press("c")
    press(page, "New conversation")
    page.get_by_label("Agent").select_option("desk")
    page.get_by_label("Your message").fill("hello")
    page.keyboard.press("Enter")
    expect(page.locator(".answer strong")).to_have_text(["hello"])

    page.get_by_role("link", name="← Conversations").click()
    page.locator("a.item", has_text="hello").click()
    expect(page.get_by_label("Agent")).to_have_value("desk")
    page.get_by_label("Your message").fill("pay")
    page.keyboard.press("Enter")
    press(card(page, "card"), "Approve")
    expect(page.locator(".answer strong")).to_have_text(["hello", "hello + pay"])
    expect(page.locator(".message .text")).to_have_text(["hello", "pay"])

    press(page, "Delete")
    press(page, "Delete it for good")
    expect(page.get_by_text("There are no conversations yet.")).to_be_visible()


def test_a_long_conversation_keeps_its_latest_turn_in_sight(fleet, model, page):
    model.script = lambda request: f"To {request.messages[-1]['content']}."
    fleet.start_workers()
    for number in range(22):
        fleet.submit(str(number), conversation="long").result(60)
    go(page, "conversations/long")
    for number in (22, 23):
        page.get_by_label("Your message").fill(str(number))
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"To {number}.")).to_be_in_viewport()
    press(page, "Show earlier turns")
    expect(page.locator(".message .text")).to_have_text([str(number) for number in range(24)])


def test_a_conversation_shows_the_answer_that_its_hook_let_through(fleet, model, page):
    model.script = "the answer"
    fleet.start_workers()
    fleet.submit("hello", agent="cashier", conversation="line:a/b").result(60)
    go(page, "conversations")
    page.locator("a.item").click()
    expect(page.locator(".turn .markdown")).to_have_text(["the answer, signed"])
    assert [message.text for message in fleet.client.messages("line:a/b")] == ["hello", "the answer, signed"]
