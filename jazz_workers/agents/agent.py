"""`Agent`: an agent that is defined in Python."""

import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import UnionType
from typing import Any, Generic, Unpack

from jazz_workers.agents.compiler import compile_agent
from jazz_workers.config.agent_objects import AgentObject
from jazz_workers.config.flow_guard import refuse_in_flow
from jazz_workers.config.run_options import StartOptions
from jazz_workers.core.api_models import RunInfo
from jazz_workers.core.choices import ContextT, OutputT
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.framework.hooks import Hook


class Agent(AgentObject[OutputT], Generic[ContextT, OutputT]):
    """An agent with its tools, hooks and types. It also takes every key of an agent file, such as `model`.

    `instructions` is a text, or a function of the run's context. `tools` are `@tool` functions, names or globs, and
    without them it has none. In a plugin, an `Agent` is known to the whole fleet by its name.
    """

    def __init__(
        self,
        name: str,
        *,
        instructions: str | Callable[..., str | Awaitable[str]] = "",
        tools: Sequence[Tool[..., Any] | str] = (),
        context_type: type[ContextT] | None = None,
        output_type: type[OutputT] | UnionType | Mapping[str, Any] | None = None,
        model_settings: Mapping[str, Any] | None = None,
        hooks: Sequence[Hook[..., Any] | str] = (),
        handoffs: Sequence["Agent | str"] = (),
        **keys: Any,
    ) -> None:
        self._compiled = compile_agent(
            name,
            instructions=instructions,
            tools=tools,
            context_type=context_type,
            output_type=output_type,
            hooks=hooks,
            handoffs=handoffs,
            keys=keys | {"model_settings": model_settings},
            module=sys._getframe(1).f_globals,
        )

    @property
    def name(self) -> str:
        return self._compiled.definition.name

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    async def run(self, prompt: str, **options: Unpack[StartOptions]) -> RunInfo[OutputT]:
        """Submit a run and wait until it has finished. Its `ok` says whether it went well.

        The keywords are those of `Client.submit`. If the caller stops waiting, the run goes on, and the same `key`
        finds it again.
        """
        from jazz_workers.agents.running import run_to_end

        return await run_to_end(self, prompt, options)

    def run_sync(self, prompt: str, **options: Unpack[StartOptions]) -> RunInfo[OutputT]:
        """Do as `run` does, in code that does not await. It works in a notebook too."""
        from jazz_workers.agents.running import run_blocking

        refuse_in_flow("an agent", "ctx.run(agent, prompt)")
        return run_blocking(self, prompt, options)
