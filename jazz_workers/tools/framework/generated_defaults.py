"""Defaults that are made afresh each time that arguments are parsed, such as a random id or the time."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

_ALWAYS_THE_SAME = (None, dataclasses.MISSING, list, dict, set, tuple, frozenset)


def with_generated_defaults(given: Any, parsed: object) -> Any:
    """Return JSON as it was given, with the values that default factories have added to it in `parsed`."""
    if isinstance(given, list) and isinstance(parsed, list | tuple) and len(given) == len(parsed):
        return [with_generated_defaults(*pair) for pair in zip(given, parsed, strict=True)]
    if not isinstance(given, dict):
        return given
    if isinstance(parsed, dict):
        return {name: with_generated_defaults(value, parsed.get(name)) for name, value in given.items()}
    filled = dict(given)
    for name, spellings, is_generated in _fields_of(parsed):
        value = getattr(parsed, name)
        if key := next((each for each in spellings if each in given), None):
            filled[key] = with_generated_defaults(given[key], value)
        elif is_generated:
            filled[spellings[0]] = to_jsonable_python(value)
    return filled


def _fields_of(value: object) -> Iterator[tuple[str, list[str], bool]]:
    """Yield each field's name, its names in JSON, and whether a factory has given it its value."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            alias = field.validation_alias
            is_generated = name not in value.model_fields_set and field.default_factory not in _ALWAYS_THE_SAME
            yield name, [alias, name] if isinstance(alias, str) else [name], is_generated
    elif dataclasses.is_dataclass(value):
        for each in dataclasses.fields(value):
            declared = each.default if isinstance(each.default, FieldInfo) else each
            yield each.name, [each.name], each.init and declared.default_factory not in _ALWAYS_THE_SAME
