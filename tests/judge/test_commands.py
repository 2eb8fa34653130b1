import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call, wait_until

from support.jev import Jev, provider_at
from support.scripts import events_of, then_report, use


def push(name):
    """Consequential by the rules, and harmless, since `false` comes first."""
    return call("execute_command", command=f"touch {name}; false && git push")


def test_the_judge_tightens_a_consequential_command_and_sees_no_other(fleet, model, jev):
    kinds = ["read_only", "reversible", "needs_person", "destructive", "nonsense"]
    others = ["touch plain", "ls", "mkdir a; rm -r a", "false && mkfs x"]
    jev.script = lambda command: command.split()[1].rstrip(";")
    model.script = then_report(*map(push, kinds), *(call("execute_command", command=c) for c in others))
    fleet.start_workers()
    run = fleet.submit(on_approval="wait")
    fleet.await_parked(run, "approval")
    why = {approval.preview.split()[1]: approval.why_asked for approval in fleet.pending(4)}
    assert why["reversible;"] == "it pushes to a remote, and the judge expects it to change something"
    assert "a person should decide" in why["needs_person;"] and "could not be read" in why["nonsense;"]
    assert {path.name for path in fleet.workspace.iterdir()} == {"read_only"}
    for approval in fleet.pending(4):
        fleet.client.approve(approval.id)
    assert "the judge found it destructive" in run.result(60).answer.split(" | ")[3]
    assert {path.name for path in fleet.workspace.iterdir()} == {*kinds, "plain"} - {"destructive"}
    assert len(jev.requests) == len(events_of(run, "judged")) == 5


def test_it_never_loosens_the_policy_and_has_a_switch(fleet, model, jev):
    jev.script, model.script = lambda _: "read_only", then_report(push("x"))
    [worker] = fleet.start_workers()
    assert "approval policy allows only read-only" in fleet.submit(approval_policy="read-only").result(60).answer
    worker.kill()
    fleet.configure(judge={"providers": [jev.settings], "commands": False})
    jev.script, model.script = lambda _: "destructive", then_report(push("y"))
    fleet.start_workers()
    assert fleet.submit().result(60).tool_calls[0].outcome == "ok" and len(jev.requests) == 1


FAILURES = {
    "did not answer in": Jev.stall,
    "HTTP 529": lambda jev: setattr(jev, "before", lambda _: (529, {"detail": "overloaded"})),
    "could not be read": lambda jev: setattr(jev, "before", lambda _: (200, b"<html>")),
    "Cannot connect": lambda jev: jev.settings.update(provider_at()),
}


@pytest.mark.parametrize("reason", FAILURES)
@pytest.mark.slow
def test_no_answer_needs_a_person_and_the_provider_is_then_skipped(fleet, model, jev, reason):
    FAILURES[reason](jev)
    fleet.configure(judge={"providers": [jev.settings], "deadline": "0.5s" if "answer" in reason else "60s"})
    model.script = then_report(push("a"), push("b"))
    fleet.start_workers()
    first, second = fleet.submit().result(60).answer.split(" | ")
    assert "no one to ask" in first and reason in first and "skipped" in second
    assert not list(fleet.workspace.iterdir()) and len(jev.requests) <= 1


@pytest.mark.slow
def test_the_next_provider_answers_within_the_deadline_and_a_takeover_does_not_ask_again(fleet, model, jev):
    with Jev() as slow:
        slow.stall()
        fleet.configure(judge={"providers": [slow.settings, provider_at(), jev.settings], "deadline": "3s"})
        jev.script, model.script = lambda _: "reversible", then_report(push("a"))
        [worker] = fleet.start_workers()
        run = fleet.submit(on_approval="wait")
        [approval] = fleet.pending()
        wait_until(lambda: slow.warm_ups, "the warm-up")
        worker.kill()
        cached = fleet.store.find(Key.answer)
        assert cached and all(answer.delete() for answer in cached)
        fleet.start_workers()
        fleet.client.approve(approval.id)
        result = run.result(60)
    assert result.tool_calls[0].outcome == "ok" and (len(slow.requests), len(jev.requests), jev.warm_ups) == (1, 1, 0)
    assert result.cost_estimated  # the slow one may bill all the same


def test_jev_gate_needs_no_provider_and_the_other_tools_are_then_hidden(fleet, model):
    model.script = then_report(call("jev_gate", command="git push"), call("jev_triage", question="?"))
    fleet.start_workers()
    gate, triage = fleet.submit().result(60).answer.split(" | ")
    assert gate == "consequential: it pushes to a remote" and "no tool named" in triage
    sent = str(model.requests[0].body).replace(str(fleet.workspace), "")
    assert sent.count("jev_") == 1 and "judge" not in sent


def test_jev_gate_gives_the_verdict_that_the_call_will_get_and_pays_once(fleet, model, jev):
    jev.script, planned = lambda _: "destructive", "touch a; false && git push"
    model.script = [use(call("jev_gate", command=planned), call("jev_gate", command="ls")), use(push("a")), "done"]
    fleet.start_workers()
    assert [c.outcome for c in fleet.submit().result(60).tool_calls] == ["ok", "ok", "declined"]
    assert [said.split(":")[0] for said in model.requests[1].results] == ["block", "read-only"] and len(
        jev.requests
    ) == 1


def test_a_corrected_command_is_judged_afresh(fleet, model, jev):
    jev.script = lambda command: command.split()[1].rstrip(";")
    model.script = then_report(push("reversible"))
    fleet.start_workers()
    run = fleet.submit(on_approval="wait")
    fleet.client.approve(fleet.pending()[0].id, arguments={"command": "touch destructive; false && git push"})
    assert "the judge found it destructive" in run.result(60).answer
    assert list(fleet.workspace.iterdir()) == []


@pytest.mark.slow
def test_jev_gate_gives_up_on_a_costly_command_as_the_gate_does(fleet, model, monkeypatch):
    monkeypatch.setattr("jazz_workers.tools.builtin.shell.command.MAX_GATE_CPU_S", 1)
    model.script = then_report(call("jev_gate", command="echo " + "{" * 3000 + "," * 3000))
    fleet.start_workers()
    assert fleet.submit().result(60).answer.startswith("confirm: ")
