"""A move to the archive loses nothing, whatever dies and whoever comes between."""

import asyncio
import itertools
import sqlite3

import pytest

from jazz_workers import Client, RedisUnavailable, RunNotFound
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.retention import move, removal
from jazz_workers.store.runs.journal_store import JournalStore
from jazz_workers.testing import call, wait_until

from support.archives import ArchiveView
from support.postgres import Postgres
from support.scripts import by_prompt, endless, events_of, said_by_user, spawn

only_sqlite = pytest.mark.parametrize("archive", ["sqlite"], indirect=True)


class Died(BaseException):
    pass


def exports(fleet, runs):
    return [fleet.cli("runs", "export", run.id).stdout for run in runs]


def test_workers_move_finished_work_by_themselves_and_keep_governs_the_archive(fleet, archive, monkeypatch):
    monkeypatch.setattr("jazz_workers.worker.janitor.ARCHIVE_EVERY_ROUNDS", 1)
    archive.configure(after="1ms", runs={"keep": "forever"}, conversations={"keep": "forever"})
    [worker] = fleet.start_workers()
    runs = [fleet.submit(), fleet.submit(conversation="c", key="k")]
    archive.await_empty_redis()
    assert all(run.info().ok for run in runs) and "2 runs at" in fleet.cli("doctor").stdout
    worker.kill()
    fleet.store[Key.janitor].delete()
    archive.configure(runs={"keep": "1ms"}, conversations={"keep": "1ms"})
    fleet.start_workers()
    wait_until(lambda: archive.rows() == {}, "everything to expire")


@pytest.mark.slow
def test_a_move_that_dies_before_any_script_loses_nothing_and_is_made_again(fleet, model, archive, monkeypatch):
    monkeypatch.setattr("jazz_workers.store.retention.families.RUNS_AT_ONCE", 1)
    model.script = by_prompt(go=[spawn("child"), call("say", text="x", times=40_000)])
    [worker] = fleet.start_workers()
    runs = [fleet.submit(conversation="c", key="k"), fleet.submit("next", conversation="c", on_message="queue")]
    assert all(run.result(60).ok for run in runs)
    worker.kill()
    before, run_script = exports(fleet, runs), Database._run
    for last in itertools.count():
        sent = itertools.count()

        async def dying(self, script, *args, last=last, sent=sent, **kwargs):
            if script.file.startswith("retention/") and next(sent) >= last:
                raise Died
            return await run_script(self, script, *args, **kwargs)

        with monkeypatch.context() as patch:
            patch.setattr(Database, "_run", dying)
            try:
                archive.move_once()
                break
            except Died:
                pass
        assert exports(fleet, runs) == before and fleet.submit(key="k").id == runs[0].id
    assert last > 5 and fleet.store.find(Key.run) == [] and exports(fleet, runs) == before


@pytest.mark.parametrize("step", ["_verify", "_delete_from_redis"])
def test_a_resume_during_a_move_wins(fleet, model, archive, monkeypatch, step):
    model.script = endless
    [worker] = fleet.start_workers()
    run = fleet.submit(max_iterations=1)
    run.result(60)
    worker.kill()

    go_on = getattr(move, step)

    async def resumed_first(*args):
        await asyncio.to_thread(run.resume, max_iterations=3)
        await go_on(*args)

    with monkeypatch.context() as patch:
        patch.setattr(move, step, resumed_first)
        archive.move_once()
    assert [each.status for each in fleet.client.runs()] == ["queued"] and fleet.client.runs("failed") == []
    fleet.start_workers()
    assert run.result(60).iterations == 3
    events = list(run.events())
    archive.move_all()
    assert list(run.events()) == events


def test_a_deletion_during_a_move_wins(fleet, archive, monkeypatch):
    (run := fleet.submit()).cancel()
    deleting = []

    async def deleted_meanwhile(*args, go_on=move._write):
        deleting.append(asyncio.get_running_loop().run_in_executor(None, run.delete))
        await asyncio.to_thread(
            wait_until, lambda: fleet.store[Key.run, run.id].hget("leaving") == "deleted", "the mark"
        )
        return await go_on(*args)

    monkeypatch.setattr(move, "_write", deleted_meanwhile)
    monkeypatch.setattr(move, "_verify", lambda *_: deleting[0])
    archive.move_once()
    assert archive.rows() == {} and fleet.store.find(Key.run) == []


def test_a_key_whose_run_is_archived_between_the_look_and_the_submit_is_not_used_again(fleet, archive, monkeypatch):
    archive.move_once()
    overtaken = []

    async def overtake(self, key, look=JournalStore._archived_run_of):
        found = await look(self, key)
        if not overtaken:
            overtaken.append(None)
            await asyncio.to_thread(finish_and_archive)
        return found

    def finish_and_archive():
        with Client(env=fleet.env) as other:
            overtaken.append(run := other.submit("go", key="k", workspace=fleet.workspace))
            run.cancel()
        archive.move_all()

    monkeypatch.setattr(JournalStore, "_archived_run_of", overtake)
    assert fleet.submit(key="k").id == overtaken[1].id


@only_sqlite
def test_nothing_leaves_redis_that_the_archive_does_not_give_back(fleet, archive):
    archive.move_once()
    with archive.connection() as connection:
        connection.exec_driver_sql("CREATE TRIGGER lose AFTER INSERT ON jazz_pages BEGIN DELETE FROM jazz_pages; END")
    (run := fleet.submit()).cancel()
    with pytest.raises(RedisUnavailable, match="does not give back"):
        archive.move_once()
    assert run.info().status == "cancelled" and fleet.store[Key.run, run.id].exists()


