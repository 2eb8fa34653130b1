"""Limits on how many calls of a tool or a model run at once, and the lines that wait for them."""

import threading
import time

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import events_of, in_turn, then_report, use
from support.tiers import abandon_calls_soon, in_both_tiers, park_at_once


def holds(tool):
    return lambda request: then_report(call(tool, label=request.prompt, hold=True))(request)


def test_a_tools_limit_admits_runs_of_all_workers_in_order_of_arrival(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    model.script = holds("charge")
    fleet.configure(limits={"Charge": 2})
    fleet.start_workers("a", "b", concurrency=2)
    labels = [f"job{n}" for n in range(6)]
    runs = []
    for number, label in enumerate(labels):
        runs.append(fleet.submit(label))
        if number < 2:
            fleet.await_mark(label)
        else:
            fleet.await_parked(runs[-1], "limit")
    assert fleet.json("fleet")["limits"] == [{"name": "tool:charge", "limit": 2, "inUse": 2, "waiting": 4}]
    for done, label in enumerate(labels[:4]):
        assert fleet.labels() == labels[: done + 2]
        fleet.release(label)
        fleet.await_mark(labels[done + 2])
    fleet.release(*labels)
    assert all(run.result(60).ok for run in runs)


def test_the_calls_of_one_run_share_a_limit_without_parking(fleet, model):
    model.script = then_report(*(call("peek", label=str(n)) for n in range(25)))
    fleet.configure(limits={"peek": 1})
    fleet.start_workers()
    run = fleet.submit()
    assert run.result(60).ok and not events_of(run, "parked")
    assert [e.type for e in run.events() if e.type.startswith("tool")] == ["tool_started", "tool_finished"] * 25


@in_both_tiers
@pytest.mark.parametrize("how", ["killed", "cancelled in line"])
def test_a_permit_and_a_place_in_line_come_back(fleet, model, monkeypatch, how):
    park_at_once(monkeypatch)
    model.script = holds("charge")
    fleet.configure(limits={"charge": 1})
    [holder] = fleet.start_workers()
    fleet.submit("first")
    fleet.await_mark("first")
    fleet.start_workers()
    fleet.await_parked(second := fleet.submit("second"), "limit")
    fleet.await_parked(third := fleet.submit("third"), "limit")
    fleet.release("second", "third")
    if how == "killed":
        holder.kill()
    else:
        second.cancel()
        fleet.release("first")
    assert third.result(60).ok


def test_an_offer_to_a_run_that_no_worker_takes_lapses(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    model.script = holds("charge")
    fleet.configure(limits={"charge": 1})
    fleet.add_agent("far", "Work.", queue="far")
    [far] = fleet.start_workers(queues=["far"])
    fleet.start_workers()
    fleet.submit("first")
    fleet.await_mark("first")
    fleet.await_parked(stuck := fleet.submit("stuck", agent="far"), "limit")
    fleet.await_parked(last := fleet.submit("last"), "limit")
    far.kill()
    fleet.release("first", "stuck", "last")
    offers = fleet.store[Key.offers]
    [(offer, lapses_ms)] = wait_until(lambda: offers.zrange(0, -1, withscores=True), "the offer")
    assert stuck.id in offer and lapses_ms / 1000 < fleet.store.server.time()[0] + 60
    offers.zadd({offer: 0}, xx=True)  # Its time is up, and the next sweep sees that.
    assert last.result(60).ok
    fleet.start_workers(queues=["far"])
    assert stuck.result(60).ok


def test_an_abandoned_call_keeps_its_permit_until_it_returns(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    park_at_once(monkeypatch)
    model.script = holds("hasty_charge")
    fleet.configure(limits={"hasty_charge": 1})
    fleet.start_workers()
    assert "outcome unknown" in fleet.submit("hung").result(60).answer
    fleet.release("next")
    fleet.await_parked(waiting := fleet.submit("next"), "limit")
    fleet.release("hung")
    assert waiting.result(60).answer == "did next"


@pytest.mark.slow
def test_a_models_concurrency_holds_across_workers(fleet, model):
    in_flight, most, lock = 0, 0, threading.Lock()

    def script(request):
        nonlocal in_flight, most
        with lock:
            in_flight += 1
            most = max(most, in_flight)
        wait_until(lambda: most >= 3, "three calls at once")
        time.sleep(0.05)
        with lock:
            in_flight -= 1
        return "done"

    model.script = script
    fleet.configure(models={"main": {"concurrency": 3}})
    fleet.start_workers("a", "b")
    assert all(run.result(60).ok for run in [fleet.submit() for _ in range(30)]) and most == 3


@pytest.mark.slow
def test_a_429_pauses_that_model_for_every_worker_and_no_other_model(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    refusal = iter([Reply(status=429, headers={"Retry-After": "1"})])
    model.script = lambda request: next(refusal, "done")
    fleet.configure(models={"spare": {"model": "openai/spare"}})
    fleet.start_workers("a", "b")
    first = fleet.submit()
    [refused] = wait_until(lambda: events_of(first, "model_failed"), "the 429")
    paused, spared = fleet.submit(), fleet.submit(model="spare")
    assert all(run.result(60).ok for run in (first, paused, spared))
    assert (events_of(paused, "model_started")[0].at - refused.at).total_seconds() >= 1
    assert not events_of(spared, "parked")


def test_a_429_also_pauses_a_run_that_was_already_under_way(fleet, model):
    model.script = in_turn([use(call("peek", label="a", hold=True)), Reply(status=429, headers={"Retry-After": "60"})])
    fleet.start_workers()
    under_way = fleet.submit()
    fleet.await_mark("a")
    fleet.await_parked(fleet.submit(), "timer")
    fleet.release("a")
    fleet.await_parked(under_way, "limit")
    assert len(model.requests) == 2


@pytest.mark.parametrize("scarce", [{"budgets": {"fleet": 0.03}}, {"models": {"main": {"concurrency": 1}}}])
def test_a_line_wakes_its_runs_one_by_one_with_urgent_ones_first(fleet, model, monkeypatch, scarce):
    park_at_once(monkeypatch)
    go_on = threading.Event()
    model.script = lambda request: "done" if go_on.wait(60) else ""
    fleet.configure(**scarce)
    fleet.add_agent("terse", "Hi.", tools=[])
    fleet.start_workers()
    runs = [fleet.submit("first", agent="terse")]
    wait_until(lambda: model.requests, "the first call")
    for prompt in [*"abcde", "chat"]:
        runs.append(fleet.submit(prompt, agent="terse", urgent=prompt == "chat"))
        fleet.await_parked(runs[-1], "limit")
    go_on.set()
    assert all(run.result(60).ok for run in runs)
    assert [request.prompt for request in model.requests] == ["first", "chat", *"abcde"]
    assert max(len(events_of(run, "claimed")) for run in runs) <= 3
