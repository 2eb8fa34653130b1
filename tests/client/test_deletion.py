"""Deleting a run, a conversation, or everything of one principal."""

import contextlib
import itertools

import pytest

from jazz_workers import Deleted, RunConflict, RunNotFound
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.retention import removal
from jazz_workers.store.runs import checkpoints
from jazz_workers.testing import call, wait_until

from support.scripts import by_prompt, in_turn, said_by_user, spawn, use
from support.tiers import abandon_calls_soon

ADA = "telegram:1001"


def test_an_unfinished_family_is_cancelled_and_deleted(fleet, model, monkeypatch):
    abandon_calls_soon(monkeypatch)
    model.script = by_prompt(go=[spawn("child")], child=[call("peek", label="slow", hold=True)])
    fleet.start_workers()
    run = fleet.submit(key="k", deliver="line:1")
    fleet.await_mark("slow")
    with pytest.raises(RunConflict, match=f"delete its root, {run.id}"):
        fleet.client.get(run.descendants()[0].run_id).delete()
    assert fleet.cli("runs", "delete", run.id).stdout == "deleted 2 runs, 1 letter\n"
    assert run.delete() == Deleted() and run.id not in fleet.store.everything()
    with pytest.raises(RunNotFound):
        run.info()
    assert fleet.submit("again", key="k").result(60).run_id != run.id


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.slow
def test_a_deleted_turn_leaves_its_conversation_and_every_snapshot(fleet, model, archive, monkeypatch, is_archived):
    monkeypatch.setattr(checkpoints, "MIN_WORTH_BYTES", 1)
    archive.move_once()
    model.script = lambda request: "done"
    fleet.start_workers()
    runs = [fleet.submit(text, conversation="c", on_message="queue") for text in ("one", "quillwort", "three")]
    runs[-1].result(60)
    if is_archived:
        archive.move_all()
    assert runs[1].delete() == Deleted(runs=1)
    assert "quillwort" not in fleet.store.everything() + archive.everything()
    fleet.submit("four", conversation="c").result(60)
    assert said_by_user(model.requests[-1]) == ["one", "three", "four"]


def test_a_conversation_goes_on_when_a_turn_that_its_cut_counted_is_deleted(fleet, model):
    model.script = lambda request: "A remark. " * 60 if request.tools else "Steps were taken."
    fleet.configure(models={"main": {"context_window": 2500}})
    fleet.add_agent("few", "You are a probe.", tools=["peek"])
    fleet.start_workers()
    runs = []
    while not (runs and runs[-1].result(60).context.compactions):
        runs.append(fleet.submit(f"Question {len(runs)}.", agent="few", conversation="c"))
    for run in runs[:-1]:
        run.delete()
    assert fleet.submit("And now?", agent="few", conversation="c").result(60).ok and not model.flaws


def test_a_conversation_is_deleted_whole_with_what_waits_in_it(fleet, model, archive):
    steps = [call("add_wake_trigger", when="1h", prompt="wake up"), call("charge", label="card")]
    model.script = lambda request: use(*steps) if request.messages[-1]["content"] == "go" else "done"
    [worker] = fleet.start_workers()
    first = fleet.submit(conversation="c", approval_policy="low-risk", on_approval="wait")
    fleet.client.approve(fleet.pending()[0].id, always=True)
    assert [each.outcome for each in first.result(60).tool_calls] == ["ok", "ok"]
    archive.move_all()
    worker.kill()
    for text in ("active", "waits"):
        fleet.submit(text, conversation="c", on_message="queue")
    assert fleet.json("conversations", "delete", "c") == Deleted(runs=4, conversations=1).as_json()
    assert archive.rows() == {} and fleet.client.runs() == fleet.client.conversations() == fleet.client.grants() == []
    assert fleet.cli("conversations", "delete", "c").stdout == "found nothing to delete\n"


