"""Checking the arguments of an `Agent`, and turning them into what an agent file gives, with the code beside it."""

import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from jazz_workers.config.agent_objects import compiled_of
from jazz_workers.config.agents import GENERAL, PublishedAgent
from jazz_workers.config.field_types import duration_as_text
from jazz_workers.config.sections import explain_error
from jazz_workers.config.settings import Settings
from jazz_workers.config.text_files import MAX_FILE_BYTES
from jazz_workers.config.value_types import ValueType
from jazz_workers.core.agent.typed_output import ANSWER_TOOL
from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.agent_code import AgentCode, Namespace
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.hooks import Hook
from jazz_workers.tools.framework.signature import context_parameter_of
from jazz_workers.tools.framework.user_functions import NamedArguments

T = TypeVar("T", Tool[..., Any], Hook[..., Any], AgentCode)

#: What other libraries call some of the keywords.
_OUR_WORDS = {
    "system_prompt": "instructions",
    "deps_type": "context_type",
    "result_type": "output_type",
    "input_guardrails": "hooks",
    "output_guardrails": "hooks",
    "handoff_description": "description",
    "max_turns": "max_iterations",
}


def compile_agent(name: str, **arguments: Any) -> AgentCode:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w -]{0,63}", name) and name.strip().lower() != GENERAL):
        rule = f"1 to 64 letters, digits, spaces, _ or -, other than {GENERAL}"
        raise ConfigError(f"an Agent's first argument is its name ({rule}), not {name!r:.80}; a model goes in model=")
    try:
        return _compile(name.strip().lower(), **arguments)
    except ValidationError as invalid:
        raise ConfigError(f"agent {name}: {explain_error(invalid.errors()[0])}") from None
    except ValueError as error:
        raise ConfigError(f"agent {name}: {error}") from error


def _compile(
    name: str,
    *,
    instructions: object,
    tools: Sequence[object],
    context_type: object,
    output_type: object,
    hooks: Sequence[object],
    handoffs: Sequence[object],
    keys: dict[str, Any],
    module: Namespace,
) -> AgentCode:
    if theirs := min(keys.keys() & _OUR_WORDS.keys(), default=None):
        raise ValueError(f"{theirs} is called {_OUR_WORDS[theirs]} here")
    tool_names, own_tools = split_names_and_objects("tools", tools, Tool, "a function with @tool")
    hook_names, own_hooks = split_names_and_objects("hooks", hooks, Hook, "a function with @hook")
    targets = [compiled_of(each) or each for each in handoffs] if isinstance(handoffs, list | tuple) else handoffs
    target_names, own_targets = split_names_and_objects("handoffs", targets, AgentCode, "an Agent")
    context = None if context_type is None else ValueType(context_type)
    output = None if output_type in (None, str) or isinstance(output_type, Mapping) else ValueType(output_type)
    function = _instructions_function(name, instructions)
    keys = keys | {"tools": tool_names, "hooks": hook_names, "handoffs": target_names}
    if "timeout" in keys:
        keys["timeout"] = duration_as_text(keys["timeout"])
    if output_type not in (None, str):
        keys["output_schema"] = output.schema if output else output_type
    if keys.get("output_schema") and ANSWER_TOOL in tool_names:
        raise ValueError(f"with an output type, no tool can be called {ANSWER_TOOL}")
    parameters = [
        *(tool.signature.context for tool in own_tools.values()),
        *(hook.context for hook in own_hooks.values()),
    ]
    relies_on_context_type = context and any(each and not each.value_type for each in parameters)
    published = PublishedAgent(
        name=name,
        keys=to_jsonable_python(keys, fallback=_plain),
        instructions="" if function else inspect.cleandoc(str(instructions)),
        tool_objects=tuple(own_tools),
        computes_instructions=function is not None,
        needs_object=bool(function or relies_on_context_type or own_targets or (output and output.has_validators)),
        context_schema=context.schema if context else None,
    )
    functions = [*(tool.function for tool in own_tools.values()), *(hook.function for hook in own_hooks.values())]
    modules = (module, *(each.__globals__ for each in map(inspect.unwrap, functions) if inspect.isfunction(each)))

    def serve(settings: Settings, run_id: str) -> AbstractContextManager[str | None]:
        from jazz_workers.agents import hosts

        return hosts.serve(settings, code, run_id)

    code = AgentCode(
        published.definition(),
        context,
        output,
        serve,
        tuple(own_targets.values()),
        own_tools,
        own_hooks,
        function,
        modules,
    )
    return code


def split_names_and_objects(keyword: str, given: object, kind: type[T], wanted: str) -> tuple[list[str], dict[str, T]]:
    """Return the names in a list of names and objects, and the objects by name."""
    if not isinstance(given, list | tuple):
        raise ValueError(f"{keyword} must be a list")
    objects: dict[str, T] = {}
    for each in given:
        if not isinstance(each, str | kind):
            shown = repr(getattr(each, "__name__", each))[:80]
            raise ValueError(f"each of its {keyword} must be a name or {wanted}, and {shown} is neither")
        if not isinstance(each, str) and objects.setdefault(each.name, each) is not each:
            raise ValueError(f"two of its {keyword} are named {each.name}")
    return list(dict.fromkeys(each if isinstance(each, str) else each.name for each in given)), objects


def _instructions_function(agent: str, instructions: object) -> NamedArguments | None:
    """Its parameter gets the run's context, whatever it is called. As everywhere, `ctx` gets the `ToolContext`."""
    if isinstance(instructions, str) and len(instructions.encode(errors="replace")) <= MAX_FILE_BYTES:
        return None
    if not callable(instructions):
        raise ValueError(f"instructions must be a function, or a text of up to {MAX_FILE_BYTES >> 10} KB")
    what = f"agent {agent}: its instructions function"
    takes_ctx = context_parameter_of(instructions, what, by_name=True)
    others = [name for name in inspect.signature(instructions).parameters if not takes_ctx or name != takes_ctx.name]
    return NamedArguments(what, instructions, others[:1])


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise ValueError(f"an agent's keys are texts, numbers, lists and dicts, and one is a {type(value).__name__}")
