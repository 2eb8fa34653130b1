"""`chat`, live progress and inline approvals, on a pseudo-terminal."""

import os
import pty
import subprocess
import threading
import time

import pytest

from jazz_workers.testing import Reply, call, wait_until

from support import PROGRAM
from support.scripts import then_report, use
from support.terminal import Terminal

pytestmark = pytest.mark.processes

ATTACK = "\x1b]0;owned\x07"


def test_a_chat(fleet, model):
    def script(request):
        last = request.messages[-1]
        if last["content"] == "edit":
            return use(call("write_file", path="f", content=f"new{ATTACK}\n"))
        if last["content"] == "slow":
            return Reply("never", delay=600)
        return f"**Heard** {request.turn} on {request.body['model']} {ATTACK} List<String> [link](https://example.com)"

    model.script = script
    (fleet.workspace / "f").write_text("old\n")
    fleet.configure(models={"spare": {"model": "openai/spare"}})
    fleet.start_workers()
    with Terminal(fleet, "chat") as terminal:
        terminal.after(">", "edit\r")
        terminal.after("Approve?", "y\r")
        terminal.after("iterations")
        terminal.after(">", "slow\r")
        wait_until(lambda: len(model.requests) == 3, "the slow request")
        terminal.after("thinking", "\x03")
        terminal.after("Stopped.")
        terminal.after(">", "/cost\r")
        terminal.after("2 runs")
        terminal.after(">", "/model spare\r/new\r/help\rhello\r")
        terminal.after("what this conversation has cost")
        terminal.after("Heard 0 on spare")
        terminal.after("List<String>")
        terminal.after("1 iteration")
        terminal.after(">", "\x04")
        assert terminal.process.wait(60) == 0
    assert (fleet.workspace / "f").read_text() == f"new{ATTACK}\n"
    assert "\x1b[31m-old" in terminal.raw and "\x1b[32m+new" in terminal.raw and "\x1b[1mHeard" in terminal.raw
    assert "\x1b]" not in terminal.raw and "Traceback" not in terminal.raw
    assert "+slow" in (fleet.home / "workers" / "chat-history").read_text()


def test_run_asks_on_a_terminal_and_moves_on_when_someone_else_decides(fleet, model):
    def script(request):
        asks = [
            call("charge", label="a"),
            call("charge", label="b"),
            call("ask_user_question", question="Size?", choices=["2", "4"]),
        ]
        return use(asks[request.turn]) if request.turn < 3 else " | ".join(request.results)

    model.script = script
    fleet.start_workers()
    with Terminal(fleet, "run", "go") as terminal:
        terminal.after("Approve?", "n\r")
        terminal.after("Why not?", "too dear\r")
        terminal.after('label: "b"')
        terminal.after("Approve?")
        fleet.client.approve(fleet.pending()[0].id)
        terminal.after("b. 4")
        terminal.after("answer>", "2\r")
        terminal.after("| did b | 2")
        assert terminal.process.wait(60) == 0
    assert "too dear" in model.requests[-1].results[0]


def test_ctrl_c_at_an_approval_cancels_the_run(fleet, model):
    model.script = then_report(call("charge", label="card"))
    fleet.start_workers()
    with Terminal(fleet, "run", "go") as terminal:
        terminal.after("Approve?", "\x03")
        assert terminal.process.wait(60) == 130
    assert fleet.client.runs()[0].status == "cancelled" and not fleet.marks()


def test_coming_back_to_a_chat_shows_what_is_pending_and_a_tall_preview_says_so(fleet, model):
    model.script = [use(call("execute_command", command="touch first" + "\n" * 60 + "echo last")), "Fine."]
    fleet.start_workers()
    run = fleet.submit(conversation="c", approval_policy="read-only", on_approval="wait")
    fleet.await_parked(run, "approval")
    run.steer("do not")
    wait_until(lambda: run.info().unseen_messages, "the message to be recorded")
    behind = fleet.submit(conversation="c", on_message="queue")
    assert f"waits for  run {run.id}" in fleet.cli("runs", "show", behind.id).stdout
    behind.cancel()
    with Terminal(fleet, "chat", "--conversation", "c") as terminal:
        terminal.after("yet to see this message: do not")
        terminal.after("scroll up for the first) Approve?", "n\r\r")
        terminal.after("Fine.")


