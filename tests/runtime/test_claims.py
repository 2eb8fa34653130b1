"""Runs that a worker refuses, cannot drive, or gives back."""

import shutil

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until

from support.scripts import events_of, use


def test_a_run_is_refused_until_its_folder_exists(fleet, tmp_path):
    (folder := tmp_path / "volume").mkdir()
    run = fleet.client.submit("go", workspace=folder)
    shutil.rmtree(folder)
    fleet.start_workers()
    refusal = wait_until(lambda: events_of(run, "refused"), "a refusal")[0]
    assert refusal.data["reason"] == f"the folder {folder} does not exist"
    folder.mkdir()
    assert run.result(60).ok


def test_a_run_of_a_newer_format_is_left_alone_and_fails_after_a_bound(fleet, model):
    run = fleet.submit()
    fleet.store[Key.run, run.id].hset(mapping={"format": 99, "position": 2})
    fleet.store[Key.journal, run.id].xadd({"at": 0, "entry": '{"kind": "from_the_future"}'}, id="2-0")
    fleet.configure(runs={"no_worker_after": "200ms"})
    fleet.start_workers()
    [listed] = wait_until(lambda: fleet.client.runs("failed"), "the run to fail")
    assert listed.error_code == "no_worker" and "format 99" in listed.error and not model.requests
    for command in ("show", "events", "wait"):
        said = fleet.cli("runs", command, run.id)
        assert said.returncode == 1 and "newer release" in said.stderr and "Traceback" not in said.stderr


def test_an_internal_error_ends_the_run_but_not_the_worker(fleet):
    run = fleet.submit()
    fleet.store[Key.inbox, run.id].rpush('{"kind": "tool_started", "nonsense": true}')
    [worker] = fleet.start_workers()
    assert run.result(60).error_code == "internal" and "the driver failed" in worker.log
    assert fleet.submit().result(60).ok


def test_a_refused_run_can_be_cancelled_and_then_resumed(fleet, tmp_path):
    (folder := tmp_path / "volume").mkdir()
    run = fleet.client.submit("go", workspace=folder)
    folder.rmdir()
    fleet.start_workers()
    wait_until(lambda: events_of(run, "refused"), "a refusal")
    assert fleet.json("runs", "cancel", run.id)["status"] == "cancelled"
    folder.mkdir()
    run.resume()
    assert run.result(60).ok


@pytest.mark.slow
def test_a_refused_run_waits_for_a_busy_worker_that_might_take_it(fleet, model, tmp_path):
    model.script = [use(call("peek", label="busy", hold=True)), "done"]
    fleet.configure(runs={"no_worker_after": "100ms"})
    fleet.start_workers("full", concurrency=1)
    fleet.submit()
    fleet.await_mark("busy")
    (folder := tmp_path / "volume").mkdir()
    run = fleet.client.submit("go", workspace=folder)
    folder.rmdir()
    fleet.start_workers("idle")
    wait_until(lambda: len(events_of(run, "refused")) > 5, "refusals past the bound")
    fleet.release("busy")
    assert run.result(60).error_code == "no_worker"
    assert {event.data["worker"] for event in events_of(run, "refused")} == {"full", "idle"}


@pytest.mark.slow
def test_a_long_run_yields_its_slot_to_one_that_waits(fleet, model):
    def script(request):
        if request.prompt == "short" or short_done:
            return "done"
        return Reply(calls=[call("peek", label="step")], delay=0.05)

    short_done = False
    model.script = script
    fleet.configure(worker={"time_slice": "200ms"})
    fleet.start_workers(concurrency=1)
    long = fleet.submit("long", max_iterations=10_000)
    fleet.await_mark("step")
    assert fleet.submit("short").result(60).ok
    short_done = True
    assert long.result(60).ok and long.info().recoveries == 0
    assert events_of(long, "released")[0].data == {"reason": "time_slice"}


def test_a_claim_that_is_held_and_not_driven_is_released(fleet):
    [worker] = fleet.start_workers(queues=["other", "default"])
    [lease] = fleet.store[Key.workers].zrange(0, -1)
    fleet.add_agent("elsewhere", "Wait.", queue="nobody")
    run = fleet.submit(agent="elsewhere")
    store = fleet.store
    with store.server.pipeline() as as_if_claimed:
        queued_in = [
            (Key.ready, "nobody"),
            (Key.principals, "nobody"),
            (Key.ready_of, "nobody", "operator"),
            Key.queues,
        ]
        as_if_claimed.delete(*(store[key].name for key in queued_in))
        as_if_claimed.hset(
            store[Key.run, run.id].name, mapping={"queue": "default", "owner": lease, "token": "forgotten"}
        )
        as_if_claimed.hset(store[Key.held, lease].name, run.id, "forgotten").execute()
    assert run.result(60).ok and run.info().recoveries == 0
    assert "held and not driven" in worker.log
