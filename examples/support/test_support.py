import contextlib
import importlib
import json
import os
import sqlite3
from pathlib import Path
from unittest import mock

import pytest
from fastapi.testclient import TestClient

from jazz_workers.testing import Reply, call, wait_until

CUSTOMER = {"X-User": "c7"}
MANAGER = {"X-User": "manager"}


@pytest.fixture
def shop(jazz_local, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with (
        mock.patch.dict(os.environ, jazz_local.env, SHOP_DB=str(tmp_path / "shop.db")),
        TestClient(importlib.import_module("shop_web").app) as web,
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
    assert "**** 1111" in orders and "4111" not in orders and "toaster" not in orders
    assert "no order 19" in refused and refunds() == []


def test_only_a_manager_approves_a_large_refund_and_can_lower_it(shop, jazz_model, refunds, monkeypatch):
    monkeypatch.setattr("shop_web.PATIENCE_S", 0)
    jazz_model.script = refunding("18", 48000)
    ticket = shop.post("/tickets", json={"message": "It leaks."}, headers=CUSTOMER).json()
    [(approval, preview)] = wait_until(lambda: shop.get("/approvals", headers=MANAGER).json(), "the approval").items()

    assert preview == "Refund $480.00 to c7 on order 18"
    assert shop.post(f"/approvals/{approval}", json={}, headers=CUSTOMER).status_code == 403
    assert shop.post(f"/approvals/{approval}", json={"cents": -1}, headers=MANAGER).status_code == 400
    assert shop.post(f"/approvals/{approval}", json={"cents": 9000}, headers=MANAGER).status_code == 200
    resolution_of(shop, ticket)
    assert refunds() == [("18", 9000)]
