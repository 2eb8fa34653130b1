"""Checking the options that are values of JSON: a run's context, output type and model settings, and a flow's input."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from jazz_workers.config.agent_objects import CompiledAgent, CompiledFlow, compiled_of
from jazz_workers.config.agents import AgentDefinition
from jazz_workers.config.jazz_toml_models import ModelSettings
from jazz_workers.config.json_schemas import Schema, check_schema, problems_with
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.sections import explain_error
from jazz_workers.config.settings import Settings
from jazz_workers.config.value_types import Misfit, ValueType
from jazz_workers.core.api_models import Approval, RunInfo
from jazz_workers.errors import InputError

MAX_JSON_BYTES = 2**20


def output_parser(given: SubmitOptions) -> Callable[[RunInfo], Any] | None:
    """Return what gives a succeeded run the `output` that its caller expects, if that is not plain JSON."""
    own_type = output_type_of(given)
    compiled = compiled_of(given.get("agent"))
    is_given = any(given.get(name) is not None for name in ("output_type", "output_schema"))

    def parse(run: RunInfo) -> Any:
        handed_to = compiled.output_type_of(run.last_agent) if compiled and not is_given else None
        if run.is_flow and isinstance(run.output, str) and run.output == run.answer:
            return run.answer
        if output_type := own_type or handed_to:
            return output_type.parse(run.answer or "")
        return run.answer if run.output is None and run.answer != "null" else run.output

    return parse if own_type or compiled or given.get("output_type") is str else None


def output_type_of(given: SubmitOptions) -> ValueType | None:
    """Return the Python type in which a caller gets a run's output, if there is one."""
    wanted = given.get("output_type")
    if wanted is None and given.get("output_schema") is None:
        compiled = compiled_of(given.get("agent"))
        return compiled.output_type if compiled else None
    try:
        return None if wanted in (None, str) or isinstance(wanted, Mapping) else _value_type(wanted)
    except ValueError as error:
        raise InputError(f"output_type: {error}") from error


def output_schema_of(given: SubmitOptions) -> Schema | None:
    """Return the schema that a caller has put in the place of the agent's own."""
    named = {name: value for name in ("output_type", "output_schema") if (value := given.get(name)) not in (None, str)}
    if len(named) > 1:
        raise InputError("give output_type or output_schema, and not both")
    for name, value in named.items():
        output_type = output_type_of(given)
        try:
            return check_schema(output_type.schema if output_type else value)
        except ValueError as error:
            raise InputError(f"{name}: {error}") from error
    return None


def check_model_settings(given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is None:
        return {}
    try:
        return ModelSettings.model_validate(dict(given) if isinstance(given, Mapping) else given).model_dump(
            exclude_none=True
        )
    except ValidationError as invalid:
        raise InputError(f"model_settings: {explain_error(invalid.errors()[0])}") from None


def check_context(
    settings: Settings, given: object, agent: AgentDefinition, compiled: CompiledAgent | None
) -> str | None:
    """Return a run's context as JSON, having checked it against its agent's type."""
    schema = agent.published.context_schema if agent.published else None
    if given is None and schema is None:
        return None
    value = {} if given is None else given  # A type whose fields all have defaults needs none given.
    try:
        if compiled and compiled.context_type:
            return _storable(settings, "context", compiled.context_type.as_json(value))
        text = storable_json(settings, "context", value)
        if schema and (problems := problems_with(json.loads(text), schema)):
            raise Misfit(problems)
    except Misfit as error:
        raise InputError(f"context: it is not what the agent {agent.name} needs ({error})") from None
    except PydanticSerializationError as error:
        raise _not_json("context", error) from None
    return text


def check_correction(settings: Settings, approval: Approval, given: object) -> str:
    """Return an approver's arguments as JSON, having checked them against the tool's schema."""
    if approval.parameters is None:
        raise InputError(f"{approval.id} takes no arguments: it is a question, or its run began under an older release")
    if not isinstance(given, Mapping):
        raise InputError("arguments are all the arguments of the call, by name")
    text = storable_json(settings, "arguments", dict(given))
    if problems := _misfits(text, approval.parameters):
        raise InputError(f"these arguments do not fit {approval.tool}, so nothing was decided: {problems}")
    return text


def check_input(settings: Settings, flow: AgentDefinition, given: object, compiled: CompiledAgent | None) -> str:
    """Return a flow's input as JSON, having checked it against the flow's signature."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"the input of {flow.name} is a dict of its parameters, and not a {type(given).__name__}")
    text = storable_json(settings, "input", dict(given or {}))
    if isinstance(compiled, CompiledFlow):
        return compiled.check_input(text)
    if problems := _misfits(text, flow.input_schema or {}):
        raise InputError(f"this input does not fit the flow {flow.name}: {problems}")
    return text


def storable_json(settings: Settings, name: str, value: object) -> str:
    """Write a value as JSON that may be stored. `name` says in an error what it is."""
    return _storable(settings, name, _as_json(name, value))


def _misfits(arguments: str, parameters: Schema) -> str:
    """The schema of an optional parameter lacks its null, which the function takes all the same."""
    required = parameters.get("required", ())
    given = {name: value for name, value in json.loads(arguments).items() if value is not None or name in required}
    return problems_with(given, parameters)


def _value_type(annotation: Any) -> ValueType:
    return _cached_value_type(annotation) if isinstance(annotation, type) else ValueType(annotation)


_cached_value_type = lru_cache(maxsize=64)(ValueType)


def _as_json(name: str, value: object) -> str:
    try:
        return to_json(value).decode()
    except PydanticSerializationError as error:
        raise _not_json(name, error) from None


def _not_json(name: str, error: Exception) -> InputError:
    cure = "; a connection or a client belongs in a @lifespan" if name == "context" else ""
    return InputError(f"{name}: JSON cannot hold this ({error}){cure}")


def _storable(settings: Settings, name: str, text: str) -> str:
    if len(text.encode()) > MAX_JSON_BYTES:
        raise InputError(f"{name}: this is larger than the limit of 1 MB")
    if settings.redact.finds(text):
        raise InputError(f"{name}: this holds a secret from the environment, and would be stored; let the tool read it")
    try:
        from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise _not_json(name, error) from None
    return text
