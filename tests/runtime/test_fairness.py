"""Principals take turns at slots and at permits."""

from jazz_workers.core.run import kernel
from jazz_workers.testing import call, wait_until

from support.scripts import then_report
from support.tiers import park_at_once


def test_one_principals_backlog_does_not_all_go_before_anothers_run(fleet, model):
    runs = [fleet.submit(f"ada {number}", principal="ada") for number in range(4)]
    runs += [fleet.submit(f"bo {number}", principal="bo") for number in range(2)]
    fleet.start_workers(concurrency=1)
    assert all(run.result(60).ok for run in runs)
    assert [request.prompt for request in model.requests] == ["ada 0", "bo 0", "ada 1", "bo 1", "ada 2", "ada 3"]


def test_principals_take_turns_in_the_line_for_a_permit(fleet, model, monkeypatch):
    park_at_once(monkeypatch)
    model.script = lambda request: then_report(call("charge", label=request.prompt, hold=True))(request)
    fleet.configure(limits={"charge": 1})
    fleet.start_workers()
    runs = [fleet.submit("holder")]
    fleet.await_mark("holder")
    for label in ("ada 0", "ada 1", "ada 2", "ada 3", "bo 0"):
        runs.append(fleet.submit(label, principal=label.split()[0]))
        fleet.await_parked(runs[-1], "limit")
    fleet.release("everything")
    assert all(run.result(60).ok for run in runs)
    assert fleet.labels() == ["holder", "ada 0", "ada 1", "bo 0", "ada 2", "ada 3"]


def test_a_run_far_back_in_a_line_parks_at_once(fleet, model, monkeypatch):
    monkeypatch.setattr(kernel, "MAX_LINE_WAIT_IN_PLACE_MS", 600_000)
    model.script = lambda request: then_report(call("charge", label=request.prompt, hold=True))(request)
    fleet.configure(limits={"charge": 1})
    fleet.start_workers()
    fleet.submit("holder")
    fleet.await_mark("holder")
    runs = [fleet.submit(f"behind {number}") for number in range(5)]
    wait_until(lambda: len(fleet.client.runs("waiting")) == 3, "all but the first two in line to park")
    fleet.release("everything")
    assert all(run.result(60).ok for run in runs)
