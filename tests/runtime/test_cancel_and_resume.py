"""Cancelling a run in each of its states, and going on with it afterwards."""

import pytest

from jazz_workers import RunConflict
from jazz_workers.testing import Reply, call, wait_until

from support.processes import is_running
from support.scripts import types, use
from support.tiers import in_both_tiers


@pytest.mark.slow
def test_cancel_closes_every_open_call_and_the_run_can_go_on(fleet, model):
    held = [call("peek", label=f"p{n}", hold=True) for n in range(8)]
    command = call("execute_command", command="sleep 300 & echo $! > pid.tmp; mv pid.tmp pid; wait")
    model.script = [use(call("charge", label="card", hold=True), command, *held, call("charge", label="never")), "done"]
    fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: len(fleet.marks()) == 9 and (fleet.workspace / "pid").exists(), "ten calls")
    run.cancel()
    result = run.result(60)
    assert (result.ok, result.status, result.error_code) == (False, "cancelled", "cancelled")
    assert [c.outcome for c in result.tool_calls] == ["unknown", "unknown", *["error"] * 8, "skipped"]
    wait_until(lambda: not is_running((fleet.workspace / "pid").read_text().strip()), "the command's child to die")

    fleet.release("card")
    fleet.await_mark("card", "end")
    run.cancel()
    assert run.info() == result, "a finished run does not change"
    run.resume()
    assert run.result(60).answer == "done" and "never" not in fleet.labels()


def test_cancel_during_a_model_call_books_its_estimate(fleet, model):
    model.script = [Reply("too late", delay=300)]
    fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: model.requests, "the request")
    run.cancel()
    result = run.result(60)
    assert result.status == "cancelled" and result.cost_estimated and result.cost_usd > 0


def test_cancel_needs_no_worker(fleet, model):
    run = fleet.submit()
    run.cancel()
    assert types(run) == ["created", "cancel_requested", "ended"]
    fleet.start_workers()
    assert fleet.submit("another").result(60).ok
    assert [request.prompt for request in model.requests] == ["another"]


@in_both_tiers
def test_a_cancel_outlives_the_worker_it_was_meant_for(fleet, model):
    model.script = [use(call("peek", label="slow", hold=True)), "done"]
    [worker] = fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("slow")
    worker.kill()
    run.cancel()
    fleet.start_workers()
    assert run.result(60).status == "cancelled" and fleet.labels() == ["slow"]


def test_a_run_that_succeeded_can_be_neither_cancelled_nor_resumed(fleet):
    fleet.start_workers()
    run = fleet.submit()
    run.result(60)
    for act in (run.cancel, run.resume):
        with pytest.raises(RunConflict, match="already succeeded"):
            act()
