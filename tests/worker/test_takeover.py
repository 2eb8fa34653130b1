"""Workers that die, freeze or hang, and those that take over their runs."""

import signal

import pytest

from jazz_workers.testing import call, wait_until

from support.processes import is_running
from support.scripts import events_of, then_report, types, use
from support.tiers import in_both_tiers

SHORT_LEASE = {"lease": "3s"}


@pytest.mark.processes
def test_a_run_goes_on_with_a_worker_started_after_the_kill(fleet, model):
    model.script = then_report(call("peek", label="slow", hold=True))
    fleet.configure(worker={"lease": "1h"})  # so only presence can have found it
    # Redis tells its age in whole seconds, so a worker that dies in the first could have been cut off by its start.
    wait_until(lambda: fleet.store.server.info()["uptime_in_seconds"] >= 2, "Redis to be a second old")
    fleet.start_workers()
    run = fleet.submit()
    fleet.worker_running("slow").kill()
    fleet.release("slow")
    fleet.start_workers()
    assert (run.result(60).answer, run.info().recoveries) == ("did slow", 1)
    assert events_of(run, "worker_lost")[0].data == {"worker": "worker-1", "cause": "its connection closed"}


@pytest.mark.processes
def test_without_presence_a_dead_worker_is_found_by_its_lease(fleet, model):
    model.script = then_report(call("peek", label="slow", hold=True))
    fleet.configure(worker={**SHORT_LEASE, "presence": False})
    fleet.start_workers("a", "b")
    run = fleet.submit()
    fleet.worker_running("slow").kill()
    fleet.release("slow")
    assert run.result(60).answer == "did slow"
    assert events_of(run, "worker_lost")[0].data["cause"] == "its lease expired"


@in_both_tiers
def test_a_takeover_in_the_middle_of_a_batch_runs_each_call_once(fleet, model):
    held = [f"held{n}" for n in range(10)]  # they fill every place, so that the last call cannot start
    calls = [call("charge", label="first"), *(call("charge", label=label, hold=True) for label in held)]
    model.script = [use(*calls, call("charge", label="last")), "done"]
    [worker] = fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: len(fleet.marks()) == 11, "ten calls to be running")
    fleet.start_workers()
    worker.kill()
    assert run.result(60).ok
    assert sorted(fleet.labels()) == sorted(["first", *held, "last"])
    first, *interrupted, last = model.requests[-1].results
    assert (first, last) == ("did first", "did last")
    assert set(interrupted) == {"The call was interrupted, outcome unknown: check before you try again."}


@in_both_tiers
def test_a_repeat_of_a_call_with_an_unknown_outcome_gets_the_first_key(fleet, model):
    again = call("charge", '{"hold": true, "label": "card"}')
    model.script = [use(call("charge", label="card", hold=True)), use(again), use(again), "done"]
    [worker] = fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("card")
    worker.kill()
    fleet.release("card")
    fleet.start_workers()
    assert run.result(60).ok
    interrupted, repeated, deliberate = (mark["key"] for mark in fleet.marks("card"))
    assert interrupted == repeated != deliberate


@pytest.mark.processes
def test_a_frozen_worker_that_wakes_starts_nothing_and_reports_what_it_had_begun(fleet, model):
    def script(request):
        steps = [use(call("charge", label="card", hold=True)), use(call("peek", label="next", hold=True))]
        return steps[request.turn] if request.turn < 2 else request.messages[-1]["content"]

    model.script = script
    fleet.configure(worker=SHORT_LEASE)
    fleet.start_workers("a", "b")
    run = fleet.submit()
    frozen = fleet.worker_running("card")
    frozen.signal(signal.SIGSTOP)
    assert fleet.worker_running("next") is not frozen
    fleet.release("card")
    frozen.signal(signal.SIGCONT)
    wait_until(lambda: "tool_finished_late" in types(run), "the late result")
    fleet.release("next")
    assert run.result(60).answer.endswith("of charge did finish:\ndid card")
    assert fleet.labels() == ["card", "next"] and len(model.requests) == 3

    wait_until(lambda: len(fleet.client.fleet().workers) == 2, "the thawed worker to take a new lease")


