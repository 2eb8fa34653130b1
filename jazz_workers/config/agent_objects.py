"""An `Agent` or a flow, as the client sees it. Workers know more of it: see `tools/framework/agent_code.py`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from jazz_workers.core.choices import OutputT

if TYPE_CHECKING:  # `--help` loads this module.
    from jazz_workers.config.agents import AgentDefinition
    from jazz_workers.config.settings import Settings
    from jazz_workers.config.value_types import ValueType


@dataclass(frozen=True, eq=False)
class CompiledAgent:
    definition: "AgentDefinition"
    context_type: "ValueType | None"
    output_type: "ValueType | None"
    #: Has this process serve the run with this id, where no fleet does. It gives the queue for the run, or else None.
    serve: Callable[["Settings", str], AbstractContextManager[str | None]]
    handoffs: tuple["CompiledAgent", ...]  # those that were given as objects

    def output_type_of(self, name: str | None) -> "ValueType | None":
        """Return the output type of this agent or of one that it can hand off to, whichever has this name."""
        if name == self.definition.name:
            return self.output_type
        return next(filter(None, (target.output_type_of(name) for target in self.handoffs)), None)


@dataclass(frozen=True, eq=False)
class CompiledFlow(CompiledAgent):
    """A flow is defined, published and hosted as an agent is."""

    #: Returns JSON input with its generated defaults, or raises `InputError`.
    check_input: Callable[[str], str]


class FlowObject(Generic[OutputT]):
    """The base of what `@flow` makes."""

    _compiled: CompiledAgent


class AgentObject(Generic[OutputT]):
    """The base of `Agent`, by which the layers below it recognise one."""

    _compiled: CompiledAgent


def compiled_of(value: Any) -> CompiledAgent | None:
    # `isinstance` would wake a lazy proxy among a plugin's names.
    return value._compiled if issubclass(type(value), AgentObject | FlowObject) else None
