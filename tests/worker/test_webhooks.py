"""Webhooks that workers send, as a receiver with the library `standardwebhooks` sees them."""

import base64
import json
import threading

import pytest
from standardwebhooks import Webhook

from jazz_workers import ConfigError, InputError
from jazz_workers.testing import call, wait_until

from support.receiver import Receiver
from support.scripts import by_prompt, spawn

pytestmark = pytest.mark.slow
OLD, NEW = (f"whsec_{base64.b64encode(bytes([n]) * 24).decode()}" for n in (1, 2))


@pytest.fixture
def receiver(fleet):
    with Receiver() as receiver:
        allow(fleet, receiver)
        yield receiver


def allow(fleet, receiver):
    fleet.env["SHOP_HOOK"] = f"{NEW} {OLD}"
    receiver.address = f"{receiver.url}/jazz/orders?shop=1"
    fleet.configure(deliver={"shop": {"url": f"{receiver.url}/jazz", "secret_env": "SHOP_HOOK"}})


def verified(request):
    Webhook(OLD).verify(request.body, request.headers)
    return Webhook(NEW).verify(request.body, request.headers)


def await_delivery(run, status):
    return wait_until(lambda: (now := run.summary().delivery).status == status and now, f"the delivery to be {status}")


def test_approvals_questions_and_the_ending_come_in_order_and_signed(fleet, model, receiver):
    model.script = by_prompt(
        go=[spawn("pay")], pay=[call("charge", label="a")], ask=[call("ask_user_question", question="?")]
    )
    fleet.start_workers()
    acme = fleet.client.tenant("acme")
    run = acme.submit("go", deliver=receiver.address, metadata={"order": 17})
    acme.approve(verified(receiver.await_requests(1)[0])["data"]["approval"]["id"])
    await_delivery(run, "delivered")
    asking = acme.submit("ask", deliver=receiver.address)
    receiver.await_requests(4)
    asking.cancel()
    events = list(map(verified, receiver.await_requests(6)))
    kinds = ["approval.asked", "approval.closed", "run.succeeded", "question.asked", "question.closed", "run.cancelled"]
    assert [event["type"] for event in events] == kinds
    ended = events[2]["data"]["run"]
    assert (ended["runId"], ended["tenant"], ended["metadata"], ended["answer"]) == (
        run.id,
        "acme",
        {"order": 17},
        run.info().answer,
    )
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 6
    assert {request.path for request in receiver.requests} == {"/jazz/orders?shop=1"}


def test_a_refused_webhook_comes_again_with_its_id_and_holds_up_no_other(fleet, receiver):
    is_mended = threading.Event()
    receiver.answer = lambda request: (
        200 if is_mended.is_set() or b"second" in request.body else (307, {"Location": "/else"})
    )
    fleet.start_workers()
    first = fleet.submit("first", deliver=receiver.address)
    assert "307" in wait_until(lambda: first.summary().delivery.error, "the error")
    await_delivery(fleet.submit("second", deliver=receiver.address), "delivered")
    is_mended.set()
    assert await_delivery(first, "delivered").error is None
    tries = [request for request in receiver.requests if b"first" in request.body]
    assert len(tries) > 1 and len({(each.path, each.headers["webhook-id"], each.body) for each in tries}) == 1


@pytest.mark.parametrize(("status", "tries"), [(410, 1), (500, 3)])
def test_a_webhook_is_given_up_at_last_and_the_run_says_so(fleet, receiver, monkeypatch, status, tries):
    monkeypatch.setattr("jazz_workers.worker.webhooks.PAUSES_S", (0, 0))
    receiver.answer = lambda request: status
    fleet.start_workers()
    assert str(status) in await_delivery(fleet.submit(deliver=receiver.address), "failed").error
    assert len(receiver.requests) == tries


def test_a_run_that_is_resumed_ends_again_under_a_new_id(fleet, receiver):
    run = fleet.submit(deliver=receiver.address)
    run.cancel()
    run.resume()
    fleet.start_workers()
    requests = receiver.await_requests(2)
    assert [verified(each)["data"]["run"]["status"] for each in requests] == ["cancelled", "succeeded"]
    assert requests[0].headers["webhook-id"] != requests[1].headers["webhook-id"]


def test_only_the_addresses_of_the_settings_are_taken(fleet, receiver):
    base = receiver.url
    paths = (
        "",
        "/jazzy",
        "/jazz/../admin",
        "/jazz/%2e%2e/admin",
        "/jazz/..%2fadmin",
        "/jazz/..;/admin",
        "/jazz/\\..\\a",
    )
    wrong = [base + path for path in (*paths, "/jazz/" + "x" * 2000)]
    wrong += [
        f"{base.replace('http', 'https')}/jazz",
        f"{base}@other.example/jazz",
        f"{base}.other.example/jazz",
        "http://",
    ]
    for address in wrong:
        with pytest.raises(InputError, match="deliver: "):
            fleet.submit(deliver=address)
    assert fleet.submit(deliver=f" {base.upper()}/jazz#top").summary().delivery.to == f"{base}/jazz"


def test_a_worker_heeds_its_own_settings_and_not_the_clients(fleet, receiver):
    run = fleet.submit(deliver=receiver.address)
    fleet.configure(deliver={"other": {"url": f"{receiver.url}/other", "secret_env": "SHOP_HOOK"}})
    fleet.start_workers()
    assert "not an allowed address" in wait_until(lambda: run.summary().delivery.error, "the error")
    assert receiver.requests == [] and run.delete().letters == 1


@pytest.mark.parametrize("secret", ["", "a password, which is not base64", "whsec_c2hvcnQ="])
def test_a_worker_that_could_not_sign_does_not_start(fleet, receiver, secret):
    fleet.env["SHOP_HOOK"] = secret
    with pytest.raises((ConfigError, RuntimeError), match="SHOP_HOOK"):
        fleet.start_workers()


@pytest.mark.processes
def test_another_worker_sends_what_a_dead_one_was_sending(fleet, receiver):
    is_dead = threading.Event()
    receiver.answer = lambda request: is_dead.wait(60) and 200
    [first] = fleet.start_workers()
    run = fleet.submit(deliver=receiver.address)
    receiver.await_requests(1)
    first.kill()
    is_dead.set()
    fleet.start_workers()
    await_delivery(run, "delivered")
    assert len(receiver.requests) == 2 and len({each.headers["webhook-id"] for each in receiver.requests}) == 1


def test_a_run_with_no_fleet_sends_its_ending_before_the_command_ends(solo):
    with Receiver() as receiver:
        allow(solo, receiver)
        done = solo.cli("run", "go", "--deliver", receiver.address)
        assert [json.loads(each.body)["type"] for each in receiver.requests] == ["run.succeeded"], done.stderr
        assert "bridge" not in done.stderr
