"""The page of one run."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from jazz_workers.testing import Reply, call
from jazz_workers.testing import model as scripted

from support.browser import MARKUP, NEEDS_A_BROWSER, go, press, timeline
from support.scripts import endless, spawn, then_report, use

pytestmark = NEEDS_A_BROWSER


def dollars_in(locator):
    return [float(found) for text in locator.all_inner_texts() for found in re.findall(r"\$([\d.]+)", text)]


@pytest.mark.processes
def test_start_a_run_see_a_takeover_and_approve_a_diff(fleet, model, page):
    (fleet.workspace / "refunds.py").write_text(
        "def refund(order):\n    amount = order.total\n    return pay(order, amount)\n"
    )
    edit = call("edit_file", path="refunds.py", old_text="order.total", new_text="order.total - order.refunded")
    steps = [
        Reply(
            "I will read the code while a sub-agent checks the logs.",
            [call("read_file", path="refunds.py"), call("spawn_subagent", task="logs", name="Log reader")],
        ),
        use(call("peek", label="orders", hold=True)),
        Reply("A second refund pays the whole total again. This subtracts what was paid.", [edit]),
        "Fixed: a refund now pays only what is still owed.",
    ]
    model.script = lambda request: "Order 17 was paid twice." if request.prompt == "logs" else steps[request.turn]
    fleet.start_workers("worker-1", "worker-2")
    page.keyboard.press("n")
    page.keyboard.type("Find out why order 17 was refunded twice, and fix it")
    page.keyboard.press("Control+Enter")
    expect(timeline(page)).to_contain_text("orders")
    (dead := fleet.worker_running("orders")).kill()
    fleet.release("orders")
    expect(page.locator(".takeover")).to_have_text([re.compile("Lost the worker"), re.compile("took over")])
    expect(page.locator(".tree")).to_contain_text(re.compile(r"Log reader.*succeeded.*\$0\.00"))
    expect(page.locator(".added")).to_have_text("+    amount = order.total - order.refunded\n")
    expect(page.get_by_role("img", name=re.compile("of 16,000 tokens"))).to_be_visible()

    page.keyboard.press("a")
    expect(page).to_have_title("(1) Jazz Workers")
    page.get_by_role("button", name="Approve").click()
    expect(page).to_have_title("Jazz Workers")
    page.keyboard.press("r")
    expect(page.locator("a.item")).to_contain_text(re.compile("1 takeover.*succeeded"))
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text(steps[-1])
    assert "order.refunded" in (fleet.workspace / "refunds.py").read_text()

    page.get_by_role("button", name="Switch between").click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 17, 23)"
    page.keyboard.press("f")
    [alive] = [name for name, worker in fleet.workers.items() if worker is not dead]
    expect(page.get_by_role("cell", name=re.compile("worker-"))).to_have_text([alive])


def test_steer_cancel_resume_and_fork_and_all_text_stays_text(fleet, model, page):
    asks = [call("ask_user_question", question=MARKUP, choices=[MARKUP]), call("charge", label=f"{MARKUP}\u202e")]
    model.script = then_report(*asks)
    fleet.start_workers()
    run = fleet.submit(MARKUP, approval_policy="read-only", on_approval="wait")
    fleet.pending(2)
    expect(page.locator("a.item .title")).to_have_text([MARKUP])
    page.locator("a.item").click()
    expect(page.locator(".preview")).to_contain_text("\\u{202e}")
    page.get_by_label("Message to the run").fill("be brief")
    page.keyboard.press("Enter")
    expect(timeline(page)).to_contain_text("operator: be brief")
    press(page, MARKUP)
    expect(page.locator(".approval[data-outcome=answered]")).to_have_count(1)
    press(page, "Cancel")
    press(page, "Cancel the run")
    press(page, "Resume")
    page.get_by_label("Working time").fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("not a duration")
    page.get_by_label("Working time").fill("")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_contain_text("<script>document.title=1</script>")
    assert page.locator("main img, main script").count() == 0 and run.result(60).ok

    press(page, "Fork from step 2")
    press(page, "Fork")
    expect(page.locator(".crumbs")).to_contain_text(f"Forked from {run.id} after 1 step")

    page.evaluate("localStorage.setItem('token', 'wrong')")
    page.keyboard.press("f")
    expect(page.get_by_text("That token was refused.")).to_be_visible()


def test_another_site_can_neither_frame_the_console_nor_approve(fleet, page, ask_to_charge):
    [approval], origin = ask_to_charge("card"), page.url.partition("/#")[0]
    other = page.context.browser.new_page()
    other.route(
        "**/elsewhere", lambda route: route.fulfill(content_type="text/html", body=f"<iframe src={origin}></iframe>")
    )
    other.goto(origin.replace("127.0.0.1", "localhost") + "/elsewhere")
    other.evaluate(
        "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'}).catch(() => 0)",
        f"{origin}/v1/approvals/{approval.id}/approve",
    )
    assert other.frames[1].locator("nav").count() == 0 and fleet.client.approval(approval.id).status == "pending"


def test_markdown_has_safe_links_and_loads_no_image(fleet, model, page):
    model.script = """# Done
