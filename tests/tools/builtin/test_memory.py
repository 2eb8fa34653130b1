import pytest

from jazz_workers.testing import call

from support.documents import make_file
from support.scripts import then_report, use


@pytest.mark.slow
def test_memory_is_shared_by_workers_safe_under_concurrent_edits_and_apart_for_each_person(fleet, model):
    def edit(action, name="prefs", **given):
        return call("manage_memory", action=action, name=name, **given)

    def results(*calls, **options):
        model.script = then_report(*calls)
        return fleet.submit(agent="keeper", approval_policy="read-only", **options).result(60).answer

    fleet.add_agent("keeper", "You remember.", memory=True)
    fleet.start_workers("a", "b")
    model.script = lambda request: "done" if request.results else use(edit("append", text=f"line {request.prompt}"))
    assert all(run.result(60).ok for run in [fleet.submit(str(n), agent="keeper") for n in range(20)])
    assert sorted(results(call("view_memory", name="Prefs.md")).split("\n")) == sorted(f"line {n}" for n in range(20))
    assert results(call("view_memory"), principal="telegram:1") == "You have no notes yet."
    for made, said in [
        (edit("create", text="x"), "exists"),
        (edit("replace", old_text="line 1", text="x"), "more than once"),
        (edit("replace", old_text="%a", text="x"), "is not in prefs"),
        (edit("replace", old_text="line 19", text="%1 é"), "Saved prefs."),
        (edit("append", text="x" * 25_000), "limit of 24 KB"),
        (edit("create", "../x", text="x"), "a note's name"),
    ]:
        assert said in results(made)

    assert (
        fleet.json("memory", "export", "keeper", "out") == ["prefs"]
        and "%1 é" in (fleet.workspace / "out/prefs.md").read_text()
    )
    assert "not empty" in fleet.cli("memory", "export", "keeper", "out").stderr
    for n in range(200):
        make_file(fleet.workspace / f"out/note-{n}.md", "text")
    assert (
        "no room" in fleet.cli("memory", "import", "keeper", "out").stderr
        and fleet.json("memory", "list")[0]["notes"] == 1
    )
    make_file(fleet.workspace / "out/prefs.md", "")
    fleet.cli("memory", "import", "keeper", "out")
    assert fleet.json("memory", "list") == [{"scope": "keeper", "notes": 200, "bytes": 800}]
    assert "no room" in results(edit("create", text="x"))


def test_what_an_agent_saves_comes_back_from_an_export_under_the_same_name(fleet, model):
    notes = {"plan.md.md": "Fold.", "odd": "a\0b"}
    model.script = then_report(*(call("manage_memory", action="create", name=n, text=t) for n, t in notes.items()))
    fleet.add_agent("keeper", "You remember.", memory=True)
    fleet.start_workers()
    assert fleet.submit(agent="keeper").result(60).answer == "Saved plan. | Error: a note is text, with no NUL"
    assert (
        fleet.json("memory", "export", "keeper", "out") == fleet.json("memory", "import", "Keeper", "out") == ["plan"]
    )
    assert fleet.json("memory", "list") == [{"scope": "keeper", "notes": 1, "bytes": 5}]
