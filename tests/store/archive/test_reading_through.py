"""No reader can tell whether a run lies in Redis or in the archive."""

import pytest

from jazz_workers import AlreadyDecided, InputError, RunConflict
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs import checkpoints
from jazz_workers.testing import call

from stored.recording import HERE, restore, script
from support.scripts import by_prompt, endless, said_by_user, spawn, use

GATED = {"approval_policy": "read-only", "on_approval": "wait"}


def charge_when_told(request):
    return use(call("charge", label="card")) if request.messages[-1]["content"] == "pay" else "done"


@pytest.mark.slow
def test_every_surface_shows_the_same_after_the_move(fleet, model, archive):
    model.script = by_prompt(go=[spawn("child"), call("say", text="é\0", times=30_000), call("charge", label="card")])
    fleet.start_workers()
    run = fleet.submit(approval_policy="low-risk", on_approval="wait", metadata={"order": 17}, key="k")
    [approval] = fleet.pending()
    fleet.client.approve(approval.id, always=True)
    assert run.result(60).ok
    commands = [["runs", name, run.id[:20]] for name in ("show", "events", "export")]
    commands += [["runs", "events", run.id, "--after", "5", "--follow"], ["runs", "list", "--json"]]
    commands += [["approvals", "show", approval.id], ["approvals", "grants"]]

    def shown():
        return [(done.returncode, done.stdout) for done in (fleet.cli(*command) for command in commands)]

    before = shown()
    archive.move_all()
    assert fleet.store.find(Key.run) == fleet.store.find(Key.shared) == fleet.store.find(Key.approval) == []
    assert shown() == before and {status for status, _ in before} == {0}

    assert fleet.submit(key="k").id == run.id
    with pytest.raises(AlreadyDecided, match="already approved"):
        fleet.client.deny(approval.id)
    with pytest.raises(RunConflict, match="already succeeded"):
        run.cancel()
    with pytest.raises(InputError, match="is a run"):
        fleet.submit(conversation=run.id)
    assert run.fork(1).result(60).answer == run.info().answer and fleet.labels() == ["card"]


def test_a_run_is_resumed_from_the_archive_and_goes_back_whole(fleet, model, archive):
    model.script = endless
    fleet.start_workers()
    run = fleet.submit(max_iterations=2)
    run.result(60)
    for limit in (4, 6):
        archive.move_all()
        run.resume(max_iterations=limit)
        assert run.result(60).iterations == limit
        assert [each.iterations for each in fleet.client.runs("failed")] == [limit]
    events = list(run.events())
    archive.move_all()
    assert list(run.events()) == events and fleet.labels() == list("012345")


def test_children_that_a_budget_stopped_come_back_with_their_parent(fleet, model, archive):
    def script(request):
        if request.prompt == "go":
            return by_prompt(go=[spawn("child")])(request)
        return use(call("say", text=f"{request.turn} ", times=400)) if request.turn < 12 else "all read"

    model.script = script
    fleet.start_workers()
    run = fleet.submit(max_tokens=20_000)
    assert run.result(60).error_code == run.descendants()[0].error_code == "budget_exceeded"
    archive.move_all()
    run.resume(max_tokens=10**6)
    assert "all read" in run.result(60).answer and len(run.descendants()) == 1


@pytest.mark.parametrize("min_worth_bytes", [1, 10**9], ids=["with a snapshot", "without"])
@pytest.mark.slow
def test_an_old_conversation_goes_on_with_its_grants(fleet, model, archive, monkeypatch, min_worth_bytes):
    monkeypatch.setattr(checkpoints, "MIN_WORTH_BYTES", min_worth_bytes)
    monkeypatch.setattr("jazz_workers.store.runs.history.TURNS_AT_ONCE", 2)
    model.script = charge_when_told
    fleet.start_workers()
    ids = [(run := fleet.submit("pay", conversation="c", **GATED)).id]
    fleet.client.approve(fleet.pending()[0].id, always=True)
    run.result(60)
    for number, prompt in enumerate(["two", "three", "four", "pay"]):
        if number != 2:
            archive.move_all()
        ids.append(fleet.submit(prompt, conversation="c", **GATED).result(60).run_id)
    assert said_by_user(model.requests[-1]) == ["pay", "two", "three", "four", "pay"] and len(fleet.labels()) == 2
    assert [turn.run_id for turn in fleet.client.conversation("c")] == ids
    assert [each.id for each in fleet.client.conversations()] == ["c"]

    archive.move_all()
    assert [key.name for key in fleet.store.all_keys() if key.name.endswith(":c")] == []
    assert [grant.key for grant in fleet.client.revoke("c")] == ["charge"] and fleet.client.grants() == []
    assert (
        fleet.submit("pay", conversation="c", approval_policy="read-only").result(60).tool_calls[0].outcome
        == "declined"
    )


def test_only_the_latest_turn_is_resumed_from_the_archive(fleet, model, archive):
    first, second = (fleet.submit(text, conversation="c", on_message="queue") for text in ("one", "two"))
    first.cancel()
    second.cancel()
    archive.move_all()
    with pytest.raises(RunConflict, match="fork"):
        first.resume()
    second.resume()
    fleet.start_workers()
    assert second.result(60).ok and said_by_user(model.requests[-1]) == ["one", "two"]
    archive.move_all()
    assert [turn.status for turn in fleet.client.conversation("c")] == ["cancelled", "succeeded"]


def test_what_format_1_stored_is_archived_and_goes_on(fleet, model, archive):
    recorded = restore(fleet, HERE / "format-1.json", age_ms=7_200_000)
    runs = {name: fleet.client.get(recorded[name]["id"]) for name in ("failed", "compacted", "granted", "long result")}
    exported = {name: fleet.cli("runs", "export", run.id).stdout for name, run in runs.items()}
    fleet.store.adopt_format_1()
    archive.move_once()
    in_redis = {name for name, run in runs.items() if fleet.store[Key.run, run.id].exists()}
    assert in_redis == {"long result"}, "its answer has yet to be delivered"
    assert {name: fleet.cli("runs", "export", run.id).stdout for name, run in runs.items()} == exported

    model.script = script
    fleet.add_agent("keeper", "Keep going.", tools=["say"])
    fleet.start_workers()
    runs["failed"].resume(max_iterations=5)
    assert runs["failed"].result(60).answer == "did paid for"
    assert fleet.submit("again", agent="keeper", conversation="long").result(60).ok
    assert any("A summary of the work." in str(request.messages) for request in model.requests)
