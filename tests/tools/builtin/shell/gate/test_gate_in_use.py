"""The gate as a run meets it, and as `gate check` shows it."""

import json

import pytest

from jazz_workers.testing import call

from support.scripts import then_report


@pytest.mark.slow
def test_the_gate_in_a_run(fleet, model):
    commands = [
        "pwd && ls",
        "touch granted",
        "touch granted && touch a > b",
        "rm -r folder",
        "touch x; sqlite3 a 'DROP TABLE t'",
        "cat .env",
    ]
    model.script = then_report(*(call("execute_command", command=command) for command in commands))
    fleet.add_agent("granted", "Run them.", allow_commands=["touch", "rm", "cat", "sqlite3 a 'DROP TABLE t'"])
    fleet.start_workers()

    def outcomes(**options):
        (fleet.workspace / "folder").mkdir(exist_ok=True)
        return [made.outcome for made in fleet.submit(agent="granted", **options).result(60).tool_calls]

    assert outcomes(approval_policy="read-only") == ["ok", "ok", "declined", "declined", "declined", "declined"]
    assert outcomes(approval_policy="high-risk") == ["ok", "ok", "ok", "ok", "declined", "declined"]
    assert "never run, because it drops" in model.requests[-1].results[4] and not (fleet.workspace / "x").exists()
    run = fleet.submit(agent="granted", on_approval="wait")
    assert sorted(approval.preview for approval in fleet.pending(2)) == ["cat .env", "rm -r folder"]
    fleet.await_parked(run, "approval")
    started = [event.data for event in run.events(follow=False) if event.type == "tool_started"]
    assert [(data["risk"], data["repeatable"]) for data in started[:2]] == [("read-only", True), ("high-risk", False)]


def test_gate_check(fleet):
    fleet.configure(shell={"block": ["mytool"]})
    assert fleet.cli("gate", "check", "git push").stdout == "consequential: it pushes to a remote\n"
    done = fleet.cli("gate", "check", stdin='{"command": "mytool"}\n\n{"command": "ls"}\nls\n')
    assert [json.loads(line)["verdict"] for line in done.stdout.splitlines()] == ["block", "read-only"]
    assert done.returncode == 2 and "line 4" in done.stderr
