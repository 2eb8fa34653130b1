"""Our retry loop: first through a worker, and then the rule by itself."""

import pytest

from jazz_workers.core.billing.money import Spend, Usage
from jazz_workers.core.journal.entries import ModelFailed, ModelStarted
from jazz_workers.models.provider_errors import in_reply, refusal
from jazz_workers.models.retries import retry_in_ms
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import events_of, in_turn, use


@pytest.mark.usefixtures("litellm_loaded")
@pytest.mark.parametrize("client", ["direct", "litellm"])
def test_one_loop_retries_and_the_cost_is_what_was_billed(fleet, model, client):
    fleet.configure(models={"main": {"client": client}})
    fleet.start_workers()
    for stream in (False, True):
        model.requests, model.prompt_tokens, model.completion_tokens = [], 0, 0
        model.script = in_turn([Reply(status=503), use(call("peek", label="x")), Reply(status=429), "whole answer"])
        result = fleet.submit(stream=stream).result(60)
        assert (result.answer, result.iterations, len(model.requests)) == ("whole answer", 2, 4)
        assert round(result.cost_usd * 10**6) == model.prompt_tokens + 4 * model.completion_tokens
        assert result.cost_known and not result.cost_estimated
        assert {bool(request.body.get("stream")) for request in model.requests} == {stream}

    model.requests, model.script = [], [Reply("Incorrect API key", status=401)]
    assert fleet.submit().result(60).error_code == "model_auth" and len(model.requests) == 1


def test_a_cut_stream_is_replaced_and_booked_at_its_estimate(fleet, model):
    model.script = in_turn([Reply("half an answer and more", cut=True), "whole"])
    fleet.start_workers()
    result = fleet.submit(stream=True).result(60)
    assert result.answer == "whole" and result.cost_estimated
    assert result.token_usage.prompt_tokens > model.prompt_tokens


@pytest.mark.slow
def test_a_long_pause_holds_no_slot_and_outlives_the_worker(fleet, model, monkeypatch):
    monkeypatch.setattr("jazz_workers.core.run.kernel.MAX_PAUSE_IN_PLACE_MS", 100)
    model.script = in_turn([Reply(status=503, headers={"Retry-After": "2"}), "other", "at last"])
    [worker] = fleet.start_workers(concurrency=1)
    run = fleet.submit()
    wait_until(lambda: run.info().waiting_for == "timer", "the run to park")
    assert fleet.submit().result(60).answer == "other"
    worker.kill()
    fleet.start_workers()
    assert (run.result(60).answer, run.info().recoveries) == ("at last", 0)
    [failed], [_, again] = events_of(run, "model_failed"), events_of(run, "model_started")
    assert (again.at - failed.at).total_seconds() >= 2


def test_an_outage_ends_the_run_and_resume_goes_on_with_corrected_settings(fleet, model):
    model.script = in_turn([use(call("charge", label="card")), *[Reply(status=503)] * 3, "done"])
    fleet.configure(models={"main": {"retries": 2}})
    [worker] = fleet.start_workers()
    run = fleet.submit()
    assert run.result(60).error_code == "model_unavailable" and len(model.requests) == 4
    worker.kill()
    fleet.configure(models={"main": {"model": "openai/spare"}})
    fleet.start_workers()
    run.resume()
    result = run.result(60)
    assert (result.answer, result.error, result.model) == ("done", None, "openai/spare") and fleet.labels() == ["card"]


def test_empty_replies_are_tried_again_a_few_times_and_never_sent_back(fleet, model):
    fleet.start_workers()
    model.script = in_turn([use(call("peek", label="x")), " ", "there"])
    assert fleet.submit().result(60).answer == "there"
    model.requests, model.script = [], [""]
    assert fleet.submit().result(60).error_code == "model_empty_reply" and len(model.requests) == 3


@pytest.mark.usefixtures("litellm_loaded")
def test_an_unknown_model_fails_the_run_with_the_fix(fleet):
    fleet.start_workers()
    result = fleet.submit(model="mian").result(60)
    assert result.error_code == "model_unknown" and "alias from jazz.toml" in result.error


@pytest.mark.slow
def test_the_whole_call_has_one_deadline_and_a_stalled_one_falls_back(fleet, model):
    model.script = lambda request: Reply("spare") if request.body["model"] == "spare" else Reply("late", delay=600)
    fleet.configure(models={"main": {"timeout": "1s", "fallbacks": ["spare"]}, "spare": {"model": "openai/spare"}})
    fleet.start_workers()
    run = fleet.submit()
    assert run.result(60).answer == "spare" and len(model.requests) == 2
    assert "took more than 1s in all" in events_of(run, "model_failed")[0].data["error"]


def pause(error, earlier=(), *, left_ms=900_000, **attempt):
    started = ModelStarted(iteration=1, estimate=Spend(usage=Usage()), **{"tokens": 9000, **attempt})
    return retry_in_ms(error, started, [ModelFailed(code=code, message="") for code in earlier], 10, left_ms)


def test_pauses_grow_to_a_cap_and_end():
    pauses = [pause(refusal(503, "down", {}), ["model_unavailable"] * earlier) for earlier in range(11)]
    assert 250 <= pauses[0] <= 500 and 15_000 <= pauses[9] <= 30_000 and pauses[10] is None
    assert [pause(refusal(429, "", {"retry-after": "60"}), left_ms=left) for left in (61_000, 59_000)] == [60_000, None]
    assert pause(refusal(503, "down", {}), ["model_unavailable"] * 2, for_summary=True) is None


def test_an_overflow_is_tried_again_a_few_times_and_only_if_it_can_be_true():
    too_long = refusal(400, "maximum context length", {})
    assert [pause(too_long, ["context_overflow"] * earlier) for earlier in range(4)] == [0, 0, 0, None]
    assert pause(too_long, tokens=100) is None
    long_id = "litellm.ContextWindowExceededError: Invalid 'messages[2].tool_calls[0].id': string too long."
    assert refusal(400, long_id, {}).code == "model_rejected"


@pytest.mark.parametrize(
    ("status", "message", "code", "billed"),
    [
        (400, "the request exceeds the available context size", "context_overflow", False),
        ("insufficient_quota", "no credit [insufficient_quota]", "model_quota", False),
        (502, "upstream died", "model_unavailable", True),
        (None, "something", "model_unavailable", True),
    ],
)
def test_a_failure_inside_a_reply_is_sorted_like_any_other(status, message, code, billed):
    assert ((error := in_reply(status, message)).code, error.maybe_billed) == (code, billed)
