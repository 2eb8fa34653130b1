"""Asking a model for an answer of a given type, and finding that answer in its reply."""

import json
import re
from typing import Any

from jazz_workers.core.journal import entries as e

Schema = dict[str, Any]

ANSWER_TOOL = "final_answer"
NOT_ALONE = f"call {ANSWER_TOOL} by itself, after you have seen the results of your other calls"
#: The keywords that every provider's strict format takes. With any other, the answer comes by the tool.
_STRICT_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf", "$ref", "$defs"}
    | {"title", "description", "default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {"minItems", "maxItems"}
)
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


class _NotStrict(Exception):
    pass


def strict_form(schema: Schema) -> Schema | None:
    """Return a schema as providers' own formats want it, with every field required, or None if it has no such form."""
    try:
        return _strict(schema) if _is_object(schema) else None
    except _NotStrict:
        return None


def answer_tool(schema: Schema) -> e.ToolSpec:
    """Describe the tool by which the model answers. Arguments are an object, so any other value is wrapped in one."""
    parameters = {name: value for name, value in schema.items() if name not in ("$schema", "$id")}
    if not _is_object(schema):
        definitions: Schema = {name: parameters.pop(name) for name in ("$defs", "definitions") if name in parameters}
        parameters = {"type": "object", "properties": {"value": parameters}, "required": ["value"], **definitions}
    return e.ToolSpec(
        name=ANSWER_TOOL, description="Give your final answer. This ends your work.", parameters=parameters
    )


def prompt_section(schema: Schema, output_by: e.OutputBy) -> str:
    if output_by == "tool":
        return f"The only way to reply with your answer is to call {ANSWER_TOOL}. An answer in prose is not accepted."
    # A server may turn out to lack its format, so the model is shown the schema too.
    return f"Your final answer must be only JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}"


def with_answer_as_text(reply: e.ModelReplied, schema: Schema) -> e.ModelReplied:
    """Turn a call of the answer tool into a plain reply, so that every answer takes one path from here on."""
    match reply.calls:
        case [call] if call.name == ANSWER_TOOL and not call.parse_error:
            arguments = call.parsed_arguments
            value = arguments["value"] if not _is_object(schema) and "value" in arguments else arguments
            # Signed thinking belongs with the call, and a provider may refuse it without that.
            unsigned: dict[str, Any] = {"calls": (), "extras": {}, "prefix_hash": None}
            return reply.model_copy(update=unsigned | {"text": json.dumps(value, ensure_ascii=False)})
    refused = {"parse_error": NOT_ALONE}
    calls = (
        call.model_copy(update=refused) if call.name == ANSWER_TOOL and not call.parse_error else call
        for call in reply.calls
    )
    return reply.model_copy(update={"calls": tuple(calls)})


def without_fence(text: str) -> str:
    """Return the JSON of a reply that is nothing but one code block, and any other reply as it is."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


def _is_object(schema: Schema) -> bool:
    return schema.get("type") == "object" and bool(schema.get("properties"))


def _strict(schema: object) -> Schema:
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        raise _NotStrict
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    if not schema.keys() & {"type", "anyOf"}:
        raise _NotStrict
    strict = {name: value for name, value in schema.items() if name != "default"}
    if "object" in schema.get("type", ()):
        if not schema.get("properties") or schema.get("additionalProperties"):
            raise _NotStrict
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "array" in schema.get("type", ()):
        strict["items"] = _strict(schema.get("items"))
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(option) for option in schema["anyOf"]]
    for table in schema.keys() & {"properties", "$defs"}:
        strict[table] = {name: _strict(inner) for name, inner in schema[table].items()}
    return strict
