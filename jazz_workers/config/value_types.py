"""The Python type of a run's context or of its output: anything that pydantic can validate."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from jazz_workers.config.canonical_json import canonical
from jazz_workers.config.json_schemas import Schema, list_problems


class Misfit(ValueError):
    """A value does not have its type. The message says where, and does not repeat the value."""


class ValueType:
    def __init__(self, annotation: Any) -> None:
        """Raises `ValueError` for a type whose values cannot travel as JSON."""
        if isinstance(annotation, list | tuple):
            raise ValueError("write a choice of types as A | B, and not as a list")
        self.name = str(getattr(annotation, "__name__", annotation))
        try:
            self._adapter = TypeAdapter[Any](annotation)
            self.schema: Schema = self._adapter.json_schema()
        except (PydanticUserError, NameError, TypeError) as error:
            reason = str(error).partition(". ")[0].partition("\n")[0]
            raise ValueError(f"{self.name} cannot be written as JSON: {reason}") from error

    @cached_property
    def has_validators(self) -> bool:
        """Whether it checks more than its schema says."""
        return any(_validators_in(self._adapter.core_schema))

    def parse(self, text: str) -> Any:
        with _explained():
            return self._adapter.validate_json(text)

    def as_json(self, value: object) -> str:
        """Check a value of this type, or the plain data for one, and return JSON that `parse` turns into it again."""
        with _explained():
            checked = self._adapter.validate_python(value)
        text = self._faithful(checked) or to_json(value).decode()
        if not _is_same_as_json(self.parse(text), checked):
            raise Misfit("it would be read back from JSON as another value, as a secret or a converted field is")
        return text

    def normalized(self, text: str) -> str:
        """Check JSON, and return it with its defaults filled in and its values converted, if that keeps its meaning."""
        return self._faithful(self.parse(text)) or to_json(from_json(text)).decode()

    def _faithful(self, value: object) -> str | None:
        """Write a value, unless it would be read back as another, as when a validator changes it each time."""
        with contextlib.suppress(Misfit, PydanticSerializationError):
            text = self._adapter.dump_json(value, by_alias=True, round_trip=True).decode()
            return text if self.parse(text) == value else None
        return None


def _is_same_as_json(read_back: object, value: object) -> bool:
    """Where a type says no more than `dict` or `Any`, a time may come back as a text, and a model as a dict."""
    with contextlib.suppress(ValueError):
        return read_back == value or canonical(read_back) == canonical(value)
    return False


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        raise Misfit(list_problems((error["loc"], error["msg"]) for error in invalid.errors())) from None


def _validators_in(node: object) -> Iterator[bool]:
    if isinstance(node, dict):
        yield str(node.get("type")).startswith("function-") or bool(node.get("post_init") and "cls" in node)
        node = [inner for name, inner in node.items() if name not in ("metadata", "serialization")]
    for inner in node if isinstance(node, list | tuple) else ():
        yield from _validators_in(inner)
