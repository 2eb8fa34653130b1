"""Every page, light and dark, on a desktop and on a phone. With SCREENSHOTS=FOLDER, it saves a picture of each.

The README's picture is `run-desktop-light`.
"""

import json
import os
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from jazz_workers.testing import Reply, call

from support.browser import NEEDS_A_BROWSER, go, press
from support.scripts import spawn, then_report, use

pytestmark = NEEDS_A_BROWSER
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 740}}
ANSWER = """## Order 17

It was refunded **twice**, as `refunds.py` says. See [the policy](https://example.com/refunds).

| date | amount |
| --- | ---: |
| 3 May | $120.00 |
| 4 May | $120.00 |
"""
EDIT = call("edit_file", path="refunds.py", old_text="order.total", new_text="order.total - order.refunded")
REPAIR = [
    Reply(
        "I will read the code while a sub-agent checks the logs.",
        [call("read_file", path="refunds.py"), spawn("logs", name="Log reader")],
    ),
    use(call("peek", label="orders", hold=True)),
    Reply("A second refund pays the **whole total** again. This subtracts what was paid.", [EDIT]),
]
SCRIPTS = {
    "Find out why order 17 was refunded twice, and fix it": lambda request: REPAIR[request.turn],
    "Refund the lamp of order 21": then_report(call("refund", order=21, amount=900, items=["lamp"])),
    "Book the courier": then_report(call("ask_user_question", question="Which day?", choices=["Monday", "Friday"])),
    "Charge the deposit": then_report(call("charge", label="deposit")),
    "What happened to order 17?": lambda _: Reply(ANSWER, reasoning="The logs have two refunds."),
    "invoice 2": lambda _: Reply("the scan is unreadable", status=400),
}


def play(fleet, model):
    """Give the fleet something for each page to show. Returns each page's path, and what is last to appear on it."""
    invoice = json.dumps({"vendor": "Acme", "total": 2.5, "lines": ["lamp"]})
    model.script = lambda request: SCRIPTS.get(request.prompt, lambda _: invoice)(request)
    code = "def refund(order):\n    amount = order.total\n    return pay(order, amount)\n"
    (fleet.workspace / "refunds.py").write_text(code)
    fleet.start_workers("worker-1", "worker-2")
    repair, refund, courier, deposit, question, _ = SCRIPTS
    asking = {"approval_policy": "read-only", "on_approval": "wait"}
    run = fleet.submit(repair, **asking)
    fleet.worker_running("orders").kill()
    fleet.release("orders")
    fleet.await_parked(run, "approval")
    charged = fleet.submit(deposit, conversation="deposits", **asking)
    fleet.await_parked(charged, "approval")
    fleet.client.approve(charged.approvals()[0].id, always=True)
    fleet.client.tenant("acme", principal="alice").submit(refund, agent="support")
    fleet.submit(courier, **asking)
    for prompt in (question, "Thank you"):
        fleet.submit(prompt, conversation="order-17").result(60)
    flow = fleet.client.start("settle", {"invoices": [f"invoice {n}" for n in range(4)]})
    fleet.await_parked(flow, "signal")
    fleet.pending(3)
    return {
        "runs": ("runs", "a.item"),
        "run": (f"runs/{run.id}", ".tree .pill"),
        "flow": (f"runs/{flow.id}", ".children .problem"),
        "conversations": ("conversations", "a.item"),
        "conversation": ("conversations/order-17", ".answer table"),
        "grants": ("grants", ".grant"),
        "fleet": ("fleet", "td"),
        "approvals": ("approvals", ".approval"),
    }


def look_at(page, name):
    expect(page.locator("[aria-disabled=true]")).to_have_count(0)
    faults = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))
        violations = Axe().run(page).response["violations"]
        faults += [
            (each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in ("serious", "critical")
        ]
    assert faults == [], name
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], name


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.processes
def test_every_page_fits_and_axe_finds_nothing_serious(fleet, model, browsers, size):
    pages = play(fleet, model)
    page = browsers(viewport=SIZES[size], reduced_motion="reduce")
    for name, (path, last) in pages.items():
        go(page, path)
        expect(page.locator(last).first).to_be_visible()
        look_at(page, f"{name}-{size}")

    press(page.locator(".approval", has_text="lamp"), "Correct…")
    look_at(page, f"correction-{size}")
    press(page, "Close")
    for name, path, button in [("request", pages["run"][0], "Request of step 3"), ("new", "runs", "New run")]:
        go(page, path)
        press(page, button)
        expect(page.get_by_role("dialog").locator("select, pre").first).to_be_visible()
        look_at(page, f"{name}-{size}")
        press(page, "Close")
    page.keyboard.press("?")
    look_at(page, f"keys-{size}")
    press(page, "Sign out")
    look_at(page, f"sign-in-{size}")
