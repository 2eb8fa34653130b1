"""Whether a proposed call may go ahead: by a person's consent, by the policy or by a grant."""

import secrets
from typing import Any

from jazz_workers.config.settings import Settings
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.approval_policy import Proposal, needs_grant, rule_on
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import MAX_RESULT_BYTES
from jazz_workers.errors import ToolError
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan
from jazz_workers.runtime.tool_proposal import preview
from jazz_workers.runtime.tool_step import ToolStep
from jazz_workers.store.approvals.grants import grants_in_redis


def as_hooks_demand(state: CallState, proposal: Proposal) -> Proposal:
    """Return the proposal with a hook's demand for a person in it, if one has made that."""
    verdict = state.verdict
    if not (verdict and verdict.outcome == "asked") or proposal.blocked:
        return proposal
    reason = "; ".join(filter(None, [verdict.reason.rstrip("."), proposal.reason]))
    return proposal.model_copy(update={"ask": "always", "reason": reason})


async def gate(services: Services, run: RunState, step: ToolStep, proposal: Proposal) -> Plan | None:
    """Decline the call or ask a person. Returns None if it may go ahead."""
    if _has_consent(step.state, proposal) and not proposal.blocked:
        return None
    created = run.created
    granted = await _granted(services, created) if needs_grant(proposal, created.policy) else ()
    decision = rule_on(step.tool.name, proposal, created.policy, granted, can_ask=created.on_approval != "deny")
    if decision.action == "decline":
        return step.ending("declined", f"Declined: {decision.reason}")
    if decision.action == "ask":
        # A worker of format 1 would overlook a correction, and run the call as the model made it.
        parameters = step.tool.signature.schema if created.format > 1 else None
        return ask(services.settings, step.state, proposal, await preview(step), parameters=parameters)
    return None


def ask(
    settings: Settings,
    state: CallState,
    proposal: Proposal,
    shown: str,
    *,
    is_question: bool = False,
    parameters: dict[str, Any] | None = None,
    expires_in_ms: int | None = None,
) -> Plan:
    """Plan to put a call or a question to a person."""
    if len(shown.encode(errors="replace")) > MAX_RESULT_BYTES:
        raise ToolError(f"an approver can be shown only {MAX_RESULT_BYTES >> 10} KB; do this in smaller steps")
    asked = e.ApprovalAsked(
        approval_id=secrets.token_hex(8),
        call_id=state.call.id,
        name=state.call.name,
        arguments=state.filled_arguments or state.arguments,
        proposal=proposal.model_copy(update={"preview": settings.redact(shown)}),
        expires_in_ms=expires_in_ms or settings.file.approvals.expire_after_ms,
        is_question=is_question,
        parameters=parameters,
    )
    return Plan((asked,))


def _has_consent(state: CallState, proposal: Proposal) -> bool:
    """Consent covers the call that was shown, or the one that the approver wrote, and no other.

    If a file has changed since it was shown, the proposal differs.
    """
    if not (state.asked and state.decided):
        return False
    if state.decided.arguments:
        return state.arguments == state.decided.arguments
    beside_the_call = {"preview", "grants", "wider_grants"}
    return state.asked.proposal.model_dump(exclude=beside_the_call) == proposal.model_dump(exclude=beside_the_call)


async def _granted(services: Services, created: e.Created) -> set[str]:
    grants = await grants_in_redis(services.db, created.grant_scope)
    return {*created.agent.allow, *(grant.key for grant in grants if grant.principal == created.principal_name)}
