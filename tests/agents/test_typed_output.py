"""Typed output, on a model that has no format of its own. `tests/models/test_providers.py` has those that do."""

import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, field_validator

from jazz_workers import Agent, InputError
from jazz_workers.config.agent_file import read_agent_file
from jazz_workers.testing import call

from support.scripts import spawn, then_report, use

SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer", "minimum": 1}}, "required": ["cents"]}


class Refund(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def in_whole_dollars(cls, cents):
        if cents % 100:
            raise ValueError("only whole dollars can be refunded")
        return cents


@dataclass
class Row:
    cents: int


def answer(**fields):
    return use(call("final_answer", **fields))


@pytest.mark.parametrize(
    ("output_type", "output"), [(Refund, Refund(cents=500)), (Row, Row(500)), (SCHEMA, {"cents": 500})]
)
def test_the_output_has_the_type_and_the_answer_is_its_json(fleet, model, output_type, output):
    model.script = [answer(cents=500)]
    result = Agent("a", output_type=output_type).run_sync("hi")
    assert (result.output, json.loads(result.answer)) == (output, {"cents": 500})
    assert model.requests[0].tools == ["final_answer"] and result.tool_calls == []


def test_a_type_that_is_no_object_is_wrapped_for_the_tool_and_unwrapped_again(fleet, model):
    def script(request):
        [field] = request.body["tools"][0]["function"]["parameters"]["properties"]
        return answer(**{field: [{"cents": 1}, {"cents": 2}]})

    model.script = script
    assert Agent("a", output_type=list[Row]).run_sync("hi").output == [Row(1), Row(2)]


def test_an_invalid_value_goes_back_with_its_errors_also_those_of_validators(fleet, model):
    model.script = [answer(cents="many"), answer(cents=150), answer(cents=100)]
    assert Agent("a", output_type=Refund).run_sync("hi").output == Refund(cents=100)
    told = [request.messages[-1]["content"] for request in model.requests[1:]]
    assert "cents" in told[0] and "integer" in told[0] and "only whole dollars" in told[1]


@pytest.mark.parametrize("reply", ["I refunded $5.", answer(cents=0), '{"cents": 5'])
def test_what_never_fits_is_never_a_success(fleet, model, reply):
    model.script = lambda _: reply
    result = Agent("a", output_type=SCHEMA).run_sync("hi")
    assert (result.error_code, result.output, len(model.requests)) == ("invalid_output", None, 5)


def test_an_answer_beside_other_calls_is_not_taken_before_their_results(fleet, model):
    model.script = [use(call("peek", label="first"), call("final_answer", cents=1)), answer(cents=2)]
    assert Agent("a", tools=["peek"], output_type=Row).run_sync("hi").output == Row(2)
    assert model.requests[1].results[0] == "did first"


def test_the_command_line_takes_a_schema_from_a_file(fleet, model):
    (fleet.workspace / "refund.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    model.script = [answer(cents=500)]
    fleet.start_workers()
    assert fleet.json("run", "hi", "--output-schema", "refund.json")["output"] == {"cents": 500}


def test_a_sub_agent_gives_its_parent_valid_json(fleet, model):
    fleet.add_agent("extractor", "Extract.", output_schema=SCHEMA)
    child = [answer(cents=0), answer(cents=7)]
    parent = then_report(spawn("extract", agent="extractor"))
    model.script = lambda request: child[request.turn] if request.prompt == "extract" else parent(request)
    fleet.start_workers()
    assert fleet.submit().result(60).answer == '{"cents":7}'


def test_the_next_turn_of_a_typed_conversation_is_a_valid_request(fleet, model):
    model.script = [answer(cents=1), answer(cents=2)]
    agent = Agent("a", output_type=Row)
    assert [agent.run_sync("hi", conversation="c").output for _ in range(2)] == [Row(1), Row(2)]


@pytest.mark.parametrize(
    "schema", [{"type": 7}, {"$ref": "https://example.invalid/schema.json"}, {"$ref": "#/nowhere"}]
)
def test_a_schema_that_cannot_be_used_is_refused_at_once(fleet, schema):
    with pytest.raises(InputError, match="schema"):
        fleet.submit(output_type=schema)


def test_a_schema_in_front_matter_keeps_its_numbers_its_nulls_and_its_words(tmp_path):
    (tmp_path / "a.md").write_text(
        """---
outputSchema:
  type: object
  additionalProperties: False
  properties:
    on: {enum: [yes, no, 007, "1", 1, -2.5, null], default: null}
    tags: {type: array, maxItems: 3}
---"""
    )
    assert read_agent_file(tmp_path / "a.md")[0].output_schema == {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "on": {"enum": ["yes", "no", "007", "1", 1, -2.5, None], "default": None},
            "tags": {"type": "array", "maxItems": 3},
        },
    }
