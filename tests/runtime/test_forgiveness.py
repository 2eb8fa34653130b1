"""Slips whose meaning is plain are mended, and what is recorded is what ran."""

import json

import pytest

from jazz_workers.core.agent.slips import plain_name, readings
from jazz_workers.testing import Reply, call

from support.scripts import then_report

TODOS = [{"text": "sort the mail", "status": "pending"}]


def test_a_slip_is_mended_before_it_is_recorded(fleet, model):
    slips = [
        (call("manage_todos", todos=json.dumps(TODOS)), "manage_todos", {"todos": TODOS}),
        (call("say", text="a", times=None), "say", {"text": "a"}),
        (call("say", text="", times=""), "say", {"text": ""}),
        (call("say", '{"text": "a\nb"}'), "say", {"text": "a\nb"}),
        (call("functions.say<|channel|>commentary", text="[1]", description="Say it"), "say", {"text": "[1]"}),
    ]
    model.script = then_report(*(made for made, _, _ in slips))
    fleet.start_workers()
    calls = fleet.submit().result(60).tool_calls
    assert [(each.name, each.arguments, each.outcome) for each in calls] == [(*meant, "ok") for _, *meant in slips]


def test_an_approver_sees_what_will_run(fleet, model):
    model.script = then_report(call("charge", label="x", hold=None, description="Charge the card"))
    fleet.start_workers()
    fleet.submit(approval_policy="read-only", on_approval="wait")
    assert fleet.pending()[0].arguments == {"label": "x"}


def test_what_is_not_plain_stays_an_error(fleet, model):
    calls = [call("charge", label="x", dry_run=True), call("charge", label=None), call("github.say", text="a")]
    model.script = [Reply(calls=[*calls, call("say", '{"text": "a\nb"}')], finish_reason="length"), "done"]
    fleet.start_workers()
    result = fleet.submit(approval_policy="high-risk").result(60)
    assert [each.outcome for each in result.tool_calls] == ["error"] * 4 and not fleet.marks("x")


@pytest.mark.parametrize(
    ("given", "schema"),
    [
        (None, {"anyOf": [{"type": "integer"}, {"type": "null"}]}),
        ("", {"type": "string"}),
        ("[1]", {"type": ["string", "array"]}),
        ("[1]", {}),
        ("[1", {"type": "array"}),
    ],
)
def test_a_value_that_the_schema_takes_has_no_other_reading(given, schema):
    assert readings(json.dumps({"description": given}), {"properties": {"description": schema}}) == []


def test_a_name_is_changed_only_into_a_tool_that_there_is():
    assert plain_name("functions.say:0", ["say"]) == "say"
    assert all(plain_name(name, ["say"]) == name for name in ("functions.shout", "say<|x|>_softly"))