@pytest.mark.processes
def test_a_worker_whose_event_loop_hangs_loses_its_runs(fleet, model):
    model.script = then_report(call("block_the_loop", label="stuck"))
    fleet.configure(worker=SHORT_LEASE)
    fleet.start_workers("a", "b")
    run = fleet.submit()
    assert run.result(60).recoveries == 1
    assert len({mark["pid"] for mark in fleet.marks("stuck")}) == 2
    assert fleet.worker_running("stuck").wait() == 1


@pytest.mark.processes
def test_a_call_that_outlasts_the_lease_keeps_its_run(fleet, model):
    model.script = [use(call("charge", label="card", hold=True)), "done"]
    fleet.configure(worker=SHORT_LEASE)
    fleet.start_workers("a", "b")
    run = fleet.submit()
    fleet.await_mark("card")
    began = fleet.store.server.time()[0]
    wait_until(lambda: fleet.store.server.time()[0] > began + 6, "two leases to pass")
    fleet.release("card")
    assert run.result(60).recoveries == 0 and fleet.labels() == ["card"]


@pytest.mark.processes
def test_a_shell_command_dies_with_its_worker(fleet, model):
    command = "sleep 300 & echo $! > pids; (set -m; sleep 300 & echo $! >> pids); echo $$ >> pids; touch up; wait"
    model.script = then_report(call("execute_command", command=command))
    [worker] = fleet.start_workers()
    fleet.submit()
    wait_until((fleet.workspace / "up").exists, "the command")
    pids = (fleet.workspace / "pids").read_text().split()
    assert len(pids) == 3 and all(map(is_running, pids))
    worker.kill()
    wait_until(lambda: not any(map(is_running, pids[::2])), "the command and its child to die")


@pytest.mark.processes
def test_a_run_that_keeps_killing_workers_ends_and_its_neighbour_lives(fleet, model):
    def script(request):
        if request.prompt == "poison":
            return use(call("poison"))
        return then_report(call("peek", label="neighbour", hold=True))(request)

    model.script = script
    fleet.start_workers()
    neighbour = fleet.submit("neighbour")
    fleet.await_mark("neighbour")
    poison = fleet.submit("poison")

    def supervise():
        if len(fleet.marks("poison")) >= 3 or neighbour.info().recoveries >= 2:
            fleet.release("neighbour")  # as a suspect it keeps the poison run waiting
        if not any(worker.alive for worker in fleet.workers.values()):
            fleet.start_workers()
        return poison.info().finished and neighbour.info().finished

    wait_until(supervise, "both runs to finish", 120)
    assert poison.info().error_code == "crash_loop" and "poison" in poison.info().error
    assert len(fleet.marks("poison")) == 5
    assert neighbour.info().answer == "did neighbour"


@in_both_tiers
@pytest.mark.slow
def test_deaths_that_a_run_got_past_are_not_held_against_it(fleet, model):
    model.script = [*(use(call("peek", label=f"step{n}", hold=True)) for n in range(6)), "done"]
    [worker] = fleet.start_workers()
    run = fleet.submit()
    for n in range(6):
        fleet.await_mark(f"step{n}")
        worker.kill()
        fleet.release(f"step{n}")
        [worker] = fleet.start_workers()
    assert (run.result(60).answer, run.info().recoveries) == ("done", 6)


@pytest.mark.processes
def test_a_worker_whose_tool_holds_the_gil_exits_and_names_the_tool(fleet, model):
    model.script = then_report(call("hold_the_gil"))
    fleet.configure(worker={"lease": "1s"})
    [worker] = fleet.start_workers()
    fleet.submit()
    assert worker.wait() == 1 and "hold_the_gil" in worker.log
