"""What is stored stays small, and what is read grows with what is asked for. Both are counted in bytes."""

import pytest

from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs import checkpoints
from jazz_workers.testing import call, wait_until

from support.scripts import by_prompt, events_of, said_by_user, spawn, use


@pytest.fixture
def journal_bytes(monkeypatch):
    """A list that gets the size of each reply with a page, a snapshot or a result, in any process of a local fleet."""
    sizes, run = [], Database._run

    async def counted(self, script, *args, **kwargs):
        reply = await run(self, script, *args, **kwargs)
        if script.file in ("runs/read_journal.lua", "runs/read_blob.lua"):
            sizes.append(len(reply.get("blob", b"")) + len(str(reply.get("rows", ""))))
        return reply

    monkeypatch.setattr(Database, "_run", counted)
    return sizes


def noise(number, size):
    """Text that does not compress away."""
    return "".join(f"{hash((number, place)) % 10**9:09} " for place in range(size // 10))


def settled(fleet, run):
    """Wait until a run has ended and its worker has packed it."""
    assert run.result(60).finished
    wait_until(lambda: not fleet.store[Key.journal, run.id].exists(), "the packing")
    return run


def test_runs_store_their_prompt_and_tools_once_and_for_as_long_as_one_needs_them(fleet):
    fleet.start_workers()
    first, second = (settled(fleet, fleet.submit("hello " * 20)) for _ in range(2))
    assert {key.hget("runs") for key in fleet.store.find(Key.shared)} == {"2"}
    assert sum(key.memory_usage(samples=0) for key in fleet.store.find(Key.run, f"{second.id}*")) < 2500
    assert second.info().title.startswith("hello " * 13)
    first.delete()
    assert (
        "peek"
        in events_of(second, "prepared")[0].data["deferredTools"] + events_of(second, "prepared")[0].data["tools"]
    )
    second.delete()
    assert fleet.store.find(Key.shared) == []


def long_script(steps):
    return lambda r: use(call("say", text=noise(r.turn, 20), times=500)) if r.turn < steps else r.results[-1][:20]


def test_a_long_run_is_shown_and_resumed_from_its_snapshot(fleet, model, journal_bytes):
    model.script = long_script(45)
    fleet.start_workers()
    run = settled(fleet, fleet.submit(max_iterations=40))
    journal_bytes.clear()
    shown, whole = run.info(), len(str(fleet.store.journal(run.id)))
    assert 0 < sum(journal_bytes) < whole / 20 and len(shown.tool_calls) == 40

    snapshot = fleet.store.raw.getdel(fleet.store[Key.snapshot, run.id].name)
    assert run.info() == shown, "losing a snapshot costs only time"
    fleet.store[Key.snapshot, run.id].set(snapshot[:-9])
    assert run.info() == shown, "and so does a damaged one"
    fleet.store[Key.snapshot, run.id].set(snapshot)

    journal_bytes.clear()
    run.resume(max_iterations=50)
    wait_until(lambda: len(model.requests) > 40, "the next request")
    assert 0 < sum(journal_bytes) < whole / 10 and run.result(60).ok
    assert model.requests[40].messages[:60] == model.requests[39].messages[:60]


def test_a_result_that_a_snapshot_has_left_out_can_still_be_retrieved(fleet, model):
    def script(request):
        if said_by_user(request)[-1] == "go":
            return long_script(6)(request)
        first_call = request.messages[2]["tool_calls"][0]["id"]
        asks = request.messages[-1]["role"] == "user"
        return use(call("retrieve_tool_result", tool_call_id=first_call, offset=9980)) if asks else request.results[-1]

    model.script = script
    fleet.start_workers()
    settled(fleet, fleet.submit(conversation="c"))
    assert fleet.store[Key.past, "c"].exists()
    assert noise(0, 20).strip() in fleet.submit("again", conversation="c").result(60).answer


@pytest.mark.slow
def test_a_late_turn_reads_the_snapshot_and_a_few_turns(fleet, model, journal_bytes, monkeypatch):
    monkeypatch.setattr(checkpoints, "MIN_WORTH_BYTES", 6000)
    model.script = lambda request: f"reply {request.turn}"
    fleet.start_workers()
    reads = []
    for turn in range(36):
        journal_bytes.clear()
        settled(fleet, fleet.submit(f"message {turn}", conversation="c"))
        reads.append(len(journal_bytes))
    assert said_by_user(model.requests[-1]) == [f"message {turn}" for turn in range(36)]
    assert max(reads[24:]) <= max(reads[:12]) + 2


@pytest.mark.slow
def test_a_parent_of_many_is_woken_a_few_times(fleet, model):
    model.script = by_prompt(go=[spawn(f"child {number}") for number in range(30)])
    fleet.start_workers(concurrency=1)
    run = fleet.submit(urgent=True)
    assert run.result(60).answer.count("child") >= 30
    assert len(events_of(run, "claimed")) <= 6


@pytest.mark.parametrize("lost", [Key.run, Key.pages])
def test_a_conversation_goes_on_with_a_notice_when_an_earlier_turn_is_lost(fleet, model, lost):
    fleet.start_workers()
    first = settled(fleet, fleet.submit("one", conversation="c"))
    fleet.store[lost, first.id].delete()
    second = fleet.submit("two", conversation="c")
    assert second.result(60).ok and "has been lost" in said_by_user(model.requests[-1])[0]
    assert "lost 1 earlier run" in events_of(second, "prepared")[0].data["notices"][0]
    fleet.store.expire_all()
    for key in fleet.store.find(Key.shared):  # The lost hash had counted for them.
        key.delete()


@pytest.mark.parametrize("has_worker", [True, False])
def test_a_run_whose_own_journal_is_lost_ends_with_the_reason(fleet, has_worker):
    run = fleet.submit()
    fleet.store[Key.journal, run.id].delete()
    if has_worker:
        fleet.start_workers()
    else:
        run.cancel()
    assert "is gone" in wait_until(lambda: run.summary().error, "its end")
