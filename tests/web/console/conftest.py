import pytest
from playwright.sync_api import expect, sync_playwright

from jazz_workers.testing import call

from support.browser import CHROMIUM
from support.processes import serving
from support.scripts import then_report


@pytest.fixture
def browsers(fleet):
    """A function that opens the console in a browser of its own, as the operator or with another token."""
    fleet.configure(
        plugins=["support.probes", "support.shop", "support.refund_desk"], models={"main": {"context_window": 16_000}}
    )
    url, complaints = serving(fleet, "serve"), []
    operators_token = (fleet.home / "workers/api-token").read_text().strip()
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:

        def open_console(path="runs", token=operators_token, **options):
            page = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options).new_page()
            page.set_default_timeout(30_000)
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("console", lambda said: "Failed to load resource" in said.text or complaints.append(said.text))
            page.on("request", lambda request: request.url.startswith(url) or complaints.append(request.url))
            page.goto(f"{url}/#token={token}")
            expect(page.get_by_role("heading", name="Runs")).to_be_visible()
            assert "token" not in page.url
            page.goto(f"{url}/#/{path}")
            return page

        yield open_console
    assert complaints == []


@pytest.fixture
def page(browsers):
    return browsers()


@pytest.fixture
def ask_to_charge(fleet, model, browsers):
    """A function that starts a run for each label, which asks to charge that. It returns their approvals."""
    model.script = lambda request: then_report(call("charge", label=request.prompt.split()[-1]))(request)
    fleet.start_workers()

    def ask(*labels):
        approvals = []
        for label in labels:
            run = fleet.submit(f"Charge {label}", approval_policy="read-only", on_approval="wait")
            fleet.await_parked(run, "approval")
            approvals += run.approvals()
        return approvals

    return ask
