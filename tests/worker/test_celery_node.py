"""Workers as Celery's own tools see them."""

import contextlib
import json
import signal
import subprocess
import sys

import pytest
from celery import Celery

from jazz_workers.store.preflight.check import least_acl
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import then_report

pytestmark = pytest.mark.processes


def celery(fleet, *args, **env):
    command = [sys.executable, "-m", "celery", "-A", "jazz_workers", *args]
    return subprocess.run(
        command, env=fleet.env | env, cwd=fleet.workspace, capture_output=True, text=True, timeout=120
    )


def ask(fleet, *args):
    """Put a command to the worker w. Naming it ends the wait at its reply."""
    done = celery(fleet, *args, "--destination", "jazz@w", "--timeout", "30", "--json")
    assert done.returncode == 0, done.stderr
    assert "confidential" not in done.stdout
    return json.loads(done.stdout)["jazz@w"]


@pytest.fixture
def stock(fleet):
    """An app that has none of our code, set up as the manual says."""
    url = fleet.env["JAZZ_REDIS_URL"].replace("unix://", "redis+socket://")
    with Celery(broker=url, set_as_current=False) as app:
        app.conf.broker_transport_options = {"global_keyprefix": f"{fleet.store.namespace}:celery:"}
        yield app
    for key in fleet.store.find(Key.celery):
        key.delete()


def ping(app):
    return wait_until(lambda: app.control.ping(["jazz@w"], timeout=1), "a pong")


def test_inspect_tells_of_runs_with_only_the_least_rights(fleet, model):
    name = fleet.store.namespace
    fleet.store.server.execute_command("ACL", "SETUSER", name, "on", ">open-0123456789", *least_acl(name).split())
    fleet.env["JAZZ_REDIS_URL"] = fleet.env["JAZZ_REDIS_URL"].replace("//", f"//{name}:open-0123456789@", 1)
    model.script = then_report(call("peek", label="confidential", hold=True))
    fleet.add_agent("support", "Help.")
    fleet.start_workers("w", concurrency=1)
    run = fleet.submit("confidential", agent="support")
    fleet.await_mark("confidential")

    assert ask(fleet, "inspect", "ping") == {"ok": "pong"}
    assert [(task["id"], task["name"]) for task in ask(fleet, "inspect", "active")] == [(run.id, "support")]
    stats = ask(fleet, "inspect", "stats")
    assert (stats["total"], stats["pool"]["max-concurrency"]) == ({"support": 1}, 1)
    assert "open-0123456789" not in str([stats, ask(fleet, "inspect", "conf")])
    assert (
        "runs cancel" in celery(fleet, "control", "revoke", run.id, "--destination", "jazz@w", "--timeout", "30").stdout
    )
    assert (
        "no nodes replied"
        in celery(fleet, "inspect", "ping", JAZZ_NAMESPACE=f"{name}x", JAZZ_REDIS_URL=fleet.store._url).stderr.lower()
    )
    fleet.release("confidential")
    assert run.result(60).ok


def test_events_come_only_once_asked_for_and_hold_no_prompt(fleet, model, stock):
    def events_until(kind):
        def has_come():
            with contextlib.suppress(TimeoutError):
                connection.drain_events(timeout=0.2)
            return any(event["type"] == kind for event in events)

        wait_until(has_come, kind)
        return [event for event in events if event["type"].startswith("task-")]

    events = []
    charge = then_report(call("charge", label="confidential"))
    model.script = lambda r: Reply("confidential", status=400) if r.prompt == "fail" else charge(r)
    fleet.start_workers("w")
    ping(stock)
    with stock.connection() as connection:
        receiver = stock.events.Receiver(connection, handlers={"*": events.append})
        with receiver.consumer_context(wakeup=False) as (connection, _, _):
            with contextlib.suppress(TimeoutError):
                connection.drain_events(timeout=0.1)  # It subscribes now.
            assert fleet.submit("unseen").result(60).ok
            stock.control.heartbeat()
            assert events_until("worker-heartbeat") == []

            stock.control.enable_events(["jazz@w"], reply=True, timeout=30)
            run = fleet.submit("confidential", approval_policy="read-only", on_approval="wait")
            assert events_until("task-retried")[-1]["exception"] == "waiting for an approval"
            fleet.client.approve(fleet.pending()[0].id)
            told = events_until("task-succeeded")
            assert [event["type"][5:] for event in told] == [
                "received",
                "started",
                "retried",
                "received",
                "started",
                "succeeded",
            ]
            assert {(event["uuid"], event["hostname"]) for event in told} == {(run.id, "jazz@w")}
            fleet.submit("fail")
            assert events_until("task-failed")[-1]["exception"] == "model_rejected"
            fleet.workers["w"].signal(signal.SIGTERM)
            events_until("worker-offline")
    assert "confidential" not in str(events)


def test_a_worker_answers_again_after_its_connections_were_cut(fleet, stock):
    fleet.start_workers("w")
    ping(stock)
    fleet.store.server.client_kill_filter(_type="pubsub")
    assert ping(stock) == [{"jazz@w": {"ok": "pong"}}]


def test_the_app_for_monitors_starts_no_worker_and_names_a_wrong_setting(fleet):
    assert "jazz-workers worker" in celery(fleet, "worker").stderr
    wrong = celery(fleet, "inspect", "ping", JAZZ_REDIS_URL="nowhere").stderr
    assert "JAZZ_REDIS_URL" in wrong and "Traceback" not in wrong
