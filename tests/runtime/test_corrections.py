"""Approvals that depend on a call's arguments, and approvers who correct them."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from jazz_workers import Agent, InputError, Reject, hook, tool
from jazz_workers.testing import call

from support.scripts import events_of, then_report


@tool(risk=lambda cents, **_: "low-risk" if cents < 100 else "high-risk", preview=lambda cents: f"Refund {cents}¢")
def refund(order: str, cents: Annotated[int, Field(gt=0)]) -> str:
    return f"refunded {cents}"


@hook("before_tool")
def ceiling(call):
    return Reject("over the ceiling") if call.arguments["cents"] > 5000 else None


clerk = Agent("clerk", tools=[refund], hooks=[ceiling], approval_policy="low-risk")


@pytest.fixture
def asked(fleet, model):
    model.script = then_report(call("refund", order="17", cents=900))
    run = fleet.client.submit("go", agent=clerk, approvers=["manager"])
    return run, fleet.pending()[0]


def test_the_risk_and_the_preview_follow_the_arguments(fleet, model, asked):
    assert (asked[1].risk, asked[1].preview) == ("high-risk", "Refund 900¢")
    model.script = then_report(call("refund", order="17", cents=5))
    assert clerk.run_sync("go").answer == "refunded 5"


@pytest.mark.parametrize("risk", [lambda: 1 / 0, lambda: "harmless", lambda: None])
def test_a_risk_that_cannot_be_worked_out_lets_nothing_run(fleet, model, risk):
    model.script = then_report(call("pay"))
    agent = Agent("a", tools=[tool(name="pay", risk=risk)(lambda: "paid")], approval_policy="high-risk")
    assert "was not run" in agent.run_sync("go").answer


def test_a_correction_runs_without_a_second_approval_and_the_model_is_told(fleet, asked):
    run, approval = asked
    fleet.client.approve(approval.id, arguments={"order": "17", "cents": 2000}, principal="manager")
    told = run.result(60).answer
    assert told.endswith("refunded 2000") and "Do not make the call again" in told
    [decided] = events_of(run, "approval_decided")
    assert (decided.typed.principal, decided.typed.arguments) == ("manager", {"order": "17", "cents": 2000})


@pytest.mark.parametrize("arguments", [{"order": "17", "cents": 0}, {"cents": 5}, {"order": "17", "cent": 5}, {}])
def test_a_correction_that_does_not_fit_decides_nothing(fleet, asked, arguments):
    with pytest.raises(InputError):
        fleet.client.approve(asked[1].id, arguments=arguments, principal="manager")
    assert fleet.client.approvals() == [asked[1]]


def test_a_hook_can_reject_the_corrected_call(fleet, asked):
    run, approval = asked
    fleet.client.approve(approval.id, arguments={"order": "17", "cents": 9000}, principal="manager")
    assert "over the ceiling" in run.result(60).answer


def test_a_correction_that_is_no_object_decides_nothing(fleet, asked):
    _, approval = asked
    for given in ("[]", "null", "0"):
        assert "takes a JSON object" in fleet.cli("approvals", "approve", approval.id, "--arguments", given).stderr
    assert fleet.client.approval(approval.id).status == "pending"


def test_the_gate_blocks_a_corrected_command(fleet, model):
    model.script = then_report(call("execute_command", command="touch a"))
    fleet.start_workers()
    run = fleet.submit(approval_policy="read-only", on_approval="wait")
    corrected = '{"command": "touch b; false && mkfs x"}'
    assert fleet.cli("approvals", "approve", fleet.pending()[0].id, "--arguments", corrected).returncode == 0
    assert (run.result(60).tool_calls[0].outcome, list(fleet.workspace.iterdir())) == ("declined", [])


def new_id():
    return secrets.token_hex(4)


@dataclass
class Line:
    id: str = field(default_factory=new_id)


class Payment(BaseModel):
    lines: list[Line]
    reference: str = Field(default_factory=new_id, alias="ref")


def test_a_generated_default_is_the_same_for_the_hook_the_approver_and_the_tool(fleet, model):
    seen = []

    @tool(preview=lambda payment, batch: f"{payment.reference} {payment.lines[0].id} {batch}")
    def pay(payment: Payment, batch: str = Field(default_factory=new_id)) -> str:
        return f"{payment.reference} {payment.lines[0].id} {batch}"

    model.script = then_report(call("pay", payment={"lines": [{}]}))
    look = hook("before_tool", name="look")(lambda call: seen.append(call.arguments["batch"]))
    run = fleet.client.submit("go", agent=Agent("a", tools=[pay], hooks=[look]))
    fleet.await_parked(run, "approval")
    [approval] = fleet.pending()
    fleet.client.approve(approval.id)
    assert run.result(60).answer == approval.preview and seen == approval.preview.split()[2:]
