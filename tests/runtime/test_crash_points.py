"""kill -9 on both sides of every commit of one run, with the promises checked each time."""

from collections import Counter

import pytest

from jazz_workers.testing import call, wait_until

from support.scripts import types, use
from support.tiers import in_both_tiers

SCRIPT = [
    use(call("peek", label="look"), call("charge", label="card")),
    use(call("edit_file", path="tally", old_text="end", new_text="+1 end")),
    use(call("execute_command", command="echo sent >> outbox")),
    "all done",
]
JOURNAL_LENGTH = 20
#: Each of these positions is followed by an entry that shares the commit of the one before it.
SHARED = (5, 9, 13, 17, 19)


def play(fleet, model, *crashes):
    model.script = SCRIPT
    (fleet.workspace / "tally").write_text("end")
    for crash in crashes:
        (fleet.root / f"crash-{crash}").touch()
    workers = fleet.start_workers(*(f"w{n}" for n in range(len(crashes) + 1)))
    run = fleet.submit()
    result = run.result(60)
    wait_until(lambda: sum(not worker.alive for worker in workers) == len(crashes), "every planned crash")
    return run, result


def check_promises(fleet, model, run, result):
    assert (result.status, result.answer) == ("succeeded", "all done"), "accepted is durable, nothing is stranded"

    events = list(run.events(follow=False))
    replied = [event.data["iteration"] for event in events if event.type == "model_replied"]
    assert replied == [1, 2, 3, 4]
    lost = sum(event.type == "model_lost" for event in events)
    assert len(model.requests) <= 4 + lost, "only a reply that was never recorded is asked for again"
    assert result.cost_estimated == bool(lost)
    assert result.token_usage.prompt_tokens >= model.prompt_tokens, "nothing that was billed goes unbooked"
    for turn in range(4):
        assert len({str(r.body) for r in model.requests if r.turn == turn}) == 1, "a successor sends the same request"

    finished = set()
    for event in events:
        assert not (event.type == "tool_started" and event.data["id"] in finished), "a recorded result is not redone"
        if event.type == "tool_finished":
            finished.add(event.data["id"])

    outcomes = {c.name: c.outcome for c in result.tool_calls}
    outbox = fleet.workspace / "outbox"
    happened = {
        "charge": len(fleet.marks("card")),
        "execute_command": outbox.exists() and outbox.read_text().count("sent"),
    }
    for name, times in happened.items():
        assert (outcomes[name], times) in {("ok", 1), ("unknown", 1), ("unknown", 0)}, "no side effect twice"
    told = Counter("outcome unknown" in text for text in model.requests[-1].results)
    assert told[True] == list(outcomes.values()).count("unknown")
    assert (outcomes["peek"], outcomes["edit_file"]) == ("ok", "ok"), "a repeatable call runs again"
    assert (fleet.workspace / "tally").read_text() == "+1 end"
    assert not list(fleet.workspace.glob(".jazz-*"))


@in_both_tiers
def test_the_crash_points_cover_the_whole_journal(fleet, model):
    run, result = play(fleet, model)
    check_promises(fleet, model, run, result)
    assert len(types(run)) == JOURNAL_LENGTH
    assert result.recoveries == 0


@pytest.mark.processes
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("position", [position for position in range(1, JOURNAL_LENGTH) if position not in SHARED])
def test_a_crash_at_a_commit_breaks_no_promise(fleet, model, position, when):
    run, result = play(fleet, model, f"{when}-{position}")
    check_promises(fleet, model, run, result)
    had_ended = (when, position) == ("after", JOURNAL_LENGTH - 2)
    assert result.recoveries == (0 if had_ended else 1)


@pytest.mark.processes
@pytest.mark.parametrize("second", ["before-7", "after-7", "before-9", "after-9"])
def test_a_second_crash_during_the_recovery_breaks_no_promise(fleet, model, second):
    run, result = play(fleet, model, "after-6", second)
    check_promises(fleet, model, run, result)
    assert result.recoveries == 2
