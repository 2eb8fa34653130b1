"""Writing values as JSON so that equal ones are equal text, and nothing in them is lost."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import from_json, to_json


def canonical(value: object) -> str:
    """Raises `ValueError` for what JSON cannot hold."""
    return json.dumps(_in_order(value, from_json(to_json(value))), sort_keys=True, ensure_ascii=False, allow_nan=False)


def _in_order(value: object, data: Any) -> Any:
    """Sort the lists in `data` that were sets in `value`, whose order differs from one process to the next."""
    if isinstance(value, Secret | SecretBytes | SecretStr):
        raise ValueError("a secret would be written as asterisks")
    if isinstance(data, list) and isinstance(value, list | tuple | set | frozenset) and len(data) == len(value):
        items = list(map(_in_order, value, data))
        return sorted(items, key=json.dumps) if isinstance(value, set | frozenset) else items
    if not isinstance(data, dict):
        return data
    if isinstance(value, Mapping):
        return dict(zip(data, map(_in_order, value.values(), data.values()), strict=True))
    return data | {key: _in_order(inner, data[key]) for key, inner in _fields_of(value) if key in data}


def _fields_of(value: object) -> Iterator[tuple[str, object]]:
    """Yield the fields of a model or a dataclass, by their names in JSON."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if field.exclude and name in value.model_fields_set:
                raise ValueError(f"the field {name} is excluded, and would be lost")
            yield field.serialization_alias or name, getattr(value, name)
    elif dataclasses.is_dataclass(value):
        yield from ((each.name, getattr(value, each.name)) for each in dataclasses.fields(value))
