"""Summarizing a long history, with a worker and a store: what the tests of the pure core cannot show."""

import itertools
import json
import re

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import types, use
from support.tiers import in_both_tiers

REMARK = "A long remark. " * 100


def rambling(steps, then="done"):
    numbers = itertools.count()

    def script(request):
        if not request.tools:
            return "Steps were taken."
        return Reply(REMARK, [call("say", text=f"step {n}. ", times=150)]) if (n := next(numbers)) < steps else then

    return script


@in_both_tiers
@pytest.mark.slow
def test_a_kill_during_a_compaction_repeats_only_the_lost_request(fleet, model):
    inner, held = rambling(30), []

    def script(request):
        summaries = sum(not earlier.tools for earlier in model.requests)
        moment = None
        if summaries == 2:
            moment = "summary"
        elif "most of your steps" in str(request.messages[-1]):
            moment = "reply"
        if moment and moment not in dict(held):
            held.append((moment, len(model.requests) - 1))
            return Reply("never heard", delay=600)
        return inner(request)

    model.script = script
    fleet.configure(
        models={"main": {"context_window": 8000}, "cheap": {"model": "openai/cheap", "context_window": 2000}}
    )
    fleet.add_agent("long", "You are a probe.", tools=["say"], summarizer_model="cheap")
    [worker] = fleet.start_workers()
    run = fleet.submit("Find the heron.", agent="long", max_iterations=40)
    for count in (1, 2):
        wait_until(lambda: len(held) == count, "the model to be asked")  # noqa: B023
        worker.kill()
        [worker] = fleet.start_workers()
    result = run.result(60)
    assert (result.answer, result.recoveries, result.iterations) == ("done", 2, 31)
    bodies = [json.dumps(request.body) for request in model.requests]
    assert [n for n in range(len(bodies) - 1) if bodies[n] == bodies[n + 1]] == [at for _, at in held]
    assert all((request.body["model"] == "cheap") == (not request.tools) for request in model.requests)

    paid = [event.data["usage"]["costUSD"] for event in run.events(follow=False) if "usage" in event.data]
    assert result.cost_usd == pytest.approx(sum(paid)) and len(paid) == len(bodies)
    assert {row.model for row in fleet.client.usage()} == {"openai/scripted", "openai/cheap"}
    assert result.context.compactions == types(run).count("compacted") > 0
    shown = fleet.cli("runs", "show", run.id).stdout
    assert re.search(
        r"context +[\d,]+ of 8,000 tokens, after \d+ compactions?\n +say: ~[\d,]+ tokens from 30 calls", shown
    )


def test_the_next_run_begins_from_a_summary_that_the_agent_asked_for(fleet, model):
    asking = iter([use(call("summarize_context", focus="the door code")), "done", "done again"])
    inner = rambling(4, then=None)
    model.script = lambda request: inner(request) or next(asking)
    fleet.start_workers()
    done = fleet.cli("run", "Find the heron.", "--conversation", "c", "--events", "context")
    kinds = [json.loads(line)["type"] for line in done.stderr.splitlines()]
    assert kinds == ["summary_asked", "compaction_started", "summarized", "compacted"] and done.stdout == "done\n"
    assert "the door code" in model.requests[-2].prompt and model.requests[-1].turn == 1
    assert fleet.submit("More.", conversation="c").result(60).answer == "done again"
    assert model.requests[-1].messages[:5] == model.requests[-2].messages


@pytest.mark.slow
def test_a_conversation_is_read_only_from_its_last_cut(fleet, model):
    model.script = lambda request: REMARK if request.tools else "Steps were taken."
    fleet.configure(models={"main": {"context_window": 2500}})
    fleet.add_agent("few", "You are a probe.", tools=["peek"])
    [worker] = fleet.start_workers()
    runs = []
    for turn in range(24):
        runs.append(fleet.submit(f"Question {turn}.", agent="few", conversation="c"))
        assert runs[-1].result(60).ok
        if turn == 20:
            assert fleet.store[Key.pages, runs[0].id].delete()
        fleet.store[Key.past, "c"].delete()
    assert "has been lost" not in str(model.requests[-1].messages) and "without an earlier turn" not in worker.log


def test_a_summary_is_paid_from_the_budget(fleet, model):
    model.script = rambling(40)
    dear = {"model": "openai/dear", "input_usd_per_mtok": 1000, "output_usd_per_mtok": 1000}
    fleet.configure(models={"main": {"context_window": 4000}, "dear": dear})
    fleet.add_agent("long", "You are a probe.", tools=["say"], summarizer_model="dear")
    fleet.start_workers()
    run = fleet.submit(agent="long", max_cost_usd=0.5)
    assert run.result(60).error_code == "budget_exceeded" and all(request.tools for request in model.requests)
    run.resume(max_cost_usd=100)
    assert run.result(60).answer == "done" and run.info().cost_usd > 1
