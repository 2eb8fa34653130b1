"""A tool's `check` settles a call whose outcome is unknown."""

import signal
import threading

import pytest

from jazz_workers import Agent, NotDone, tool
from jazz_workers.testing import call, wait_until

from support.scripts import events_of, then_report
from support.tiers import abandon_calls_soon


def pay_on_a_worker(fleet, model, hold):
    model.script = then_report(call("pay", cents=100, hold=hold))
    fleet.configure(plugins=[*fleet.plugins, "support.shop"], worker={"lease": "2s"})
    fleet.start_workers("one", "two")
    run = fleet.submit(agent="cashier")
    return run, fleet.worker_running("pay")


@pytest.mark.processes
def test_what_the_check_finds_is_the_result(fleet, model):
    run, worker = pay_on_a_worker(fleet, model, "after")
    fleet.await_mark("100 seen", "paid")
    worker.kill()
    assert run.result(60).answer == "paid 100 seen by card [hidden], signed"
    assert len(fleet.marks("pay")) == len(fleet.marks("check")) == 1


@pytest.mark.processes
def test_not_done_is_believed_only_after_the_deadline_and_a_lease(fleet, model):
    run, worker = pay_on_a_worker(fleet, model, "before")
    worker.kill()
    fleet.await_mark("check")
    fleet.release("pay")
    assert run.result(60).ok and fleet.labels("paid") == ["100 seen"]
    first, second = events_of(run, "tool_started")
    assert (second.at - first.at).total_seconds() >= 1 + 2
    assert len({mark["key"] for mark in fleet.marks("pay") + fleet.marks("check")}) == 1


@pytest.mark.processes
def test_a_worker_that_was_frozen_before_it_entered_the_tool_does_not_enter_it_later(fleet, model):
    model.script = then_report(call("pay", cents=100))
    fleet.configure(plugins=[*fleet.plugins, "support.shop"], worker={"lease": "2s"})
    (fleet.root / "freeze-after-an-intent").touch()
    workers = fleet.start_workers("one", "two")
    run = fleet.submit(agent="cashier")
    assert run.result(60).ok
    for worker in workers:
        worker.signal(signal.SIGCONT)
    wait_until(lambda: any("has lost its runs" in worker.log for worker in workers), "the frozen worker to wake")
    for worker in workers:
        worker.signal(signal.SIGTERM)
        worker.wait()
    assert fleet.labels("paid") == ["100 seen"] and len(events_of(run, "tool_started")) == 2


def raises():
    raise ConnectionError("the bank is away")


def not_done():
    raise NotDone


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        (lambda: "receipt", "ok"),
        (raises, "unknown"),
        (lambda: None, "unknown"),
        (lambda: False, "unknown"),
        (not_done, "unknown"),
    ],
)
@pytest.mark.slow
def test_a_call_that_outlives_its_timeout_is_settled_only_by_a_value(fleet, model, monkeypatch, check, outcome):
    abandon_calls_soon(monkeypatch)
    starts = []
    done = threading.Event()

    @tool(check=check, timeout=0.1)
    def pay() -> None:
        starts.append(1)
        done.wait()

    model.script = then_report(call("pay"))
    result = fleet.submit(agent=Agent("a", tools=[pay])).result(60)
    done.set()
    assert (result.tool_calls[0].outcome, starts) == (outcome, [1])