@pytest.fixture
def ada(fleet, model, archive):
    """Leaves traces of one person wherever they can be, beside someone else's. Returns her runs and her upload."""
    chat = fleet.home / "chats" / "telegram" / "7_1001"
    (chat / "uploads").mkdir(parents=True)
    (chat / "uploads" / "ab12cd-scan.pdf").write_text("hers")
    remember = call("manage_memory", action="create", name="secret", text="quillwort")
    calls = [remember, call("say", text="quillwort ", times=5000), call("charge", label="quillwort")]
    model.script = lambda request: use(*calls) if str(request.messages[-1]["content"]).startswith("quill") else "done"
    fleet.add_agent("keeper", "Hi.", memory=True)
    fleet.start_workers()
    options = {"agent": "keeper", "principal": ADA, "approval_policy": "low-risk", "on_approval": "wait"}
    runs = []
    for prompt, more in [
        ("quillwort\n[Attached: uploads/ab12cd-scan.pdf]", {"workspace": chat, "deliver": ADA, "conversation": "hers"}),
        ("quillwort", {"workspace": fleet.workspace, "conversation": "group", "key": "k"}),
    ]:
        runs.append(fleet.client.submit(prompt, **options, **more))
        fleet.client.approve(fleet.pending()[0].id, always=True)
        assert runs[-1].result(60).ok
    fleet.submit("hello", conversation="group", principal="bo").result(60)
    archive.move_once()
    of_format_1 = f"keeper@telegram/{chat.name}"
    fleet.store[Key.memory, of_format_1].hset("older", "quillwort")
    fleet.store[Key.memories].sadd(of_format_1)
    runs.append(fleet.client.get(fleet.client.remind("1h quillwort", deliver=ADA, principal=ADA).run_id))
    fleet.client.timezone("Asia/Tokyo", principal=ADA)
    fleet.store[Key.rulings].xadd({"run": runs[1].id, "ruling": "quillwort"})
    fleet.store[Key.rulings].expire(60)
    fleet.store[Key.lanes, "telegram"].zadd({"in|-5": 0})
    fleet.store[Key.letters, "telegram", "in|-5"].zadd(
        {'1|{"subject":"s","data":{"user":"1001","text":"quillwort"}}': 0}
    )
    return runs, chat / "uploads" / "ab12cd-scan.pdf"


def assert_erased(fleet, archive, ada):
    runs, upload = ada
    everything = fleet.store.everything() + archive.everything()
    assert [word for word in ("quillwort", ADA, *(run.id for run in runs)) if word in everything] == []
    assert not upload.exists() and [run.principal for run in fleet.client.runs()] == ["bo"]


def test_erasing_a_person_leaves_no_trace_and_spares_the_rest(fleet, archive, ada):
    spent = fleet.client.usage()
    deleted = fleet.json("erase", "--principal", ADA)
    assert deleted == Deleted(runs=3, conversations=1, memories=2, letters=4, uploads=1).as_json()
    assert_erased(fleet, archive, ada)
    assert fleet.client.usage() == spent and fleet.client.erase(principal=ADA) == Deleted()
    assert all(b"quillwort" not in path.read_bytes() for path in fleet.root.glob("archive.db*"))
    assert fleet.submit("still here?", conversation="group", principal="bo").result(60).ok


@pytest.mark.slow
def test_an_erasure_that_is_interrupted_again_and_again_is_completed(fleet, archive, ada, monkeypatch):
    persist, client_db = Database._retry_during_outage, fleet.client._client._connection._opened[0].db
    for last in itertools.count(1, 2):
        sent = itertools.count()

        async def failing(self, attempt, last=last, sent=sent):
            if self is client_db and next(sent) >= last:
                raise InterruptedError
            return await persist(self, attempt)

        with monkeypatch.context() as patch, contextlib.suppress(InterruptedError):
            patch.setattr(Database, "_retry_during_outage", failing)
            fleet.client.erase(principal=ADA)
            break
    assert last > 20
    assert_erased(fleet, archive, ada)


def test_a_janitor_completes_a_deletion_whose_caller_has_died(fleet, monkeypatch):
    async def die(*_):
        raise InterruptedError

    (run := fleet.submit(conversation="c")).cancel()
    monkeypatch.setattr("jazz_workers.store.retention.removal.HOLD_MS", 0)
    with monkeypatch.context() as patch:
        patch.setattr("jazz_workers.store.retention.removal.drop_family", die)
        with pytest.raises(InterruptedError):
            run.delete()
    with pytest.raises(RunNotFound, match="deleted"):
        run.resume()
    fleet.start_workers()
    wait_until(lambda: fleet.store.find(Key.run) == [], "the janitor")


def test_a_run_that_is_under_way_forgets_a_turn_that_is_deleted(fleet, model):
    model.script = in_turn(["noted", use(call("peek", label="slow", hold=True)), "done"])
    fleet.start_workers()
    fleet.submit("quillwort", conversation="c", principal=ADA).result(60)
    neighbour = fleet.submit("go", conversation="c")
    fleet.await_mark("slow")
    assert fleet.client.erase(principal=ADA).runs == 1
    fleet.release("slow")
    assert neighbour.result(60).ok and said_by_user(model.requests[-1]) == ["go"]


def test_a_conversation_that_an_interrupted_deletion_left_empty_is_not_archived(fleet, archive, monkeypatch):
    async def fail(*_):
        raise TimeoutError

    (run := fleet.submit(conversation="quillwort")).cancel()
    monkeypatch.setattr(removal, "remove_if_empty", fail)
    with pytest.raises(TimeoutError):
        run.delete()
    archive.move_all()
    assert "quillwort" not in fleet.store.everything() + archive.everything()