@only_sqlite
def test_a_damaged_run_holds_up_no_other(fleet, archive):
    damaged, sound = fleet.submit(), fleet.submit()
    damaged.cancel()
    sound.cancel()
    fleet.store[Key.judged, damaged.id].set("a value of the wrong type")
    archive.configure(after="1ms")
    [worker] = fleet.start_workers()
    wait_until(lambda: not fleet.store[Key.run, sound.id].exists() and "set aside" in worker.log, "the move")
    assert damaged.id in worker.log and damaged.info().status == "cancelled"


@only_sqlite
def test_a_process_with_no_archive_or_another_never_takes_a_key_for_unused(fleet, archive):
    (run := fleet.submit(key="k")).cancel()
    archive.move_all()
    sqlite3.connect(fleet.root / "other.db").close()
    for table, said in [
        ({}, "give this process the workers' [archive]"),
        ({"url": f"sqlite:///{fleet.root}/absent.db"}, "is not there"),
        ({"url": f"sqlite:///{fleet.root}/other.db"}, "is not the one"),
    ]:
        fleet.configure(archive=table)
        assert said in fleet.cli("run", "go", "--key", "k", "--detach").stderr and said in fleet.cli("doctor").stdout
        assert "archived runs are left out" in fleet.cli("runs", "list").stderr
    assert fleet.store.find(Key.run) == [] and run.info().status == "cancelled"
    assert (fleet.root / "other.db").stat().st_size == 0


@only_sqlite
def test_a_conversation_that_newer_ones_push_out_leaves_the_archive_too(fleet, archive):
    fleet.add_agent("small", "Hi.", max_conversations=1)
    fleet.start_workers()
    first = fleet.submit(agent="small", conversation="a")
    first.result(60)
    archive.move_all()
    fleet.submit(agent="small", conversation="b").result(60)
    wait_until(lambda: [each.id for each in fleet.client.conversations()] == ["b"], "the janitor")
    with pytest.raises(RunNotFound):
        first.info()


def test_a_conversation_that_is_in_use_again_does_not_expire_in_the_archive(fleet, archive):
    fleet.submit("one", conversation="c").cancel()
    archive.move_all()
    fleet.submit("two", conversation="c")

    async def expire():
        async with archive.stores() as stores:
            await asyncio.sleep(0.01)
            await removal.expire_in_archive(stores, 1, 1)

    asyncio.run(expire())
    assert len(fleet.client.conversation("c")) == 2


@pytest.mark.slow
def test_while_the_archive_is_away_work_goes_on_and_redis_keeps_it(fleet, model, monkeypatch):
    monkeypatch.setattr("jazz_workers.runtime.claims.ARCHIVE_RETRY_MS", 100)
    model.script = lambda request: "done"
    with Postgres() as postgres:
        archive = ArchiveView(fleet, postgres.new_database())
        archive.configure(after="1ms")
        [worker] = fleet.start_workers()
        old = fleet.submit("one", conversation="c", key="k")
        archive.await_empty_redis()
        postgres.stop()

        meanwhile = fleet.submit()
        assert meanwhile.result(60).ok
        with pytest.raises(RedisUnavailable, match="cannot be checked, so nothing was started") as refused:
            fleet.submit("one", key="k")
        assert refused.value.code == "archive_unavailable" and postgres.password not in str(refused.value)
        listed = fleet.client.runs()
        assert [run.run_id for run in listed] == [meanwhile.id] and "archived runs are left out" in listed.partial
        waiting = fleet.submit("two", conversation="c")
        wait_until(
            lambda: events_of(waiting, "refused") and "stay in Redis for now" in worker.log, "both to be put off"
        )
        assert "problem  archive" in fleet.cli("doctor").stdout

        postgres.start()
        assert waiting.result(60).ok and said_by_user(model.requests[-1]) == ["one", "two"]
        archive.await_empty_redis()
        assert fleet.submit("one", key="k").id == old.id and len(fleet.client.runs()) == 3


@pytest.mark.processes
def test_workers_that_are_killed_while_they_move_lose_nothing(fleet, model, archive):
    model.script = by_prompt(go=[spawn("child")])
    [worker] = fleet.start_workers()
    runs = [fleet.submit(conversation=f"c{n % 20}" if n % 2 else None, on_message="queue") for n in range(240)]
    before = [run.result(120) for run in runs]
    archive.configure(after="1ms")
    in_redis = fleet.store[Key.runs]
    total = in_redis.zcard()
    for has_come in (lambda: fleet.store[Key.archive].exists(), lambda: in_redis.zcard() < total):
        worker.kill()
        fleet.store[Key.janitor].delete()
        [worker] = fleet.start_workers()
        wait_until(has_come, "a move to be under way")
    worker.kill()
    fleet.store[Key.janitor].delete()
    fleet.start_workers()
    archive.await_empty_redis()
    assert [run.info() for run in runs] == before and archive.rows()["jazz_runs"] == total


def test_the_embedded_redis_archives_with_no_set_up(solo):
    solo.configure(archive={"after": "1ms"})
    run = solo.json("run", "the heron")
    with solo.background("worker"):
        wait_until(lambda: "1 run at" in solo.cli("doctor").stdout, "the move")
    assert solo.json("runs", "show", run["runId"]) == run and len(solo.json("runs", "list", "--search", "HERON")) == 1
    assert (solo.home / "workers" / "archive.db").stat().st_mode & 0o077 == 0
