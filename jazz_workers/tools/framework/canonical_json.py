"""Writing values so that equal ones are equal text."""

import json

from pydantic_core import from_json, to_json


def canonical(value: object) -> str:
    """Raises `ValueError` for what JSON cannot hold."""
    return json.dumps(from_json(to_json(value)), sort_keys=True, ensure_ascii=False, allow_nan=False)
