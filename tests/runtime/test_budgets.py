"""Budgets that several runs share: a family's, and the daily ones."""

import itertools
import threading

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import LocalFleet, Reply, call, wait_until

from support.scripts import billed_usd, by_prompt, spawn, then_report, use
from support.tiers import in_both_tiers, park_at_once


def nudges(model):
    """What each request says after its last result."""
    return [r.messages[-1]["content"] if r.turn and r.messages[-1]["role"] == "user" else "" for r in model.requests]


def family_with_a_busy_leaf(middle_agent=None):
    """A script for a root, its child and a grandchild, which makes twenty calls."""

    def script(request):
        if request.prompt != "leaf":
            return by_prompt(go=[spawn("middle", agent=middle_agent)], middle=[spawn("leaf")])(request)
        return use(call("peek", label="x")) if request.turn < 20 else "leaf"

    return script


@pytest.mark.slow
def test_parallel_children_cannot_overspend_however_they_end(fleet, model):
    def script(request):
        if request.prompt == "go":
            return then_report(*(call("spawn_subagent", task=name) for name in ("a", "b", "fails", "cancelled")))(
                request
            )
        if enough:
            return f"{request.prompt} is done"
        if request.prompt == "fails" and request.turn:
            return Reply("No.", status=400)
        return use(call("peek", label=request.prompt, hold=request.prompt != "fails"))

    enough = False
    model.script = script
    fleet.configure(subagents={"max_iterations": 1000})
    fleet.start_workers("one", "two")
    run = fleet.submit(max_cost_usd=0.08)
    fleet.await_mark("cancelled")
    wait_until(lambda: run.descendants()[2].finished, "one child to fail")
    fleet.client.get(run.descendants()[3].run_id).cancel()
    fleet.release("a", "b")
    result = run.result(120)
    assert [child.error_code for child in run.descendants()] == [
        *["budget_exceeded"] * 2,
        "model_rejected",
        "cancelled",
    ]
    assert result.cost_usd == pytest.approx(billed_usd(model)) and 0.07 < result.cost_usd <= 0.08

    enough = True
    run.resume(max_cost_usd=1)
    assert run.result(60).answer.startswith("a is done | b is done | Error")
    turns = [(request.prompt, request.turn) for request in model.requests]
    assert len(turns) == len(set(turns)), "the children go on where they were"


def test_a_run_waits_when_only_anothers_reservation_is_in_the_way(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    go_on = threading.Event()
    model.script = lambda request: "done" if request.prompt == "second" or go_on.wait(60) else ""
    fleet.configure(budgets={"fleet": 0.02})
    fleet.start_workers()
    first = fleet.submit("first")
    wait_until(lambda: model.requests, "the first call")
    fleet.await_parked(second := fleet.submit("second"), "limit")
    go_on.set()
    assert first.result(60).ok and second.result(60).ok


@in_both_tiers
def test_an_attempt_lost_to_a_crash_is_spent_and_its_reservation_freed(fleet, model):
    model.script = lambda request: Reply("done", delay=600 * (len(model.requests) == 1))
    fleet.configure(models={"main": {"max_output_tokens": 1000}})
    [worker] = fleet.start_workers()
    run = fleet.submit(max_cost_usd=1)
    wait_until(lambda: model.requests, "the call")
    reserved = fleet.store[Key.reserved, f"run:{run.id}"]
    assert reserved.hkeys() == [run.id]
    worker.kill()
    # A real worker's reservation stays until another finds it dead. A simulated kill buries the worker at once.
    assert reserved.hkeys() == ([] if isinstance(fleet, LocalFleet) else [run.id])
    fleet.start_workers()
    assert run.result(60).cost_usd > billed_usd(model) + 0.004


@pytest.mark.parametrize(
    ("budgets", "named", "other_is_stopped"),
    [
        ({"fleet": 0.02}, "for the fleet,", True),
        ({"agents": {"Greedy": 0.02}}, "for the agent greedy", False),
        ({"each_user": 0.02}, "for the user chat:1", False),
        ({"each_user": 5, "users": {"chat:1": 0.02}}, "for the user chat:1", False),
    ],
)
@pytest.mark.slow
def test_daily_budgets_hold_across_runs(fleet, model, budgets, named, other_is_stopped):
    model.script = lambda request: "done" if request.prompt.startswith("other") else use(call("peek", label="x"))
    fleet.configure(budgets=budgets)
    fleet.add_agent("greedy", "Spend.", tools=["peek"])
    fleet.start_workers("a", "b")
    for run in [fleet.submit(agent="greedy", principal="chat:1") for _ in range(3)]:
        assert run.result(60).error_code == "budget_exceeded" and f"daily budget of $0.02 {named}" in run.info().error
    assert 0.018 < billed_usd(model) <= 0.02

    [row] = fleet.json("usage")
    assert (row["agent"], row["model"], row["calls"]) == ("greedy", "openai/scripted", len(model.requests))
    assert row["costUSD"] == pytest.approx(billed_usd(model)) and "greedy" in fleet.cli("usage").stdout
    assert fleet.submit("other " * 500, principal="chat:2").result(60).ok != other_is_stopped


@in_both_tiers
def test_the_reservation_of_a_run_that_has_no_worker_left_is_in_no_ones_way(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    model.script = lambda request: Reply("done", delay=600 * (request.prompt == "doomed"))
    fleet.configure(budgets={"fleet": 0.03})
    fleet.add_agent("far", "Work.", queue="far")
    [only] = fleet.start_workers(queues=["far"])
    fleet.start_workers()
    doomed = fleet.submit("doomed", agent="far")
    wait_until(lambda: model.requests, "its call")
    fleet.await_parked(waiting := fleet.submit(), "limit")
    only.kill()
    assert waiting.result(60).ok
    booked = doomed.info().cost_usd
    doomed.cancel()
    assert doomed.result(60).cost_usd == booked > 0.016


@pytest.mark.parametrize("budget", [{"max_cost_usd": 0.02}, {"max_tokens": 18_000}])
def test_a_child_is_nudged_as_a_shared_budget_runs_out(fleet, model, budget):
    def script(request):
        if request.prompt == "go":
            return Reply("I asked for help.", [call("spawn_subagent", task="dig")])
        return use(call("peek", label=str(request.turn)))

    model.script = script
    fleet.add_agent("few", "You are a probe.", tools=["peek", "spawn_subagent"])
    fleet.start_workers()
    result = fleet.submit(agent="few", **budget).result(60)
    assert (result.error_code, result.answer) == ("budget_exceeded", "I asked for help.")
    said = [text for text, _ in itertools.groupby(nudges(model))]
    assert said[0] == "" and "Consolidate" in said[1] and "final answer" in said[2] and "budget" in said[2]
    assert all([m["role"] for m in request.messages].count("user") <= 2 for request in model.requests)


def test_a_child_that_spends_its_own_budget_is_an_error_for_its_parent(fleet, model):
    model.script = family_with_a_busy_leaf("thrifty")
    fleet.add_agent("thrifty", "Work.", max_cost_usd=0.01)
    fleet.start_workers()
    assert fleet.submit().result(60).answer.startswith("Error: the sub-agent stopped (budget_exceeded)")


def test_a_shared_budget_stops_the_family_at_every_depth_until_it_is_raised(fleet, model):
    model.script = family_with_a_busy_leaf()
    fleet.start_workers()
    run = fleet.submit(max_cost_usd=0.015)
    assert [member.error_code for member in (run.result(60), *run.descendants())] == ["budget_exceeded"] * 3
    run.resume(max_cost_usd=1)
    assert run.result(60).answer == "leaf" and len(fleet.marks()) == 20
