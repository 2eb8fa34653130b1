"""An MCP tool's name and schema, in a form that every provider accepts."""

import hashlib
import json
import re
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from jazz_workers.errors import ToolError
from jazz_workers.tools.framework.signature import ContextParameter

MAX_NAME_CHARS = 64
MAX_DEPTH = 8
MAX_NODES = 1000
MAX_SCHEMA_CHARS = 24_000
MAX_EXPANDED_CHARS = 1_000_000  # of all that references lead to, counted each time
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_BOUNDS = {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}
_TYPES = ("object", "array", "string", "integer", "number", "boolean")
MAX_DEFAULT_CHARS = 500
#: In a server's list of tools, these names stand for its resources. The model is offered them under the second ones.
LIST_RESOURCES = "resources/list"
READ_RESOURCE = "resources/read"
RESOURCE_TOOLS = {LIST_RESOURCES: "list_resources", READ_RESOURCE: "read_resource"}

Schema = dict[str, Any]


def safe_name(wanted: str, allowed: str = "A-Za-z0-9_-") -> str:
    """Return a name that providers accept. One that must change ends in a digest, so it stays stable and unique."""
    plain = re.sub(f"[^{allowed}]", "_", wanted)
    if plain == wanted and len(plain) <= MAX_NAME_CHARS:
        return plain
    return f"{plain[: MAX_NAME_CHARS - 9]}_{hashlib.sha256(wanted.encode(errors='replace')).hexdigest()[:8]}"


class McpParameters:
    """The parameters of an MCP tool. Their presence and shape are checked here, and the server checks the rest.

    Raises `ValueError` for a schema that cannot be offered to a model.
    """

    context: ContextParameter | None = None
    returns_nothing: bool | None = None
    runs_own_code = False

    def __init__(self, given: Schema) -> None:
        self._nodes = 0
        self._expanded_chars = 0
        try:
            self._root = Resource.from_contents(given, DRAFT202012)
            top = self._simplify({"type": "object"} | given, (), top=True)
        except (TypeError, AttributeError, LookupError, RecursionError) as error:
            raise ValueError("its schema is not valid") from error
        if top["type"] != "object":
            raise ValueError("its parameters are not an object")
        aliases = {
            name: name if _PARAMETER.fullmatch(name) else safe_name(f"p {name}", "A-Za-z0-9_")
            for name in top["properties"]
        }
        self._names = {alias: name for name, alias in aliases.items()}
        self.schema: Schema = {
            "type": "object",
            "properties": {aliases[name]: inner for name, inner in top["properties"].items()},
        }
        if isinstance(top.get("additionalProperties"), dict):
            self.schema["additionalProperties"] = top["additionalProperties"]
        if "required" in top:
            self.schema["required"] = [aliases[name] for name in top["required"]]
        if len(json.dumps(self.schema)) > MAX_SCHEMA_CHARS:
            raise ValueError(f"its schema has more than {MAX_SCHEMA_CHARS:,} characters")

    def parse(self, arguments: str) -> dict[str, Any]:
        given = json.loads(arguments)
        if missing := [name for name in self.schema.get("required", ()) if name not in given]:
            raise ToolError(f"it needs {', '.join(missing)}; load it with search_tools to see its parameters")
        for name, value in given.items():
            kind = self.schema["properties"].get(name, {}).get("type")
            if isinstance(value, str) and kind in ("array", "object"):
                raise ToolError(f"{name} must be a JSON {kind}, not a string")
        return {self._names.get(name, name): value for name, value in given.items()}

    def _simplify(self, schema: Any, open_refs: tuple[str, ...], *, depth: int = 0, top: bool = False) -> Schema:
        """Rewrite a schema with only the keywords that every provider takes.

        References are expanded in place. One that leads back into itself, and so is in `open_refs`, becomes any object.
        """
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise ValueError("its schema is too large")
        if not isinstance(schema, dict):
            schema = {}
        if isinstance(reference := schema.get("$ref"), str):
            rest = {key: value for key, value in schema.items() if key != "$ref"}
            target = {"type": "object"} if reference in open_refs else self._resolve(reference)
            return self._simplify(target | rest, (*open_refs, reference), depth=depth, top=top)
        extras: Schema = {"description": str(schema["description"])[:1000]} if schema.get("description") else {}
        if schema.get("default") is not None and len(json.dumps(schema["default"])) <= MAX_DEFAULT_CHARS:
            extras["default"] = schema["default"]
        given = [option for key in ("anyOf", "oneOf", "allOf") for option in schema.get(key) or ()]
        options = [
            self._simplify(o, open_refs, depth=depth + 1, top=top)
            for o in given
            if o != {"type": "null"} and depth < MAX_DEPTH
        ]
        if options and not (top or "properties" in schema or "allOf" in schema):
            return ({"anyOf": options} if len(options) > 1 else options[0]) | extras
        kind = _type_of(schema, options)
        if kind == "object":
            return self._object(schema, options, open_refs, depth) | extras
        if kind == "array":
            items = schema.get("items") if depth < MAX_DEPTH else None
            if items and isinstance(items, list):
                items = items[0]
            extras["items"] = self._simplify(items, open_refs, depth=depth + 1)
        return {"type": kind} | extras | _constraints(schema, kind)

    def _object(self, schema: Schema, options: list[Schema], open_refs: tuple[str, ...], depth: int) -> Schema:
        """Merge an object and its alternatives into one object that has the properties of them all."""
        own = (schema.get("properties") or {}) if depth < MAX_DEPTH else {}
        properties = {name: inner for option in options for name, inner in option.get("properties", {}).items()}
        properties |= {name: self._simplify(inner, open_refs, depth=depth + 1) for name, inner in own.items()}
        binding = [schema, *options] if "allOf" in schema else [schema]
        lists = [each["required"] for each in binding if isinstance(each.get("required"), list)]
        named = {name for names in lists for name in names if isinstance(name, str)}
        required = [name for name in properties if name in named]
        merged: Schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        others = (each.get("additionalProperties") for each in (schema, *options))
        values = next(filter(None, [*others, *(schema.get("patternProperties") or {}).values()]), None)
        if isinstance(values, dict) and depth < MAX_DEPTH:
            merged["additionalProperties"] = self._simplify(values, open_refs, depth=depth + 1)
        elif not properties and schema.get("additionalProperties") is not False:
            merged["additionalProperties"] = True
        return merged

    def _resolve(self, reference: str) -> Schema:
        """Return what a reference leads to. Nothing is fetched, so one to another document is any object."""
        try:
            found = Registry().resolver_with_root(self._root).lookup(reference).contents
        except Unresolvable:
            if reference.startswith("#"):
                raise ValueError(f"its schema refers to {reference}, which is not in it") from None
            return {"type": "object"}
        if not isinstance(found, dict):  # `true` is a schema too.
            return {}
        self._expanded_chars += len(json.dumps(found))
        if self._expanded_chars > MAX_EXPANDED_CHARS:
            raise ValueError("its schema is too large")
        return found


