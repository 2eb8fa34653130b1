"""A function's parameters as a JSON schema, and a call's arguments checked against them."""

import contextlib
import inspect
import json
import logging
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Protocol, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from jazz_workers.config.value_types import ValueType
from jazz_workers.errors import ConfigError, ToolError
from jazz_workers.tools.framework.generated_defaults import with_generated_defaults
from jazz_workers.tools.framework.tool_context import ToolContext

log = logging.getLogger(__name__)


class _CompactSchema(GenerateJsonSchema):
    """Leaves out titles and null types, which cost tokens in every request and mislead small models."""

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Describe `x: int | None = None` as just an integer that may be left out."""
        inner = schema["schema"]
        if inner["type"] == "nullable" and "default" in schema and schema["default"] is None:
            return self.generate_inner(inner["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class ContextParameter(NamedTuple):
    """The parameter by which a function takes its `ToolContext`."""

    name: str
    value_type: ValueType | None = None  # the `T` of `ToolContext[T]`


def context_parameter_of(function: Callable[..., Any], what: str, *, by_name: bool) -> ContextParameter | None:
    """Find the parameter that is annotated as a `ToolContext`, or else with `by_name`, the one that is called `ctx`."""
    try:
        hints = get_type_hints(function) if inspect.isroutine(function) or hasattr(function, "__wrapped__") else {}
        for name, hint in hints.items():
            for option in (hint, *get_args(hint)):
                if name != "return" and ToolContext in getattr(get_origin(option) or option, "__mro__", ()):
                    inner = next(iter(get_args(option)), Any)
                    return ContextParameter(name, None if inner is Any else ValueType(inner))
    except (NameError, ValueError) as error:
        raise ConfigError(f"{what}: its annotations cannot be used: {error}") from error
    return ContextParameter("ctx") if by_name and "ctx" in inspect.signature(function).parameters else None


class Parameters(Protocol):
    """The parameters of a tool, whether a Python function or an MCP server defines them."""

    schema: dict[str, Any]
    context: ContextParameter | None
    #: Whether `parse` may call the tool's own code, such as a validator.
    runs_own_code: bool
    returns_nothing: bool | None

    def parse(self, arguments: str) -> dict[str, Any]:
        """Return the keyword arguments for the tool's function. Raises `ToolError` if the JSON does not fit."""


class Signature:
    """The parameters of a Python function."""

    def __init__(self, name: str, function: Callable[..., Any], *, of_flow: bool = False) -> None:
        """A flow takes its context as its first parameter."""
        self._noun = "flow" if of_flow else "tool"
        self._what = f"{self._noun} {name}"
        first = next(iter(inspect.signature(function).parameters), "")
        self.context = ContextParameter(first) if of_flow else context_parameter_of(function, self._what, by_name=False)
        self._returns: Any = Any
        #: Whether the function is declared to return nothing. This is None if it does not say what it returns.
        self.returns_nothing: bool | None = None
        # The model's fields are numbered, because pydantic refuses names such as `schema` or `copy`.
        self._names: dict[str, str] = {}  # field → parameter
        try:
            config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
            self._model = create_model(name, __config__=config, **self._fields(function))
            self.schema = self._model.model_json_schema(schema_generator=_CompactSchema)
        except (PydanticUserError, NameError) as error:
            reason = str(error).partition(". ")[0].partition("\n")[0]
            raise ConfigError(f"{self._what}: its parameters have no JSON schema: {reason}") from error
        del self.schema["title"]
        self.runs_own_code = any(
            found is not self._model for found in _callables_in(self._model.__pydantic_core_schema__)
        )

    @cached_property
    def returns(self) -> ValueType | None:
        """The declared type of the function's value, if it has one that JSON can carry."""
        with contextlib.suppress(ValueError):
            return None if self._returns is Any else ValueType(self._returns)
        return None

    def fill_in(self, arguments: str) -> str | None:
        """Return the arguments with their generated defaults. This is None if they have none that JSON can carry."""
        given = json.loads(arguments)
        parsed = self._model.model_validate_json(arguments)
        with contextlib.suppress(ValueError):
            filled = with_generated_defaults(given, parsed)
            text = json.dumps(filled, ensure_ascii=False)
            if filled != given and self._model.model_validate_json(text) == parsed:
                return text
        return None

    def parse(self, arguments: str) -> dict[str, Any]:
        try:
            parsed = self._model.model_validate_json(arguments)
        except ValidationError as invalid:
            problems = [f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors()[:10]]
            takes = ", ".join(self._names.values()) or "no arguments"
            raise ToolError(f"invalid arguments ({'; '.join(problems)}). The {self._noun} takes: {takes}") from None
        return {name: getattr(parsed, field) for field, name in self._names.items()}

    def _fields(self, function: Callable[..., Any]) -> dict[str, Any]:
        hints = get_type_hints(function, include_extras=True)
        self.returns_nothing = hints["return"] is type(None) if "return" in hints else None
        self._returns = hints.get("return", Any)
        fields = {}
        for number, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
            hint = hints.get(name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ConfigError(f"{self._what}: its arguments are passed by name, which {parameter} does not allow")
            if self.context and name == self.context.name:
                continue
            if name == "ctx" and name not in hints:
                log.warning("%s: the model is asked for ctx; write `ctx: ToolContext` to get the context", self._what)
            self._names[f"p{number}"] = name
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"p{number}"] = (Annotated[hint, Field(alias=name)], default)
        return fields


def _callables_in(schema: object) -> Iterator[object]:
    """Yield the validators, factories and classes in one of pydantic's core schemas."""
    if isinstance(schema, dict):
        schema = [inner for key, inner in schema.items() if key != "metadata"]  # That only shapes the JSON schema.
    if isinstance(schema, list | tuple):
        for inner in schema:
            yield from _callables_in(inner)
    elif callable(schema):
        yield schema
