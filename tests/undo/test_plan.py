"""Taking back the calls of the built-in tools."""

import os
import subprocess
from dataclasses import replace

import pytest

from jazz_workers.config.settings import load_settings
from jazz_workers.undo import store as store_module
from jazz_workers.undo.plan import Call, plan_undo
from jazz_workers.undo.store import SnapshotStore

from support.bench import Bench
from support.documents import make_files

POEM = "".join(f"line {number}\n" for number in range(20))


class Run:
    def __init__(self, bench, run_id="r"):
        self.bench = bench
        self.id = run_id
        self.calls = []

    def call(self, name, **arguments):
        self.calls.append(Call(self.id, f"c{len(self.calls)}", name))
        self.bench.ctx = replace(self.bench.ctx, run_id=self.id, call_id=self.calls[-1].call_id)
        assert not self.bench(name, **arguments).startswith("Error")

    def shell(self, command):
        self.call("execute_command", command=command)

    def undo(self, keep=0):
        plan = plan_undo(SnapshotStore(self.bench.ctx.settings), self.bench.ctx.workspace, self.calls[keep:])
        plan.apply()
        return plan.not_restored


@pytest.fixture
def run(settings, workspace):
    return Run(Bench(load_settings({**settings.env, "PATH": os.environ["PATH"]}), workspace))


def contents(folder):
    def describe(path):
        return path.readlink() if path.is_symlink() else path.is_file() and (path.read_bytes(), path.stat().st_mode)

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def test_files_links_and_modes_come_back_and_the_users_repository_is_not_touched(run, workspace):
    make_files(workspace, {"a": "a\r\n", "d/é *": b"\0\xff", "run.sh": "x", "kind": "file", ".gitattributes": "* text"})
    (workspace / "run.sh").chmod(0o755)
    (workspace / "link").symlink_to("a")
    subprocess.run(["git", "init", "--quiet", "--template=", workspace], check=True)
    before = contents(workspace)
    run.call("edit_file", path="a", old_text="a", new_text="b")
    run.shell("rm -r d kind; mkdir -p kind new/deep; touch kind/x new/deep/y; chmod -x run.sh; ln -sf run.sh link")
    run.call("mv", path="a", to="moved/a")
    assert run.undo() == [] and contents(workspace) == before
    assert run.undo() == [] and contents(workspace) == before


def test_what_a_person_changed_between_the_calls_or_since_is_kept(run, workspace):
    def by_hand(name, old, new):
        (workspace / name).write_text((workspace / name).read_text().replace(old, new))

    make_files(workspace, {"merged": POEM, "clash": POEM})
    run.shell("sed -i.bak 's/line 1$/agent/' merged clash; rm *.bak")
    by_hand("merged", "line 10", "between")
    make_files(workspace, {"theirs": "new"})
    run.shell("echo more >> merged")
    by_hand("merged", "line 5", "since")
    by_hand("clash", "agent", "mine")
    [said] = run.undo()
    assert said.startswith("clash: someone has changed") and "mine" in (workspace / "clash").read_text()
    assert (workspace / "merged").read_text() == POEM.replace("line 10", "between").replace("line 5", "since")
    assert (workspace / "theirs").exists()


def test_an_undo_can_go_back_in_stages(run, workspace):
    for version in "123":
        run.call("write_file", path="f", content=version)
    assert run.undo(keep=2) == [] and (workspace / "f").read_text() == "2"
    assert run.undo() == [] and not (workspace / "f").exists()


def test_what_has_no_snapshot_is_named_and_left_alone(run, workspace, monkeypatch):
    monkeypatch.setattr("jazz_workers.undo.snapshots.MAX_FILE_BYTES", 100)
    make_files(
        workspace, {"grows": "small", "shrinks": "x" * 200, ".gitignore": "*.log", "a.log": "old", "b.log": "old"}
    )
    run.call("write_file", path="a.log", content="new")
    run.shell("seq 100 > grows; echo > shrinks; echo new > b.log; printf K=1 > .e$(echo nv)")
    assert sorted(said.partition(":")[0] for said in run.undo()) == [".env", "grows", "shrinks"]
    assert [(workspace / name).read_text()[:3] for name in ("a.log", "b.log", "grows", "shrinks")] == [
        "old",
        "new",
        "1\n2",
        "\n",
    ]


def test_it_can_be_switched_off(run, home):
    run.bench.configure("[undo]\nenabled = false")
    run.call("write_file", path="f", content="x")
    assert not (home / "workers/undo").exists()
    assert run.undo() == ["write_file: this machine has no snapshot of it"]


def test_past_its_bound_the_store_forgets_the_oldest_runs(run, workspace, monkeypatch):
    monkeypatch.setattr(store_module, "TRIM_EVERY_S", 0)
    run.bench.configure("[undo]\nmax_mb = 1")
    runs = [Run(run.bench, name) for name in "abc"]
    for each in runs:
        make_files(workspace, {each.id: os.urandom(400_000)})
        each.call("rm", path=each.id)
    assert [bool(each.undo()) for each in runs] == [True, False, False]
    assert sorted(path.name for path in workspace.iterdir()) == ["b", "c"]


def test_what_an_undo_removes_is_kept_since_it_may_be_the_only_copy(run, workspace):
    make_files(workspace, {".gitignore": "local.cfg", "local.cfg": "mine"})
    run.shell("mv local.cfg settings.cfg")
    run.undo()
    [kept] = (run.bench.ctx.settings.state_dir() / "undone").glob("*/settings.cfg")
    assert kept.read_text() == "mine" and not (workspace / "settings.cfg").exists()


def test_a_private_file_comes_back_private(run, workspace):
    make_files(workspace, {"diary": "x", "open": "y"})
    (workspace / "diary").chmod(0o600)
    before = contents(workspace)
    run.shell("rm diary open")
    assert run.undo() == [] and contents(workspace) == before
