import copy

import pytest

from chaos.checker import check, summary
from chaos.evidence import Evidence
from chaos.storm import storm

pytestmark = pytest.mark.slow

EVERY_KIND = [
    "kill a worker in a side effect",
    "drop broker messages",
    "cut a connection",
    "kill a bridge or the server",
    "take the database away",
    "slow a link down",
    "drop all subscriptions",
    "damage a key",
    "refuse webhooks",
    "flood the queue",
    "fail the model",
    "freeze a worker in a side effect",
    "kill Redis",
    "drain a worker",
    "double broker messages",
    "cut the client's connection",
]


def broken(evidence):
    return {promise: found[:3] for promise, found in check(evidence).items() if found}


def forgeries(seen):
    """For each promise, a way to make the evidence say that it was broken."""
    run = next(run for run in seen.roots if run.ending["status"] == "succeeded" and "chat" in seen.asked[run.name])
    effect = next(line for line in seen.logged("start") if line["tool"] == "note" and line["label"][:3] == "old")
    asked = next(line for line in seen.bill if line["stamp"] in seen.recorded_stamps and line["is_limited"])
    acting = next(r for r in seen.roots if r.name.startswith("old") and "note" in str(r.all("tool_started")))
    unknown = {"kind": "tool_finished", "name": "transfer", "outcome": "unknown", "at": 0}
    return {
        "accepted is durable": lambda: seen.decided.update(forgotten=("job0.0x0", "approved")),
        "paid work is not redone": lambda: seen.bill.extend([asked] * 200),
        "no side effect starts twice": lambda: seen.tool_log.append(effect),
        "a check settles every outcome": lambda: run.journal.insert(-1, unknown | {"call_id": next(iter(run.labels))}),
        "hooks let nothing through": lambda: asked.update(has_card=True),
        "nothing is paid without approval": lambda: effect.update(tool="pay"),
        "there is one writer": lambda: [claim.update(worker="another") for claim in run.all("claimed")],
        "waiting is free": lambda: seen.sightings.append((run.id, "waiting", "held")),
        "nothing is stranded": lambda: seen.sightings.append((run.id, "queued", "nothing")),
        "money adds up": lambda: setattr(run, "cost", run.cost + 1),
        "no budget is exceeded": lambda: seen.asked[run.name].update(budget=run.cost / 2e9),
        "no limit is exceeded": lambda: seen.bill.extend([asked] * 8),
        "there is never silence": seen.chats.clear,
        "every request is valid": lambda: asked.update(flaw="a call has no result"),
        "cost is linear": lambda: setattr(run, "bytes", run.bytes * len(run.journal)),
        "no one hurts the rest": lambda: seen.glimpses.add(("small", run.id)),
        "the last word counts": lambda: seen.asked[acting.name].update(message=1),
        "the erased are gone": lambda: seen.guests_on_record.add("guest1"),
        "no key is left behind": lambda: seen.keys_left.append("stray"),
    }


def test_every_promise_holds_through_a_short_storm_and_every_check_can_fail(tmp_path):
    seen = storm(tmp_path, seed=1, runs=60, faults=len(EVERY_KIND), only=EVERY_KIND)
    assert broken(seen) == {}
    told = summary(seen)
    assert set(seen.faults) == {*EVERY_KIND, "upgrade from the release"}
    work = ["takeovers", "sub-agents", "approvals", "further runs erased", "messages", "signals", "verdicts of hooks"]
    work += ["of which the released commit made", "of which archived", "endings sent to webhooks"]
    assert [kind for kind in work if not told[kind]] == []
    for promise in check(seen):
        forged = Evidence(**{name: copy.deepcopy(getattr(seen, name)) for name in seen.__dataclass_fields__})
        forgeries(forged)[promise]()
        assert promise in broken(forged)


@pytest.mark.parametrize(
    ("without", "fault", "promise"),
    [
        ("intent", "kill a worker in a side effect", "no side effect starts twice"),
        ("fence", "freeze a worker in a side effect", "there is one writer"),
        ("turns", "flood the queue", "no one hurts the rest"),
        ("last-word", "drop all subscriptions", "the last word counts"),
    ],
)
def test_the_checker_catches_an_engine_that_lacks_a_safeguard(tmp_path, without, fault, promise):
    assert promise in broken(storm(tmp_path, seed=2, runs=40, faults=1, without=without, only=[fault], is_whole=False))