def on_a_terminal(fleet, *args):
    ours, theirs = pty.openpty()
    env = fleet.env | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*PROGRAM, *args], env=env, cwd=fleet.workspace, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        seen = b""
        with os.fdopen(ours, "rb", buffering=0) as screen:
            try:
                while data := screen.read(4096):
                    seen += data
            except OSError:  # how Linux says that the other side has closed
                pass
    return seen.decode()


def test_a_terminal_gets_live_progress_and_no_escape_sequence_from_a_model_or_a_tool(fleet, model):
    attack = "\x1b]0;owned\x07\x9b2J[bold]"
    model.script = [
        Reply(attack, [call("peek", label=attack), call("fail", how="politely")], delay=0.3),
        attack + "Seen.",
    ]
    fleet.start_workers()
    screen = on_a_terminal(fleet, "run", attack)
    assert "✓ peek" in screen and "no such order" in screen and "thinking" in screen
    assert "tokens · $0.00" in screen and "[bold]Seen." in screen
    run_id = fleet.client.runs()[0].run_id
    screen += on_a_terminal(fleet, "runs", "list") + on_a_terminal(fleet, "runs", "show", run_id)
    assert "\x1b]0" not in screen and "\x07" not in screen and "\x9b" not in screen


def test_a_line_typed_before_an_approval_neither_answers_it_nor_is_lost(fleet, model):
    typed = threading.Event()

    def script(request):
        if request.messages[-1]["content"] != "pay":
            return "Heard."
        typed.wait(60)
        return use(call("charge", label="card"))

    model.script = script
    fleet.start_workers()
    with Terminal(fleet, "chat") as terminal:
        terminal.after(">", "pay\r")
        terminal.after("thinking", "yes\rand file the receipt")
        terminal.after("the receipt")
        typed.set()
        terminal.after("Approve?", "n\r")
        terminal.after("Why not?", "\r")
        terminal.after("iterations")
        terminal.after("the receipt", "\r")
        terminal.after("Heard.")
    assert model.requests[-1].messages[-1]["content"] == "yes\nand file the receipt" and not fleet.marks()


def test_a_chat_attaches_shows_output_undoes_and_is_continued(fleet, model):
    command = call("execute_command", command="seq 101 120; echo new > 'my notes.txt'")
    model.script = lambda r: use(command) if r.messages[-1]["content"].startswith("change") else "Heard you."
    notes = fleet.workspace / "my notes.txt"
    notes.write_text("old\n")
    fleet.add_agent("poet", "You rhyme.")
    fleet.start_workers()
    with Terminal(fleet, "chat", "--approval-policy", "high-risk") as terminal:
        terminal.after(">", "/agent poet\r")
        terminal.after("The agent is poet.")
        terminal.after(">", 'change @"my notes.txt"\r')
        terminal.after("(14 earlier lines)")
        terminal.after("│ 120")
        terminal.after("iterations")
        terminal.after(">", "/undo\r")
        terminal.after("[y/N]", "y\r")
        terminal.after("restored 1 file")
    assert 'my notes.txt">\nold\n</file>' in model.requests[0].prompt and notes.read_text() == "old\n"
    elsewhere = fleet.workspace / "elsewhere"
    elsewhere.mkdir()
    assert fleet.client.submit("unrelated", conversation="other", workspace=elsewhere).result(60).ok
    with Terminal(fleet, "chat", "--continue") as terminal:
        terminal.after("> change")
        terminal.after("The agent is poet.")
        terminal.after(">", "/resume\r")
        terminal.after("/resume NUMBER")
        terminal.after(">", "thanks\r")
        terminal.after("iteration")
    assert "unrelated" not in terminal.raw
    assert "undone your changes to my notes.txt" in model.requests[-1].messages[-1]["content"]


def test_a_wider_grant_offers_to_approve_the_waiting_calls_that_it_covers(fleet, model):
    model.script = then_report(*(call("execute_command", command=f"python3 -c 'print({n})'") for n in (1, 2)))
    fleet.start_workers()
    with Terminal(fleet, "run", "Go") as terminal:
        fleet.pending(2)
        terminal.after("[w]ider:", "w\r")
        terminal.after("Approve now?")
        time.sleep(0.5)  # The offer must outlast the prompt of the approval that led to it.
        os.write(terminal._fd, b"y\r")
        assert terminal.process.wait(60) == 0
    assert model.requests[-1].results == ["1\n[exit status 0]", "2\n[exit status 0]"]
