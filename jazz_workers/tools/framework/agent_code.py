"""An `Agent` or a flow, as a worker sees it: with its code."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from jazz_workers.config.agent_objects import CompiledAgent, CompiledFlow
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.hooks import Hook
from jazz_workers.tools.framework.signature import Signature
from jazz_workers.tools.framework.user_functions import NamedArguments

#: The names of a module, and what each stands for.
Namespace = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class AgentCode(CompiledAgent):
    handoffs: tuple["AgentCode", ...]
    tools: Mapping[str, Tool[..., Any]]
    hooks: Mapping[str, Hook[..., Any]]
    instructions: NamedArguments | None
    #: The modules that define it, its tools and its hooks. The `@lifespan` that they rely on may be in any of them.
    modules: tuple[Namespace, ...]

    @property
    def name(self) -> str:
        return self.definition.name


@dataclass(frozen=True, eq=False)
class FlowCode(AgentCode, CompiledFlow):
    function: Callable[..., Coroutine[Any, Any, Any]]
    signature: Signature
