"""kill -9 on both sides of every commit of a run with hooks, a corrected approval and a `check`."""

import pytest

from jazz_workers.testing import call, wait_until

from support.scripts import events_of, then_report, types
from support.tiers import in_both_tiers

JOURNAL_LENGTH = 18
#: The position that each commit follows. The approver's decision is the tenth entry, and is recorded with the claim.
COMMITS = [position for position in range(1, JOURNAL_LENGTH) if position != 10]


def play(fleet, model, *crashes):
    model.script = then_report(call("pay", cents=900))
    fleet.configure(plugins=[*fleet.plugins, "support.shop"], worker={"lease": "2s"})
    for crash in crashes:
        (fleet.root / f"crash-{crash}").touch()
    workers = fleet.start_workers(*(f"w{n}" for n in range(len(crashes) + 1)))
    run = fleet.submit(agent="cashier", approval_policy="read-only", on_approval="wait")
    fleet.await_parked(run, "approval")
    fleet.client.approve(fleet.pending()[0].id, arguments={"cents": 100, "note": "seen"})
    result = run.result(60)
    wait_until(lambda: sum(not worker.alive for worker in workers) == len(crashes), "every planned crash")
    return run, result


def check_promises(fleet, model, run, result, crashes):
    assert result.answer.endswith("paid 100 seen by card [hidden], signed"), "each hook has had its say once"
    assert {request.prompt for request in model.requests} == {"go, tidied"}
    assert fleet.labels("paid") == ["100 seen"], "the corrected call has had its effect exactly once"
    assert len(events_of(run, "approval_asked")) == 1, "consent outlives a crash"
    assert "41" * 8 not in fleet.store.everything()

    verdicts = [event.data["point"] for event in events_of(run, "verdict")]
    assert verdicts == ["input", "before_tool", "before_tool", "output"]
    asked = [label for label in fleet.labels() if label in verdicts]
    unrecorded = sum(crash.startswith("before") for crash in crashes)
    assert len(asked) <= len(verdicts) + unrecorded, "only a verdict that was never recorded is asked for again"


@in_both_tiers
def test_the_crash_points_cover_the_whole_journal(fleet, model):
    run, result = play(fleet, model)
    check_promises(fleet, model, run, result, [])
    assert (len(types(run)), fleet.marks("check")) == (JOURNAL_LENGTH, [])


@pytest.mark.processes
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("position", COMMITS)
def test_a_crash_at_a_commit_breaks_no_promise(fleet, model, position, when):
    crashes = [f"{when}-{position}"]
    check_promises(fleet, model, *play(fleet, model, *crashes), crashes)
