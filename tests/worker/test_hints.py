"""Celery's messages are hints: losing, doubling or garbling them changes no outcome."""

import signal
import threading
import time

import kombu.transport.redis
import kombu.transport.virtual
import pytest

from jazz_workers.config.redis_address import parse_address
from jazz_workers.dispatch import TASK_NAME, Dispatcher
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call, wait_until

from support.scripts import types, use
from support.tiers import in_both_tiers, intervals_of

SCRIPT = [use(call("charge", label="card", hold=True)), "done"]


def hint(fleet, *run_ids):
    dispatcher = Dispatcher(parse_address(fleet.env["JAZZ_REDIS_URL"]), fleet.store.namespace)
    for run_id in run_ids:
        dispatcher.app.send_task(TASK_NAME, [run_id], queue=dispatcher.queue("default"))
    dispatcher.close()


def hint_lists(fleet):
    return [fleet.store[key, "default"] for key in (Key.urgent_hints, Key.normal_hints)]


def count_hints(fleet):
    return sum(hints.llen() for hints in hint_lists(fleet))


def delete_hints(fleet):
    """Return how many lists there were to delete."""
    return sum(hints.delete() for hints in hint_lists(fleet))


def test_a_message_holds_the_run_id_and_nothing_of_the_task(fleet):
    run = fleet.submit("a confidential request")
    [message] = fleet.store[Key.normal_hints, "default"].lrange(0, -1)
    assert run.id in message and "confidential" not in message


@in_both_tiers
def test_deleting_every_message_changes_no_outcome(fleet, model):
    model.script = SCRIPT
    runs = [fleet.submit(urgent=urgent) for urgent in (True, False)]
    assert delete_hints(fleet) == 2
    [first] = fleet.start_workers()
    fleet.await_mark("card", count=2)

    first.signal(signal.SIGTERM)
    wait_until(lambda: "draining" in first.log, "the drain")
    fleet.release("card")
    first.wait()
    delete_hints(fleet)  # those of the handover
    fleet.start_workers()
    assert [run.result(60).answer for run in runs] == ["done", "done"]
    assert len(fleet.marks()) == 2 and len(model.requests) == 4


@in_both_tiers
def test_doubling_every_message_changes_no_outcome(fleet, model):
    model.script = SCRIPT
    fleet.start_workers("a", "b")
    run, done = fleet.submit(), threading.Event()

    def repeat():
        while not done.wait(0.005):
            hint(fleet, run.id)

    repeating = threading.Thread(target=repeat)
    repeating.start()
    try:
        fleet.await_mark("card")
        hint(fleet, *[run.id] * 20)
        fleet.release("card")
        result = run.result(60)
    finally:
        done.set()
        repeating.join()
    hint(fleet, run.id)
    wait_until(lambda: count_hints(fleet) == 0, "the queue to empty")
    assert run.info() == result and types(run).count("claimed") == 1
    assert len(fleet.marks()) == 1 and len(model.requests) == 2


@pytest.mark.processes
def test_entries_that_are_not_messages_do_not_stop_a_worker(fleet):
    fleet.start_workers(concurrency=1)
    fleet.store[Key.urgent_hints, "default"].lpush(
        "not json", b"\xff\xfe", "[]", "{}", "null", '{"properties": {}}', '"text"'
    )
    hint(fleet, "no-such-run", 17, None)
    wait_until(lambda: count_hints(fleet) == 0, "the queue to empty")
    assert fleet.submit().result(60).ok


@in_both_tiers
@pytest.mark.slow
def test_a_backlog_does_not_multiply_messages(fleet, model):
    model.script = SCRIPT
    fleet.start_workers(concurrency=1)
    runs = [fleet.submit() for _ in range(30)]
    fleet.await_mark("card")
    many_sweeps_later = time.monotonic() + 4 * intervals_of(fleet).hint_lost_after_ms / 1000
    while time.monotonic() < many_sweeps_later:
        assert count_hints(fleet) <= 30
        time.sleep(0.005)
    fleet.release("card")
    assert all(run.result(60).ok for run in runs)


@in_both_tiers
def test_an_urgent_run_passes_the_backlog(fleet, model):
    runs = [*(fleet.submit(f"batch {n}") for n in range(5)), fleet.submit("chat", urgent=True)]
    fleet.start_workers(concurrency=1)
    assert all(run.result(60).ok for run in runs)
    assert [request.prompt for request in model.requests] == ["chat", *(f"batch {n}" for n in range(5))]


@pytest.mark.processes
def test_chat_does_not_starve_behind_a_thousand_runs(fleet, model):
    for number in range(1000):
        fleet.submit(f"batch {number}", detach=True)
    fleet.start_workers(concurrency=2)
    wait_until(lambda: model.requests, "the batch to begin")
    assert fleet.submit("chat", urgent=True).result(60).ok
    assert fleet.client.fleet().queues[0].queued > 0


@in_both_tiers
def test_a_run_goes_only_to_workers_of_its_queue(fleet):
    fleet.add_agent("gpu", "Compute.", queue="GPU")
    fleet.start_workers("plain")
    run = fleet.submit(agent="gpu")
    assert fleet.submit().result(60).ok and run.info().status == "queued"
    fleet.start_workers("big", queues=["gpu"])
    assert [event.data["worker"] for event in run.events() if event.type == "claimed"] == ["big"]


@pytest.mark.processes
def test_two_fleets_share_one_redis(fleet):
    fleet.start_workers()
    fleet.submit().result(60)
    fleet.env["JAZZ_NAMESPACE"] = "other"
    assert fleet.json("runs", "list") == [] and fleet.json("fleet")["workers"] == []
    before = set(fleet.store.server.keys())
    fleet.start_workers()
    assert fleet.json("run", "hello")["ok"]
    assert all(key.startswith("other:") for key in set(fleet.store.server.keys()) - before)


@pytest.mark.processes
def test_celery_variables_in_the_environment_do_not_redirect_us(fleet):
    fleet.env |= {"CELERY_BROKER_URL": "memory://", "CELERY_RESULT_BACKEND": "no-such-backend://"}
    fleet.start_workers()
    assert fleet.json("run", "hello")["ok"]


@pytest.mark.parametrize(
    "stock", [kombu.transport.redis.Channel.do_restore, kombu.transport.virtual.QoS.restore_at_shutdown]
)
def test_kombu_still_restores_running_tasks_unless_told_not_to(stock):
    """When this fails, `dispatch.Channel.do_restore` can go."""
    assert stock is True
