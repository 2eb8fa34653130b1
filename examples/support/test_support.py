import contextlib
import importlib
import json
import os
import shutil
import socket
import sqlite3
import threading
from pathlib import Path
from unittest import mock

import pytest
import uvicorn
from fastapi.testclient import TestClient

from jazz_workers.testing import Reply, call, wait_until

CHROMIUM = shutil.which("chromium")
CUSTOMER = {"X-User": "c7@kitchen"}
MANAGER = {"X-User": "manager@kitchen"}


@pytest.fixture
def shop(jazz_local, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with (
        mock.patch.dict(os.environ, jazz_local.env, SHOP_DB=str(tmp_path / "shop.db")),
        TestClient(importlib.reload(importlib.import_module("shop_web")).app) as web,
    ):
        yield web


@pytest.fixture
def refunds(tmp_path):
    def read():
        with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            return db.execute("SELECT order_id, cents FROM refunds").fetchall()

    return read


def refunding(order, cents):
    answer = json.dumps({"reply": "Sorry about that.", "refunded_cents": cents})
    return [Reply(calls=[call("list_orders")]), Reply(calls=[call("refund", order=order, cents=cents)]), answer]


def resolution_of(shop, ticket):
    return wait_until(lambda: shop.get(f"/tickets/{ticket['id']}", headers=CUSTOMER).json()["resolution"], "the answer")


def test_a_small_refund_is_paid_once_however_often_it_is_sent(shop, jazz_model, refunds):
    jazz_model.script = refunding("17", 3900)
    for _ in range(2):
        ticket = shop.post("/tickets", json={"message": "It leaks."}, headers=CUSTOMER | {"Idempotency-Key": "t1"})

    assert resolution_of(shop, ticket.json()) == {"reply": "Sorry about that.", "refunded_cents": 3900}
    assert refunds() == [("17", 3900)]


def test_the_model_sees_no_card_and_cannot_reach_another_customers_order(shop, jazz_model, refunds):
    jazz_model.script = refunding("19", 2500)
    resolution_of(shop, shop.post("/tickets", json={"message": "Refund order 19."}, headers=CUSTOMER).json())

    orders, refused = jazz_model.requests[-1].results
    assert "**** 1111" in orders and "4111" not in orders and "toaster" not in orders and "mower" not in orders
    assert "no order 19" in refused and refunds() == []


def test_only_a_manager_approves_a_large_refund_and_can_lower_it(shop, jazz_model, refunds, monkeypatch):
    monkeypatch.setattr("shop_web.PATIENCE_S", 0)
    jazz_model.script = refunding("18", 48000)
    ticket = shop.post("/tickets", json={"message": "It leaks."}, headers=CUSTOMER).json()
    [(approval, preview)] = wait_until(lambda: shop.get("/approvals", headers=MANAGER).json(), "the approval").items()

    assert preview == "Refund $480.00 to c7 on order 18"
    assert shop.post(f"/approvals/{approval}", json={}, headers=CUSTOMER).status_code == 403
    assert shop.post(f"/approvals/{approval}", json={}, headers={"X-User": "manager@garden"}).status_code == 404
    assert shop.post(f"/approvals/{approval}", json={"cents": -1}, headers=MANAGER).status_code == 400
    assert shop.post(f"/approvals/{approval}", json={"cents": 9000}, headers=MANAGER).status_code == 200
    resolution_of(shop, ticket)
    assert refunds() == [("18", 9000)]


@pytest.fixture
def page(jazz_local, tmp_path, monkeypatch):
    """The page in a browser, served by uvicorn, with a worker that has the agents as a plugin."""
    from playwright.sync_api import sync_playwright

    monkeypatch.syspath_prepend(Path(__file__).parent)
    jazz_local.configure(plugins=["shop_agents"], serve={"agents": ["chat"]})
    with (
        mock.patch.dict(os.environ, jazz_local.env, SHOP_DB=str(tmp_path / "shop.db")),
        mock.patch("sse_starlette.sse.AppStatus.should_exit", False),  # Once set, it ends every later stream.
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        jazz_local.start_workers()
        server = uvicorn.Server(
            uvicorn.Config(importlib.reload(importlib.import_module("shop_web")).app, log_config=None)
        )
        serving = threading.Thread(target=server.run, args=[[listener]])
        serving.start()
        try:
            with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
                page = browser.new_page()
                page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}")
                yield page
        finally:
            server.should_exit = True
            serving.join()


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_the_page_streams_a_chat_that_only_its_own_shop_sees(page, jazz_model, refunds):
    def sign_in_and_await(user, text):
        page.get_by_label("Signed in as").select_option(user)
        page.get_by_text(text).wait_for()

    jazz_model.script = [Reply("One <b>moment</b>.", [call("refund", order="18", cents=48000)]), "It is refunded."]
    page.get_by_label("Message").fill("It leaks.")
    page.get_by_role("button", name="Send").click()
    for text in ("One <b>moment</b>.", "This waits for a manager."):
        page.get_by_text(text).wait_for()
    sign_in_and_await("manager@garden", "Nothing waits for you.")
    page.get_by_label("Signed in as").select_option("c7@garden")
    page.wait_for_function("!document.querySelector('#log').textContent")
    sign_in_and_await("manager@kitchen", "Refund $480.00 to c7 on order 18")
    page.get_by_role("button", name="approve").click()
    page.get_by_text("Nothing waits for you.").wait_for()
    sign_in_and_await("c7@kitchen", "It is refunded.")
    assert refunds() == [("18", 48000)]
