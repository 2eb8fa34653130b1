"""A run that sleeps."""

from datetime import timedelta

import pytest

from jazz_workers.testing import call, wait_until

from support.scripts import by_prompt, events_of, then_report, use
from support.tiers import park_at_once


def test_a_sleeping_run_holds_no_slot(fleet, model):
    model.script = by_prompt(go=[call("sleep", duration="1h")])
    fleet.start_workers(concurrency=1)
    fleet.await_parked(fleet.submit(), "timer")
    assert fleet.submit("other").result(60).ok


@pytest.mark.slow
def test_a_sleep_lasts_its_time_though_its_worker_dies(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    model.script = then_report(call("sleep", duration="1s"), call("sleep", duration="1ms"))
    [worker] = fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: events_of(run, "parked"), "the sleep")
    worker.kill()
    fleet.start_workers("a", "b")
    long, short = run.result(60).answer.split(" | ")
    assert "time is up" in long and "time is up" in short
    paused = next(event for event in events_of(run, "tool_paused") if event.data["forMs"] == 1000)
    assert events_of(run, "model_started")[1].at - paused.at >= timedelta(seconds=1)


def test_a_bad_duration_is_an_error_for_the_model(fleet, model):
    model.script = then_report(call("sleep", duration="31d"), call("sleep", duration="soon"))
    fleet.start_workers()
    too_long, nonsense = fleet.submit().result(60).answer.split(" | ")
    assert "up to 30d" in too_long and "not a duration" in nonsense


@pytest.mark.slow
def test_a_message_ends_a_sleep_and_sleeping_again_is_no_meltdown(fleet, model):
    model.script = lambda r: use(call("sleep", duration="2d")) if r.turn < 12 else "done"
    fleet.start_workers()
    run = fleet.submit()
    for count in range(12):
        wait_until(lambda: len(events_of(run, "tool_paused")) > count, "the sleep")  # noqa: B023
        run.steer("look now")
    assert run.result(60).ok and not events_of(run, "redirected")
    assert events_of(run, "tool_finished")[0].data["result"].startswith("A message from the user")


def test_a_sleeping_run_can_be_cancelled(fleet, model):
    model.script = [use(call("sleep", duration="2d"))]
    fleet.start_workers()
    run = fleet.submit()
    fleet.await_parked(run, "timer")
    run.cancel()
    assert run.result(60).tool_calls[0].outcome == "skipped"
