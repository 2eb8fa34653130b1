"""`Access`: what one request may do. A route gets its client from here, and only by naming the right that it needs.

The client's scope decides what a caller sees. This decides what it may choose, and which runs it may drive.
"""

from collections.abc import Mapping
from typing import Any, get_args

from jazz_workers.client.admin.agents import published_agents
from jazz_workers.client.admin.callers import own_principal
from jazz_workers.client.admin.flows import FlowInfo, describe_flows
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.names import Id, check_name
from jazz_workers.client.validation import DefaultWorkspace
from jazz_workers.core.api_models import Approval, Report
from jazz_workers.core.choices import Right
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.web.allowed_choices import Allowed, Choices

Options = dict[str, Any]


class Me(Report):
    """Who has sent a request, and the rights that it has. The operator has them all, and `operator`."""

    tenant: str | None
    principal: str
    can: list[str]


class Access:
    """What the operator may do in one request, within the limits of `[serve]`. `TenantAccess` narrows it."""

    def __init__(self, fleet: AsyncClient, allowed: Allowed, tenant: Id | None, principal: Id | None = None) -> None:
        self.client = fleet if tenant is None else fleet.tenant(tenant, principal=principal)
        self.principal = own_principal(self.client)
        self.redact = settings_of(fleet).redact
        self._fleet = fleet
        self._allowed = allowed
        self._tenant = tenant

    def me(self) -> Me:
        return Me(tenant=self._tenant and str(self._tenant), principal=self.principal, can=[*get_args(Right), OPERATOR])

    async def choices(self) -> Choices:
        return self._allowed.choices(await published_agents(self._fleet, detach=True))

    async def flows(self) -> list[FlowInfo]:
        return [flow for flow in await describe_flows(self._fleet, detach=True) if self._allowed.has_flow(flow.name)]

    def acting_as(self, principal: str | None) -> Options:
        """Return the keyword by which the client acts for the principal that a request has named, if it has."""
        if principal is None:
            return {}
        return {"principal": principal if self._tenant is not None else check_name("a principal", principal)}

    def may_decide(self, approval: Approval) -> bool:
        return OPERATOR in approval.approvers or approval.is_question

    async def submit(self, prompt: str, options: Options) -> AsyncRun:
        return await self.client.submit(prompt, **await self._for_agent(options))

    async def start(self, flow: str, input: Mapping[str, Any], options: Options) -> AsyncRun:
        return await self.client.start(await self._offered_flow(flow), input, **self._for_any_run(options))

    async def fork(self, source: AsyncRun, at: int, options: Options, key: str | None) -> AsyncRun:
        options = options | {"model": self._allowed.model(options.get("model"))}
        return await source.fork(at, key=key, detach=True, **options)

    async def resume(self, run: AsyncRun, limits: Options) -> None:
        await run.resume(detach=True, **limits)

    async def steer(self, run: AsyncRun, text: str, principal: str | None, key: str | None = None) -> None:
        await run.steer(text, key=key, **self.acting_as(principal))

    async def signal(self, run: AsyncRun, name: str, payload: Any, key: str | None) -> None:
        await run.signal(name, payload, key=key)

    async def answer(self, question: Approval, text: str, principal: str | None = None) -> Approval:
        return await self.client.answer(question.id, text, **self.acting_as(principal))

    async def _offered_flow(self, wanted: str) -> str:
        return self._allowed.flow(wanted, [each.name for each in await self.flows()])

    async def _for_agent(self, options: Options) -> Options:
        """Check and complete the options of a new run of an agent."""
        published = await published_agents(self._fleet, detach=True)
        options = self._for_any_run(options)
        agent = self._allowed.agent(options.get("agent"), published)
        return options | {
            "agent": agent,
            "model": self._allowed.model(options.get("model")),
            "approval_policy": self._allowed.policy(options.get("approval_policy"), agent, published),
        }

    def _for_any_run(self, options: Options) -> Options:
        if "workspace" in options:
            options = options | {"workspace": self._allowed.workspace(options["workspace"])}
        elif self._tenant is None:
            options = options | {"workspace": DefaultWorkspace(self._allowed.workspace(None))}
        return options | {"detach": True}
