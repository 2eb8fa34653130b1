"""A run's own limits on iterations, time, tokens and cost."""

import pytest

from jazz_workers import RunConflict
from jazz_workers.testing import call

from support.scripts import endless, use
from support.tiers import abandon_calls_soon

UNPRICED = {"main": {"input_usd_per_mtok": None, "output_usd_per_mtok": None}}


@pytest.mark.slow
def test_a_run_stops_at_a_hundred_iterations_until_the_limit_is_raised(fleet, model):
    model.script = endless
    fleet.start_workers()
    run = fleet.submit()
    result = run.result(120)
    assert (result.error_code, result.iterations, result.answer) == ("max_iterations", 100, "step 99")
    with pytest.raises(RunConflict, match="higher --max-iterations"):
        run.resume()
    run.resume(max_iterations=102)
    assert run.result(60).iterations == 102
    assert fleet.labels() == [str(n) for n in range(102)]


def test_a_timeout_stops_the_running_step(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    model.script = [use(call("peek", label="slow", hold=True)), "done"]
    fleet.start_workers()
    run = fleet.submit(timeout="500ms")
    assert run.result(60).error_code == "timeout"
    fleet.release("slow")
    run.resume(timeout=600)
    assert run.result(60).answer == "done"


@pytest.mark.parametrize("budget", [{"max_cost_usd": 0.01}, {"max_tokens": 9000}])
def test_a_budget_stops_the_run_before_it_is_passed(fleet, model, budget):
    model.script = endless
    fleet.add_agent("few", "You are a probe.", tools=["peek"])  # One call takes far less than the 30% allowed below.
    fleet.start_workers()
    result = fleet.submit(agent="few", **budget).result(60)
    [(name, limit)] = budget.items()
    used = result.cost_usd if name == "max_cost_usd" else result.token_usage.total_tokens
    assert result.error_code == "budget_exceeded" and limit * 0.7 < used <= limit


def test_a_model_with_no_price_is_never_counted_as_free(fleet):
    fleet.configure(models=UNPRICED)
    fleet.start_workers()
    result = fleet.submit().result(60)
    assert result.ok and not result.cost_known and result.token_usage.total_tokens > 0


def test_a_cost_limit_needs_a_model_with_a_price(fleet):
    fleet.configure(models=UNPRICED)
    fleet.start_workers()
    assert fleet.submit(max_cost_usd=1).result(60).error_code == "model_unpriced"


def test_the_output_limit_is_lowered_to_fit_rather_than_the_call_refused(fleet, model):
    fleet.configure(models={"main": {"max_output_tokens": 50_000}})
    fleet.add_agent("small", "Answer.", tools=["peek"])  # Its request does not grow with the built-in tools.
    fleet.start_workers()
    assert fleet.submit(agent="small", max_cost_usd=0.01).result(60).ok and fleet.submit().result(60).ok
    assert 1000 < model.requests[0].body["max_tokens"] < 2500 and model.requests[1].body["max_tokens"] == 50_000