def _type_of(schema: Schema, options: list[Schema]) -> str:
    """Return the one type of a schema. Where any would do it is `string`, because some providers insist on a type."""
    named = schema.get("type") or next((option["type"] for option in options if "type" in option), None)
    kinds = [kind for kind in (named if isinstance(named, list) else [named]) if kind in _TYPES]
    sample = next(iter(schema.get("enum") or [schema.get("const")]))
    if kinds:
        return str(kinds[0])
    if {"properties", "additionalProperties", "patternProperties"} & schema.keys():
        return "object"
    if "items" in schema:
        return "array"
    return {bool: "boolean", int: "integer", float: "number"}.get(type(sample), "string")


def _constraints(schema: Schema, kind: str) -> Schema:
    """Return a schema's bounds and choices. Gemini takes only text in an enum, so other choices are put in words."""
    kept = {key: schema[key] for key in sorted(_BOUNDS & schema.keys()) if type(schema[key]) in (int, float)}
    choices = [choice for choice in schema.get("enum") or [schema.get("const")] if choice is not None]
    if choices and kind == "string" and all(isinstance(choice, str) and choice for choice in choices):
        return kept | {"enum": choices}
    notes = []
    if choices:
        notes.append(f"One of {json.dumps(choices)}.")
    if "format" in schema:
        notes.append(f"Format: {schema['format']}.")
    if notes:
        kept["description"] = " ".join([str(schema.get("description", ""))[:1000], *notes]).strip()
    return kept
