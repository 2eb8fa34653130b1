"""`TenantAccess`: what a tenant's caller may choose, and which runs it may drive.

It may lower what the operator has set, and never raise it. It drives only a run that it could have started.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, cast

from pydantic.alias_generators import to_camel

from jazz_workers.client.admin.agents import first_entry_of, limits_of, trial_run
from jazz_workers.client.admin.flows import trial_flow_run
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import FlowOptions, LimitOptions, SubmitOptions
from jazz_workers.config.typed_options import check_model_settings
from jazz_workers.core.api_models import Approval
from jazz_workers.core.journal.entries import OPERATOR, Created, RunLimits
from jazz_workers.core.run.approval_policy import RISKS
from jazz_workers.errors import InputError, NotPermitted
from jazz_workers.web.access import Access, Me, Options
from jazz_workers.web.allowed_choices import Allowed
from jazz_workers.web.caller import Caller

#: An option that is not named here is the operator's, so a new one is closed to tenants until someone opens it.
_OPEN_OPTIONS = frozenset(
    {"agent", "model", "approval_policy", "model_settings", "output_schema", *LimitOptions.__annotations__}
    | {"conversation", "on_message", "compact", "key", "metadata", "stream", "urgent", "detach"}
)
_SAMPLING = frozenset({"temperature", "top_p", "top_k", "seed", "stop", "presence_penalty", "frequency_penalty"})
#: What decides what an agent can do. An operator may have taken some of it away since a run began.
_AGENT_RIGHTS = {"tools", "tool_objects", "allow", "hooks", "handoffs", "memory", "sandbox_network", "queue"}
_LIMIT_FIELDS = {
    "max_iterations": "maxIterations",
    "max_cost_nanousd": "maxCostUsd",
    "max_tokens": "maxTokens",
    "timeout_ms": "timeout",
}


class TenantAccess(Access):
    def __init__(self, fleet: AsyncClient, allowed: Allowed, caller: Caller) -> None:
        super().__init__(fleet, allowed, caller.tenant, caller.principal)
        self._caller = caller

    def me(self) -> Me:
        return Me(tenant=str(self._caller.tenant), principal=self.principal, can=list(self._caller.can))

    def acting_as(self, principal: str | None) -> Options:
        if principal not in (None, self.principal):
            raise NotPermitted("principal: a tenant's caller acts only as itself; leave it out")
        return {}

    def may_decide(self, approval: Approval) -> bool:
        if approval.is_question and approval.principal == self.principal:
            return True
        return "approve" in self._caller.can and not {OPERATOR, self.principal}.isdisjoint(approval.approvers)

    async def submit(self, prompt: str, options: Options) -> AsyncRun:
        if set(options) & {"output_schema", *LimitOptions.__annotations__}:
            own = await self._baseline_run(options.get("agent"))
            _check_limits(_limits_in(options, own.limits), own.limits)
            if "output_schema" in options and own.agent.output_schema is not None:
                raise NotPermitted("outputSchema: this agent has one of its own")
        if "conversation" in options and not await self._may_steer_in(options["conversation"]):
            options = options | {"on_message": "queue"}
        return await super().submit(prompt, options)

    async def start(self, flow: str, input: Mapping[str, Any], options: Options) -> AsyncRun:
        if set(options) & set(LimitOptions.__annotations__):
            own = await self._baseline_flow_run(flow, input)
            _check_limits(_limits_in(options, own.limits), own.limits)
        return await super().start(flow, input, options)

    async def fork(self, source: AsyncRun, at: int, options: Options, key: str | None) -> AsyncRun:
        _check_open(options)
        await self._check_may_go_on(source, options)
        return await super().fork(source, at, options, key)

    async def resume(self, run: AsyncRun, limits: Options) -> None:
        await self._check_may_go_on(run, limits)
        await super().resume(run, limits)

    async def steer(self, run: AsyncRun, text: str, principal: str | None, key: str | None = None) -> None:
        await self._check_same_rights(await first_entry_of(self._fleet, run.id))
        await super().steer(run, text, principal, key)

    async def signal(self, run: AsyncRun, name: str, payload: Any, key: str | None) -> None:
        summary = await run.summary()
        if summary.is_flow:
            self._allowed.flow(summary.agent, [summary.agent])
        else:
            await self._check_same_rights(await first_entry_of(self._fleet, run.id))
        await super().signal(run, name, payload, key)

    async def answer(self, question: Approval, text: str, principal: str | None = None) -> Approval:
        if question.is_question and not self.may_decide(question):
            raise NotPermitted("that question is for another principal, or for an approver of its run")
        return await super().answer(question, text, principal)

    def _for_any_run(self, options: Options) -> Options:
        options = dict(options)
        self.acting_as(options.pop("principal", None))
        _check_open(options)
        if closed := check_model_settings(options.get("model_settings")).keys() - _SAMPLING:
            raise NotPermitted(f"modelSettings: a tenant's caller can choose how the model samples, not {min(closed)}")
        approvers = self._caller.approvers
        deliver = settings_of(self._fleet).file.serve.deliver
        return options | {"context": self._caller.context, "approvers": approvers, "deliver": deliver, "detach": True}

    async def _baseline_run(self, agent: str | None) -> Created:
        """Describe the run that this caller would get if it named an agent and chose nothing else."""
        return await trial_run(self.client, cast(SubmitOptions, await self._for_agent({"agent": agent})))

    async def _baseline_flow_run(self, flow: str, input: Mapping[str, Any]) -> Created:
        name = await self._offered_flow(flow)
        return await trial_flow_run(self.client, name, input, cast(FlowOptions, self._for_any_run({})))

    async def _check_same_rights(self, run: Created) -> Created:
        """Return this caller's own run of the same agent or flow. Raises if the given one has other rights."""
        try:
            name = run.agent.name
            own = await (
                self._baseline_flow_run(name, json.loads(run.prompt)) if run.agent.is_flow else self._baseline_run(name)
            )
        except InputError:  # It needs a context that this caller does not have, or its input no longer fits.
            raise _not_permitted_to_drive(run) from None
        if _rights_of(run) != _rights_of(own) or RISKS.index(run.policy) > RISKS.index(own.policy) or run.parent_id:
            raise _not_permitted_to_drive(run)
        return own

    async def _check_may_go_on(self, handle: AsyncRun, options: Options) -> None:
        run = await first_entry_of(self._fleet, handle.id)
        own = await self._check_same_rights(run)
        if "model" not in options and run.agent.model != own.agent.model:
            self._allowed.model(run.agent.model)
        _check_limits(_limits_in(options, await limits_of(self._fleet, handle.id)), own.limits)

    async def _may_steer_in(self, conversation: str) -> bool:
        """A message steers only its own principal's runs, but the application may have given one of those more."""
        try:
            for run in await self.client.conversation(conversation, unfinished=True):
                if run.principal == self.principal:
                    await self._check_same_rights(await first_entry_of(self._fleet, run.run_id))
        except NotPermitted:
            return False
        return True


def _check_open(options: Options) -> None:
    if closed := options.keys() - _OPEN_OPTIONS:
        raise NotPermitted(f"{to_camel(min(closed))}: a tenant's caller cannot choose this; leave it out")


def _rights_of(run: Created) -> object:
    return run.principal, run.context, run.workspace, set(run.approvers), run.agent.model_dump(include=_AGENT_RIGHTS)


def _limits_in(options: Options, otherwise: RunLimits) -> RunLimits:
    given = {name: value for name, value in options.items() if name in LimitOptions.__annotations__}
    return check_options(given, LimitOptions).over(otherwise)


def _check_limits(wanted: RunLimits, ceiling: RunLimits) -> None:
    for name, field in _LIMIT_FIELDS.items():
        if (getattr(wanted, name) or math.inf) > (getattr(ceiling, name) or math.inf):
            raise NotPermitted(f"{field}: a tenant's caller can lower what the operator has set, and cannot raise it")


def _not_permitted_to_drive(run: Created) -> NotPermitted:
    return NotPermitted(f"run {run.run_id} has rights that this caller could not give a run, so it can only watch it")
