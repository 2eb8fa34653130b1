import asyncio
import re

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.store.schedules.schedule_store import Schedules
from jazz_workers.testing import Reply, call, wait_until

from support.workflows import HOUR_MS, make_due, write_workflow


def schedule(fleet, keys="", name="tick"):
    write_workflow(fleet.home, name, f"---\nschedule: every 1h\n{keys}\n---\nTick after {{schedule.lastRunAt}}.")
    assert fleet.cli("workflows", "schedule", name).returncode == 0


def history(fleet, rows):
    wait_until(lambda: fleet.store[Key.history, "tick"].llen() >= rows, "the schedule")
    return fleet.json("workflows", "history", "tick")


@pytest.fixture(autouse=True)
def _unscheduled_in_the_end(fleet):
    yield
    if fleet.store[Key.schedule, "tick"].exists():
        fleet.cli("workflows", "unschedule", "tick")


def test_scheduling_from_another_workspace_says_what_it_replaces(fleet):
    schedule(fleet)
    (other := fleet.root / "other").mkdir()
    moved, same = (fleet.cli("workflows", "schedule", "tick", "--workspace", str(other)).stderr for _ in range(2))
    assert f"replaces the schedule of tick in {fleet.workspace}" in moved and "replaces" not in same


def test_a_time_fires_once_however_many_fire_it_and_storing_it_again_moves_nothing(fleet):
    async def fire_together():
        db = fleet.store.database()
        await asyncio.gather(*(Schedules(db).fire("tick", due) for _ in range(10)))
        await db.close()

    schedule(fleet)
    due = make_due(fleet)
    asyncio.run(fire_together())
    [run] = fleet.client.runs()
    write_workflow(fleet.home, "tick", "---\nschedule: every 1h\n---\nTock.")
    assert fleet.json("workflows", "list")[0]["state"] == "changed since scheduled"
    schedule(fleet)
    assert fleet.json("workflows", "list")[0]["state"] == "scheduled"
    assert fleet.store[Key.due, "default"].zscore("schedule:tick") == due + HOUR_MS
    fleet.client.get(run.run_id).cancel()


@pytest.mark.parametrize(
    ("keys", "runs"), [("", True), ("maxCatchUpAge: 1700", False), ("catchUpOnStartup: false", False)]
)
def test_of_the_times_missed_only_the_latest_is_caught_up_and_only_if_it_is_young(fleet, keys, runs):
    schedule(fleet, keys)
    make_due(fleet, 3.5)
    fleet.start_workers("a", "b")
    latest, earlier = history(fleet, 2)
    assert "3 times were missed" in earlier["skipped"] and len(fleet.client.runs()) == runs
    assert fleet.client.get(latest["runId"]).result(60).ok if runs else "missed by 30" in latest["skipped"]


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_a_run_still_going_skips_the_next_and_approvals_and_failures_reach_the_chat(fleet, model, overlap):
    model.script = lambda r: Reply("no", status=401) if r.results else Reply(calls=[call("charge", label="card")])
    schedule(fleet, f"overlap: {overlap}\ndeliver: line:ops")
    fleet.start_workers()
    for count in (1, 2):
        make_due(fleet)
        rows = history(fleet, count)
    assert ("was still going" in rows[0]["skipped"]) if overlap == "skip" else rows[0]["runId"]
    for approval in fleet.pending(1 + (overlap == "allow")):
        fleet.client.approve(approval.id)
        assert fleet.client.get(approval.run_id).result(60).delivery.status == "pending"
    assert fleet.store.letters("ops")[-1]["data"]["errorCode"] == "model_auth"
    assert fleet.store.letters("ops")[0]["kind"] == "approval"
    assert re.search(r"failed \(model_auth\) +pending", fleet.cli("workflows", "history", "tick").stdout)
    assert overlap == "skip" or any(re.fullmatch(r"Tick after 20.*T.*\.", request.prompt) for request in model.requests)


def test_schedules_that_are_due_together_are_fired_side_by_side(fleet, monkeypatch):
    firing = set()

    async def fire_when_all_have_begun(self, name, now_ms, fire=Schedules.fire):
        firing.add(name)
        while len(firing) < 3:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await fire(self, name, now_ms)

    monkeypatch.setattr(Schedules, "fire", fire_when_all_have_begun)
    for name in ("tick", "tack", "tock"):
        schedule(fleet, name=name)
        make_due(fleet, name=name)
    fleet.start_workers()
    wait_until(lambda: len(fleet.client.runs("succeeded")) == 3, "three runs")
    for name in ("tack", "tock"):
        fleet.cli("workflows", "unschedule", name)
