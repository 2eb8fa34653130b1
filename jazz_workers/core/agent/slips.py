"""Slips in a tool call whose meaning is plain all the same, and how each is mended."""

import json
import re
from collections.abc import Collection
from typing import Any

from pydantic_core import from_json, to_json

Json = dict[str, Any]

#: Models that learnt on other tools put one of these beside the arguments, to say what the call is for.
_LABELS = {"description", "explanation", "justification", "label", "thought"}
#: Only namespaces that mean nothing are dropped: `github.delete_file` is not `delete_file`.
_NAME_IN_MARKUP = re.compile(
    r"\s*(?:(?:functions?|tools?|default_api)[.:/])?([\w-]+)(?::\d+)?\s*"
    r"(?><[^<>]*>?\s*(?:commentary|analysis|final|json)?\s*)*"
)
_CONTAINERS: dict[type, str] = {list: "array", dict: "object"}


def plain_name(name: str, tools: Collection[str]) -> str:
    """Return the tool that a name with a namespace or leaked markup means, or else the name as it is."""
    found = _NAME_IN_MARKUP.fullmatch(name)
    return found[1] if found and found[1] in tools else name


def with_controls_escaped(arguments: str) -> str:
    """Escape the bare newlines and tabs in the strings of arguments that are otherwise JSON."""
    if _parsed(arguments) is not None:
        return arguments
    try:
        return to_json(from_json(json.dumps(json.loads(arguments, strict=False)), allow_inf_nan=False)).decode()
    except (ValueError, RecursionError):
        return arguments


def readings(arguments: str, schema: Json) -> list[str]:
    """Return what else these arguments could mean for a tool, from the least changed to the most."""
    given = _parsed(arguments)
    if not isinstance(given, dict):
        return []
    known = schema.get("properties", {})
    optional = known.keys() - schema.get("required", ())
    decoded = {name: _decoded(value, known.get(name, {})) for name, value in given.items()}
    unlabelled = {name: value for name, value in decoded.items() if name in known or name not in _LABELS}
    filled = {
        name: value
        for name, value in unlabelled.items()
        if not (name in optional and _is_placeholder(value, known[name]))
    }
    return list(dict.fromkeys(to_json(each).decode() for each in (decoded, unlabelled, filled) if each != given))


def _decoded(value: Any, schema: Json) -> Any:
    """Return the list or object that was sent as JSON text where no text is taken."""
    if not isinstance(value, str) or _takes(schema, "string"):
        return value
    inner = _parsed(value)
    return inner if type(inner) in _CONTAINERS and _takes(schema, _CONTAINERS[type(inner)]) else value


def _is_placeholder(value: Any, schema: Json) -> bool:
    if value is None:
        return not _takes(schema, "null")
    is_restricted = "" not in schema.get("enum", [""]) or schema.keys() & {"minLength", "format", "pattern"}
    return value == "" and bool(is_restricted or not _takes(schema, "string"))


def _takes(schema: Json, kind: str) -> bool:
    """Say whether a schema takes some value of a JSON type. One that refers to another is taken for an object's."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return any(_takes(option, kind) for option in options)
    return kind in schema.get("type", "object" if "$ref" in schema else kind)


def _parsed(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return None
