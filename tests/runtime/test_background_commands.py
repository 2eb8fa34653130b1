"""Commands that go on while the model does other things."""

import pytest

from jazz_workers.testing import call, wait_until

from support.processes import is_running
from support.scripts import events_of, use

SERVER = call(
    "execute_command",
    command="echo $$ > pid; echo up; until [ -e go ]; do sleep 0.02; done; echo served; sleep 300",
    background=True,
)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("jazz_workers.tools.builtin.shell.background.FIRST_OUTPUT_S", 0.3)
    monkeypatch.setattr("jazz_workers.runtime.background_commands.LOOK_EVERY_S", 0.02)


def serve_and_ask(request):
    """Start a server, ask a question, and then stop the server."""
    started = next((m["tool_call_id"] for m in request.messages if m["role"] == "tool"), None)
    steps = [SERVER, call("ask_user_question", question="Ready?"), call("stop_command", id=started)]
    return use(steps[request.turn]) if request.turn < 3 else request.results[-1]


def pid_of_server(fleet):
    path = fleet.workspace / "pid"
    return wait_until(lambda: path.exists() and path.read_text().strip(), "the server")


@pytest.fixture
def waiting(fleet, model):
    model.script = serve_and_ask
    fleet.start_workers()
    run = fleet.submit(on_approval="wait")
    fleet.await_parked(run, "answer")
    return run


def test_a_server_outlasts_a_wait_until_it_is_stopped(fleet, model, waiting):
    pid = pid_of_server(fleet)
    assert is_running(pid) and "stop_command" not in model.requests[0].tools
    waiting.answer("yes")
    assert waiting.result(60).answer.endswith("[exit status 137]") and not is_running(pid)
    assert "stop_command" in model.requests[1].tools and not events_of(waiting, "commands_lost")


def test_a_cancel_during_a_wait_ends_it(fleet, waiting):
    pid = pid_of_server(fleet)
    waiting.cancel()
    wait_until(lambda: not is_running(pid), "its end")


@pytest.mark.parametrize("cause", ["takeover", "long wait"])
@pytest.mark.slow
def test_the_model_is_told_of_a_command_that_was_lost(fleet, model, waiting, monkeypatch, cause):
    pid = pid_of_server(fleet)
    if cause == "takeover":
        fleet.workers["worker-1"].kill()
        fleet.start_workers()
    else:
        monkeypatch.setattr("jazz_workers.runtime.background_commands.MAX_WAIT_S", 0)
    wait_until(lambda: not is_running(pid), "its end")
    waiting.answer("yes")
    assert "a takeover or a wait has ended it" in waiting.result(60).answer
    assert "background commands were killed" in model.requests[2].messages[-1]["content"]
    assert len(events_of(waiting, "commands_lost")) == 1


def test_new_output_is_read_once_and_the_answer_ends_the_command(fleet, model):
    def script(request):
        if request.turn == 0:
            return use(SERVER)
        if "served" in request.results[-1]:
            return "Done."
        (fleet.workspace / "go").touch()
        started = next(m["tool_call_id"] for m in request.messages if m["role"] == "tool")
        return use(call("read_command", id=started, wait_seconds=0.1 * request.turn))

    model.script = script
    fleet.start_workers()
    run = fleet.submit()
    assert run.result(60).ok
    lines = [line for event in events_of(run, "tool_finished") for line in event.data["result"].splitlines()]
    assert [line for line in lines if not line.startswith("[")] == ["up", "served"]
    wait_until(lambda: not is_running(pid_of_server(fleet)), "its end")
