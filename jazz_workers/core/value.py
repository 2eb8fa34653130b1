"""The base classes of immutable values, and of those that are stored."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Value(BaseModel):
    """An immutable value. Its validator is built on first use, so that commands start quickly."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class StoredValue(Value):
    """A value that outlives releases: give a new field a default, and never reuse a stored name for another meaning."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


def added_in_format_2(default: Any) -> Any:
    """Declare a field that is never written while it has its default, so that format 1 stays exactly as it was."""
    return Field(default, exclude_if=lambda value: value == default)


def stored_as(name: str) -> Any:
    """Annotate a field that has been renamed in the code, and keeps this name in what is stored."""
    return Field(validation_alias=name, serialization_alias=name)
