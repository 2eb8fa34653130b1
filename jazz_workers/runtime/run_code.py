"""The application's code as one run sees it: its agent's tools, hooks and types, and the context that they get."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from jazz_workers.config.value_types import Misfit, ValueType
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.needs import code_needed_by
from jazz_workers.core.run.state import RunState
from jazz_workers.runtime.services import Services
from jazz_workers.tools.builtin.handoff import hand_off
from jazz_workers.tools.framework.agent_code import AgentCode, FlowCode
from jazz_workers.tools.framework.hooks import Hook
from jazz_workers.tools.framework.signature import ContextParameter
from jazz_workers.tools.framework.tool_context import ToolContext
from jazz_workers.tools.framework.user_functions import FunctionFailed, NamedArguments, call_function
from jazz_workers.tools.toolbox import Toolbox

C = TypeVar("C", bound=ToolContext)
log = logging.getLogger(__name__)


class RunCode:
    def __init__(self, services: Services, run: RunState) -> None:
        self._services = services
        self._run = run
        self._code = services.code.of_family(run.created.root_id)

    @property
    def agents(self) -> dict[str, AgentCode]:
        return dict(self._code.agents)

    @property
    def agent(self) -> AgentCode | None:
        """The run's `Agent` or flow, if this worker has it."""
        return (self._code.flows if self.is_flow else self._code.agents).get(self._run.created.agent.name)

    @property
    def is_flow(self) -> bool:
        return self._run.created.agent.is_flow

    @property
    def flows(self) -> dict[str, FlowCode]:
        return dict(self._code.flows)

    @property
    def is_complete(self) -> bool:
        return all(map(self._code.has, code_needed_by(self._run.created.agent)))

    @property
    def tools(self) -> Toolbox:
        recorded = self._run.created.agent
        brought = self.agent.tools if self.agent else {}
        own = {name: brought[name] for name in recorded.tool_objects if name in brought}
        return self._services.tools.with_own(own | {hand_off.name: hand_off} if recorded.handoffs else own)

    @property
    def output_type(self) -> ValueType | None:
        """The Python type behind the run's output schema, if this worker has it."""
        recorded = self._run.created.agent
        owners = (self._code.agents.get(name) for name in (*recorded.agent_objects, recorded.name))
        types = (owner.output_type for owner in owners if owner and owner.output_type)
        return next((each for each in types if each.schema == recorded.output_schema), None)

    def has_hooks(self, point: e.HookPoint) -> bool:
        """Return whether this point has hooks. A hook that is missing counts, since it may be one of them."""
        try:
            return bool(self.hooks(point))
        except FunctionFailed:
            return True

    def hooks(self, point: e.HookPoint | None = None, *, with_inherited: bool = True) -> list[Hook[..., Any]]:
        """Return the run's hooks in their order, all of them or those of one point. Raises `FunctionFailed`."""
        found = []
        for named in self._run.created.agent.hooks:
            hook = self._code.hook(named.name, named.agent)
            if hook is None:
                raise FunctionFailed(f"the hook {named.name} is missing")
            is_for_this_run = not named.is_inherited or (with_inherited and hook.point != "output")
            if is_for_this_run and point in (None, hook.point):
                found.append(hook)
        return found

    def plain_context(self) -> ToolContext:
        """Return the context for a function that is not about any one call."""
        created = self._run.created
        return ToolContext(
            run_id=created.run_id,
            principal=created.principal_name,
            tenant=created.tenant,
            workspace=Path(created.workspace),
            resources=self._services.resources,
        )

    def context_for(self, parameter: ContextParameter | None, ctx: C) -> C:
        """Fill in the run's `context`, in the type that a function asks for. Raises `FunctionFailed` if it is none."""
        if parameter is None:
            return ctx
        text = self._run.created.context
        value_type = parameter.value_type or (self.agent.context_type if self.agent else None)
        try:
            return replace(
                ctx, context=(value_type.parse if value_type else json.loads)(text or ("{}" if value_type else "null"))
            )
        except Misfit as error:
            assert value_type
            problem = f"the run's context is not a {value_type.name}" if text else "the run was given no context"
            log.error("%s: run=%s %s", problem, ctx.run_id, error)
            raise FunctionFailed(problem) from error

    async def call(
        self, what: str, function: NamedArguments, arguments: dict[str, Any], ctx: ToolContext, **limits: Any
    ) -> Any:
        """Call one of the application's functions, as `call_function` does."""
        return await call_function(what, function.bound(arguments, self.context_for(function.context, ctx)), **limits)
