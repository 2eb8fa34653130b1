"""What a release has stored opens, whole, in every later one. Change the code to pass this, never a recording."""

from typing import get_args

import pytest

from jazz_workers.core.journal.entries import FORMAT, Status, WaitingFor
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.pages import decompress
from jazz_workers.testing import LocalFleet, wait_until

from stored.recording import HERE, restore, script
from support.tiers import in_both_tiers

TWO_HOURS_MS = 7_200_000
ANSWERS = {
    "in a read": "did repeated",
    "in a model call": "heard in a model call",
    "in line": "did patient",
    "asks for approval": "did approved",
    "was approved": "did decided",
    "failed": "did paid for",
    "next in turn": "heard next in turn",
    "queued": "heard and steered",
    "cancelled": "heard cancelled",
    "reminder": "Reminder: stretch",
}


def holds(now, then):
    """Say whether all that was shown then is shown now. A later release may show more, and times were shifted."""
    if isinstance(then, dict):
        return all(name.endswith("At") or holds(now[name], value) for name, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def recorded(fleet, request):
    return restore(fleet, HERE / f"format-{request.param}.json", TWO_HOURS_MS)


def test_a_recorded_fleet_shows_what_it_showed_then(fleet, recorded):
    client = fleet.client
    runs = {name: client.get(run["id"]) for name, run in recorded.items()}
    assert [name for name, run in runs.items() if not holds(run.info().as_json(), recorded[name]["shown"])] == []
    assert {run.summary().status for run in runs.values()} == set(get_args(Status))
    since_format_2 = set() if "flow" in runs else {"signal"}
    assert {run.summary().waiting_for for run in runs.values()} | since_format_2 == {None, *get_args(WaitingFor)}
    assert [grant.key for grant in client.grants("trusting")] == ["charge"] and client.timezone() == "Asia/Tokyo"
    assert "long " * 8000 in fleet.cli("runs", "export", runs["long result"].id).stdout
    if "of a tenant" in runs:
        acme = client.tenant("acme")
        assert [run.run_id for run in acme.runs(metadata={"order": 17})] == [runs["of a tenant"].id]
        assert (acme.budget().usd_per_day, [token.principal for token in acme.tokens()]) == (20, ["alice"])


@in_both_tiers
def test_every_recorded_run_finishes(fleet, model, recorded):
    model.script = script
    client = fleet.client
    runs = {name: client.get(run["id"]) for name, run in recorded.items()}
    if isinstance(fleet, LocalFleet):
        # After Redis has started, a silent worker has one lease in which to return. The real fleet waits that out.
        [lease] = fleet.store[Key.workers].zrange(0, -1)
        fleet.store[Key.worker, lease].hset("lease_ms", 1)
    fleet.configure(limits={"charge": 1}, plugins=[*fleet.plugins, "support.order_flows"])
    fleet.add_agent("keeper", "Keep going.", tools=["say"])
    fleet.release("repeated")
    fleet.start_workers()
    client.approve(runs["asks for approval"].approvals()[0].id)
    runs["asks a question"].answer("The left one")
    runs["failed"].resume(max_iterations=5)
    runs["cancelled"].resume()
    if "flow" in runs:
        runs["flow"].signal("paid")
    again = fleet.submit("again", agent="keeper", conversation="long")

    results = {name: run.result(60) for name, run in runs.items()}
    assert all(result.ok for result in results.values()) and not model.flaws
    assert {name: results[name].answer for name in ANSWERS} == ANSWERS
    assert "The left one" in results["asks a question"].answer and results["in a model call"].cost_estimated
    assert [call.outcome for call in results["in a side effect"].tool_calls] == ["unknown"]
    assert results["has a child"].cost_usd > results["has a child"].own_cost_usd
    assert sorted(label for label in fleet.labels() if not label.startswith("receipt")) == [
        "approved",
        "decided",
        "patient",
        "repeated",
    ]
    assert again.result(60).ok and any("A summary of the work." in str(r.messages) for r in model.requests)
    assert [letter["kind"] for letter in fleet.store.letters(1)] == ["ended", "ended"]
    wait_until(lambda: [run for run in client.runs("succeeded") if run.title == "scheduled"], "the schedule")


@pytest.mark.processes
@pytest.mark.parametrize("number", range(2, FORMAT + 1), ids="format-{}".format)
def test_a_recorded_archive_is_read_and_its_conversation_goes_on(fleet, model, number):
    model.script = script
    (path := fleet.root / "archive.db").write_bytes(decompress((HERE / f"format-{number}.db.zst").read_bytes()))
    for_years = {"keep": "3650d"}
    fleet.configure(archive={"url": f"sqlite:///{path}"}, runs=for_years, conversations=for_years)
    fleet.add_agent("keeper", "Keep going.", tools=["say"])
    fleet.start_workers()
    client = fleet.client
    assert [run.title for run in client.tenant("acme").runs(metadata={"order": 17}, search="hello")] == ["hello"]
    assert "long " * 8000 in fleet.cli("runs", "export", client.get(key="long result").id).stdout
    assert fleet.submit("once more", agent="keeper", conversation="old").result(60).answer == "heard once more"
    assert "heard again" in str(model.requests[-1].messages)
