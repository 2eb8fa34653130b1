import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jazz_workers.tools.mcp.schemas import McpParameters, safe_name

KEYS = st.sampled_from(
    ["type", "properties", "items", "anyOf", "oneOf", "allOf", "$ref", "enum", "const", "required", "a-b", "format"]
)
LEAVES = st.sampled_from(["object", "array", "string", "null", "#", "#/properties", 1, True, None])
SCHEMAS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=10
)


@given(st.dictionaries(KEYS, SCHEMAS, max_size=3))
def test_any_schema_becomes_one_that_every_provider_takes_or_is_set_aside(properties):
    def check(schema):
        assert schema.keys() <= {
            "type",
            "properties",
            "required",
            "items",
            "anyOf",
            "enum",
            "description",
            "additionalProperties",
        }
        assert "anyOf" in schema or (
            isinstance(schema["type"], str) and ("items" in schema) == (schema["type"] == "array")
        )
        assert all(isinstance(choice, str) for choice in schema.get("enum", ()))
        for inner in (
            *schema.get("properties", {}).values(),
            *schema.get("anyOf", ()),
            *filter(None, [schema.get("items")]),
        ):
            check(inner)

    try:
        schema = McpParameters({"properties": properties}).schema
    except ValueError:
        return
    check(schema)
    assert all(re.fullmatch(r"\w+", name) for name in schema["properties"])


@pytest.mark.parametrize("names", [("a.b", "a_b", "a b"), ("x" * 80, "x" * 81)])
def test_names_that_have_to_change_do_not_collide(names):
    assert len(set(map(safe_name, names))) == len(names)


def test_references_cannot_multiply_a_schema_without_bound():
    properties = {f"p{number}": {"$ref": "#/$defs/big"} for number in range(400)}
    with pytest.raises(ValueError, match="too large"):
        McpParameters({"properties": properties, "$defs": {"big": {"enum": list(range(20_000))}}})


@pytest.mark.parametrize("reference", ["#/$defs/a%20b/anyOf/0", "#count", "inner.json", "#/definitions/a~1b"])
def test_each_kind_of_reference_is_followed(reference):
    count = {"type": "integer"}
    given = {
        "properties": {"n": {"$ref": reference}},
        "$defs": {"a b": {"anyOf": [count]}, "c": count | {"$anchor": "count"}, "d": count | {"$id": "inner.json"}},
        "definitions": {"a/b": count},
    }
    assert McpParameters(given).schema["properties"] == {"n": count}


def test_maps_and_defaults_are_kept():
    properties = {
        "labels": {"type": "object", "properties": {}, "additionalProperties": {"type": "integer"}},
        "anything": {"type": "object", "properties": {}, "additionalProperties": True},
        "dry_run": {"type": "boolean", "default": False},
    }
    assert McpParameters({"properties": properties}).schema["properties"] == properties