1. See refunds.py and `a<b`, or https://example.com/a_b
2. [your bank](https://evil.example/login) [run](javascript:alert(1)) [sign in](#token=theirs) [data](data:text/html,x)

![secret](https://evil.example/pixel?key=1)

| order | amount |
| --- | ---: |
| 17 | **12** |
"""
    fleet.start_workers()
    go(page, f"runs/{fleet.submit().id}")
    answer = page.locator(".answer")
    expect(answer.get_by_role("cell")).to_have_text(["17", "12"])
    expect(answer.get_by_role("heading")).to_have_text("Done")
    expect(answer).to_contain_text("your bank (evil.example)")
    links = answer.locator("a").evaluate_all("links => links.map(link => link.href)")
    assert links == ["https://example.com/a_b", "https://evil.example/login", "https://evil.example/pixel?key=1"]
    expect(answer).to_contain_text("Image: secret (evil.example)")
    assert answer.locator("img").count() == 0


@pytest.fixture
def stalled_stream(monkeypatch):
    """The scripted model stops each stream before a % in it, until the event that this returns is set."""
    go_on = threading.Event()

    def stream(handler, reply, chunks):
        handler._begin(reply, {"Content-Type": "text/event-stream", "Connection": "close"})
        for line in [*map(json.dumps, chunks), "[DONE]"]:
            if "%" in line:
                go_on.wait()
            handler.wfile.write(f"data: {line}\n\n".encode())

    monkeypatch.setattr(scripted._Handler, "_stream", stream)
    yield go_on
    go_on.set()


def test_reasoning_and_text_stream_and_a_reload_shows_them_so_far(fleet, model, page, stalled_stream):
    model.script = Reply("**Half** of an answer, and only much later % the rest", reasoning="Let me think.")
    fleet.start_workers()
    go(page, f"runs/{fleet.submit(stream=True).id}")
    for _ in range(2):
        expect(page.locator(".model.open .markdown")).to_contain_text("Half of an answer")
        expect(page.get_by_text("Let me think.")).to_be_visible()
        page.reload()
    stalled_stream.set()
    expect(page.locator(".answer")).to_have_text("Half of an answer, and only much later % the rest")


@pytest.mark.processes
def test_a_lost_attempt_has_its_price_and_a_parent_shows_its_childs_takeover(fleet, model, page):
    replies = iter([Reply("never sent", delay=600), "Found it."])
    model.script = lambda r: next(replies) if r.prompt == "part" else then_report(spawn("part", name="Reader"))(r)
    [first] = fleet.start_workers("first")
    run = fleet.submit()
    go(page, f"runs/{run.id}")
    timeline(page).get_by_role("link", name="Reader").click()
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be resumed")
    press(page, "Close")
    expect(page.locator(".model.open")).to_be_visible()
    first.kill()
    fleet.start_workers("second")

    expect(page.locator(".state")).to_contain_text("succeeded")
    expect(page.locator(".model .meta")).to_contain_text([re.compile(r"~\$0\.\d+"), "$0."])
    assert sum(dollars_in(page.locator(".meta"))) == pytest.approx(*dollars_in(page.locator(".state")), abs=2e-4)
    page.get_by_role("link", name="← Its parent").click()
    expect(page.locator(".children")).to_contain_text(re.compile("Reader.*1 takeover.*succeeded"))


def test_a_long_run_is_followed_and_resume_names_its_limit(fleet, model, page):
    model.script = endless
    fleet.start_workers()
    go(page, f"runs/{fleet.submit(max_iterations=30).id}")
    expect(page.get_by_text("Stopped:")).to_be_in_viewport()
    expect(page.locator(".controls")).to_be_in_viewport()
    page.get_by_role("region", name="Steps").hover()
    page.mouse.wheel(0, -100_000)
    expect(page.get_by_text("operator asked general")).to_be_in_viewport()

    model.script = lambda _: Reply("never sent", delay=600)
    press(page, "Resume")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("30 iterations.*needs a higher limit"))
    page.keyboard.type("40\n")
    expect(page.locator(".model.open")).to_be_attached()
    expect(page.locator(".state")).to_contain_text("running")
    expect(page.get_by_text("operator asked general")).to_be_in_viewport()
    press(page, "↓ Follow the latest")
    expect(page.locator(".model.open")).to_be_in_viewport()


def test_a_step_shows_what_the_model_was_sent_and_a_call_its_whole_result(fleet, model, page):
    model.script = [use(call("say", text="0123456789", times=9000)), "Done."]
    fleet.start_workers()
    go(page, f"runs/{fleet.submit('the task').id}")
    press(page, "Request of step 2")
    expect(page.get_by_role("dialog").locator("summary")).to_contain_text(
        ["read_file", "system", "the task", "say(", "0123"]
    )
    press(page, "Close")
    page.locator(".tool summary").click()
    press(page, "Show the whole result")
    expect(page.locator(".tool pre").last).to_have_text("0123456789" * 9000)


def test_a_call_shows_the_arguments_that_it_ran_with_and_that_its_check_settled_it(fleet, model, page):
    model.script = then_report(call("pay", cents=5, hold="after"))
    fleet.start_workers()
    go(page, f"runs/{fleet.submit(agent='cashier').id}")
    expect(page.locator(".timeline > .tool")).to_contain_text(
        re.compile('note: "seen".*annotate changed this call.*its check found this outcome')
    )


def test_a_flow_shows_its_map_takes_a_signal_and_gives_a_typed_output(fleet, model, page):
    invoice = json.dumps({"vendor": "Acme", "total": 2.5, "lines": ["lamp"]})
    model.script = lambda request: Reply("unreadable", status=400) if request.prompt == "blurred" else invoice
    fleet.start_workers()
    run = fleet.client.start("settle", {"invoices": ["one", "blurred", "three"]})
    go(page, f"runs/{run.id}")
    expect(page.locator(".children")).to_contain_text(re.compile("3 of 3 items ended · 1 failed.*unreadable"))
    expect(timeline(page)).to_contain_text("Waits for the signal paid")

    press(page, "Signal")
    expect(page.get_by_label("Name")).to_have_value("paid")
    page.get_by_label("Payload").fill("by card")
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_contain_text("should be JSON")
    page.get_by_label("Payload").fill('{"by": "card"}')
    press(page, "Send")
    expect(page.locator(".answer.typed dt")).to_have_text(["total", "paid", "by"])

    page.locator(".tree a").first.click()
    expect(page.locator(".answer.typed dd")).to_have_text(["Acme", "2.5", "lamp"])
    expect(timeline(page)).not_to_contain_text("hook")
