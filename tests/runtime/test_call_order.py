"""The calls of one reply that use the workspace."""

from jazz_workers.testing import call, wait_until

from support.scripts import events_of, then_report, types


def command(text):
    return call("execute_command", command=text)


def test_each_call_sees_the_writes_and_commands_before_it(fleet, model):
    model.script = then_report(
        command("sleep 0.1; echo one > f"),
        call("read_file", path="f"),
        call("edit_file", path="f", old_text="one", new_text="two"),
        call("grep", pattern="two"),
        command("cat f"),
    )
    fleet.start_workers()
    assert fleet.submit().result(60).answer.split(" | ")[1:] == [
        "one\n",
        "Edited f.",
        "f:1:two",
        "two\n[exit status 0]",
    ]


def test_reads_and_other_tools_run_side_by_side(fleet, model):
    (fleet.workspace / "f").write_text("x")
    model.script = then_report(
        command("tail -f f"), command("cat f"), call("read_file", path="f"), call("charge", label="a")
    )
    fleet.configure(shell={"read_only": ["tail -f f"]})
    fleet.start_workers()
    run = fleet.submit()
    wait_until(lambda: len(events_of(run, "tool_finished")) == 3, "the calls behind the one that never ends")
    run.cancel()


def test_approvals_open_together_and_the_calls_still_run_in_order(fleet, model):
    model.script = then_report(
        command("echo 1 >> log"),
        command("echo 2 >> log"),
        call("write_file", path="f", content="x"),
        call("read_file", path="log"),
    )
    fleet.start_workers()
    run = fleet.submit(approval_policy="read-only", on_approval="wait")
    first, *later = sorted(fleet.pending(3), key=lambda approval: approval.arguments.get("command", "z"))
    for approval in later:
        fleet.client.approve(approval.id)
    wait_until(lambda: types(run).count("approval_decided") == 2 and types(run)[-1] == "parked", "the decisions")
    assert not events_of(run, "tool_started")
    fleet.client.approve(first.id)
    assert run.result(60).answer.endswith("| 1\n2\n") and types(run).count("approval_asked") == 3
