"""JSON Schemas, and values checked against them. A reference to another document is never followed."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from jazz_workers.core.text import excerpt

Schema = dict[str, Any]

MAX_SCHEMA_BYTES = 256 * 1024
MAX_PROBLEMS = 10


def check_schema(given: object) -> Schema:
    """Return a schema as plain JSON. Raises `ValueError` if it is none, or is not whole in itself."""
    import jsonschema  # It takes a while to import, and most commands never need it.

    if not isinstance(given, Mapping):
        raise ValueError('should be a JSON Schema, as in {"type": "object", "properties": {...}}')
    try:
        text = json.dumps(dict(given), allow_nan=False)
        if len(text) > MAX_SCHEMA_BYTES:
            raise ValueError(f"a schema may have {MAX_SCHEMA_BYTES >> 10} KB")
        schema: Schema = json.loads(text)
        jsonschema.validators.validator_for(schema).check_schema(schema)
        _check_references(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a valid JSON Schema: {_located(error.absolute_path, error.message)}") from None
    except (TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"this is not a valid JSON Schema: {error}") from None
    if not schema.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        raise ValueError('this schema has no "type", so anything would fit it; give the schema, not an example')
    return schema


def problems_with(value: Any, schema: Schema) -> str:
    """Say where a value does not fit a schema. The text is empty if it does."""
    import jsonschema
    import referencing

    formats = jsonschema.FormatChecker()
    formats.checks("date-time", ValueError)(
        lambda text: not isinstance(text, str) or bool(datetime.fromisoformat(text))
    )
    validator = jsonschema.validators.validator_for(schema)
    errors = validator(schema, format_checker=formats, registry=referencing.Registry()).iter_errors(value)
    return list_problems((error.absolute_path, error.message) for error in errors)


def list_problems(problems: Iterable[tuple[Iterable[object], str]]) -> str:
    """Put the first few problems on one line. Each is a path into the value, and what is wrong there."""
    return "; ".join(_located(*problem) for problem, _ in zip(problems, range(MAX_PROBLEMS), strict=False))


def _located(path: Iterable[object], message: str) -> str:
    where = ".".join(map(str, path))
    said = message if len(message) <= 300 else f"{excerpt(message, 150)} {message[-150:]}"
    return f"{where}: {said}" if where else said


def _check_references(schema: Schema) -> None:
    from referencing import Registry, exceptions, jsonschema

    resolver = Registry().resolver_with_root(jsonschema.DRAFT202012.create_resource(schema))
    for reference in _references_in(schema):
        try:
            resolver.lookup(reference)
        except exceptions.Unresolvable:
            raise ValueError(f"$ref {excerpt(reference, 80)!r} leads to nothing in this schema") from None


def _references_in(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(reference := node.get("$ref"), str):
            yield reference
        node = list(node.values())
    for inner in node if isinstance(node, list) else ():
        yield from _references_in(inner)
