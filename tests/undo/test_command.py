"""`runs undo`"""

from jazz_workers.testing import call

from support.scripts import spawn, use


def test_it_shows_a_diff_and_takes_back_later_iterations_with_their_children(fleet, model):
    steps = {
        "go": [call("write_file", path="kept", content="1\n"), spawn("help"), call("charge", label="card")],
        "help": [call("execute_command", command="echo 2 >> kept")],
    }
    model.script = lambda r: use(steps[r.prompt][r.turn]) if r.turn < len(steps[r.prompt]) else "Done."
    fleet.start_workers()
    run = fleet.submit()
    assert run.result(60).ok

    shown = fleet.cli("runs", "undo", run.id, "--to", "1")
    assert shown.stdout.splitlines() == ["--- a/kept", "+++ b/kept", "@@ -1,2 +1 @@", " 1", "-2"]
    assert shown.returncode == 2 and "add --yes" in shown.stderr and "these tools did: charge" in shown.stderr
    assert (fleet.workspace / "kept").read_text() == "1\n2\n"

    assert fleet.json("runs", "undo", run.id, "--to", "1", "--yes")["restored"] == ["kept"]
    assert (fleet.workspace / "kept").read_text() == "1\n"
    fleet.cli("runs", "undo", run.id, "--yes")
    assert not any(fleet.workspace.iterdir())
