"""kill -9 on both sides of every commit of a flow and of its children."""

import pytest

from jazz_workers.testing import wait_until

from support.scripts import events_of

#: A run of `order` makes at least this many commits, and how many more depends on what it takes in at once.
MIN_COMMITS = 19
MAX_COMMITS = 30


def play(fleet, model, crash):
    model.script = lambda request: request.prompt.upper()
    fleet.configure(plugins=[*fleet.plugins, "support.order_flows"])
    (fleet.root / f"crash-{crash}").touch()
    fleet.start_workers("one", "two", concurrency=1)
    run = fleet.client.start("order")
    wait_until(lambda: any(event.data["step"] == "wait_for" for event in events_of(run, "step_began")), "the wait")
    run.signal("paid", 5)
    return run, run.result(60)


def commits_of(fleet):
    return len((fleet.root / "commits").read_text().split())


@pytest.mark.processes
def test_the_crash_points_cover_every_commit(fleet, model):
    assert play(fleet, model, "never")[1].ok and MIN_COMMITS <= commits_of(fleet) <= MAX_COMMITS


@pytest.mark.processes
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("number", range(1, MAX_COMMITS + 1))
def test_a_crash_at_a_commit_breaks_no_promise(fleet, model, number, when):
    run, result = play(fleet, model, f"{when}-commit-{number}")
    output = result.output
    assert (output.pop("answers"), output.pop("paid")) == (["ITEM 0", "ITEM 1"], 5), "nothing is lost or stranded"
    for label, outcome in output.items():
        assert (outcome, len(fleet.marks(label))) in {("ok", 1), ("unknown", 1), ("unknown", 0)}, "no effect twice"
    assert set(fleet.labels()) <= {*output, "look"}, "the recorded id was used"
    children = [fleet.client.get(child.run_id) for child in run.descendants()]
    lost = sum(len(events_of(child, "model_lost")) for child in children)
    assert len(children) == 2 and len(model.requests) <= 2 + lost, "paid work is not redone"
    assert result.cost_usd == pytest.approx(sum(child.summary().cost_usd for child in children))
    if number <= MIN_COMMITS:
        wait_until(lambda: not all(worker.alive for worker in fleet.workers.values()), "the planned crash")
