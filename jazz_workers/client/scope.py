"""`Scope`: what one client can see and name. This is the one place that keeps tenants apart.

Every name that a caller gives becomes a stored name here, and every id that it gives is looked up here. What belongs
to someone else gets the very error that something which does not exist gets.
"""

from dataclasses import dataclass, replace
from typing import TypeVar, cast

from jazz_workers.client.names import Id, check_name, check_path, check_tenant, check_user_id
from jazz_workers.client.session import Session
from jazz_workers.core.api_models import Approval, Conversation, Grant, Report
from jazz_workers.core.journal.entries import OPERATOR, Decision
from jazz_workers.core.tenants import SEPARATOR, Owner, qualified
from jazz_workers.errors import InputError, NotPermitted
from jazz_workers.store.approvals.approval_store import MAX_LISTED, no_such_approval
from jazz_workers.store.runs.run_filter import RunFilter
from jazz_workers.store.runs.run_ids import ID_LENGTH, looks_like_an_id
from jazz_workers.store.runs.run_index import MAX_NAMED, check_prefix, no_such_run, the_only

Shown = TypeVar("Shown", bound=Report)
#: A tenant's own principal begins so. It stands in for the operator, whom a tool must not take a tenant for.
TENANT_ITSELF = "tenant:"
_CONVERSATION_FIELDS: dict[type, str] = {Conversation: "id", Grant: "scope"}


@dataclass(frozen=True)
class Scope(Owner):
    """With no tenant it is the operator's, which has everyone's runs in it."""

    def narrowed(self, given_tenant: Id, given_principal: Id | None) -> "Scope":
        tenant = check_tenant(given_tenant)
        principal = None if given_principal is None else check_user_id("a principal", given_principal)
        if principal and principal.startswith(TENANT_ITSELF):
            raise InputError(f"a principal's name cannot begin with {TENANT_ITSELF}, which stands for a whole tenant")
        if principal == OPERATOR:
            raise InputError(f"{OPERATOR} cannot be a tenant's principal; name none, to stand for the whole tenant")
        if self.tenant not in (None, tenant) or self.principal not in (None, principal):
            raise NotPermitted(f"this client is that of {self}, and cannot become another's")
        return Scope(tenant, principal)

    def __str__(self) -> str:
        return f"{self.principal} of {self.tenant}" if self.principal else f"the tenant {self.tenant}"

    def refuse_tenant(self, what: str) -> None:
        if self.tenant:
            raise NotPermitted(f"{what} is for the operator, and not for {self}")

    def whole_tenant(self, what: str) -> str:
        """Return the tenant, for something that is about all of it."""
        if not self.tenant:
            raise InputError(f"{what} belongs to a tenant: name one first, as in jazz.tenant('acme')")
        if self.principal:
            raise NotPermitted(f"{what} is for the whole tenant, and not for {self}")
        return self.tenant

    # Names

    def checked_principal(self, what: str, name: Id) -> str:
        return check_user_id(what, name) if self.tenant else check_name(what, cast(str, name))

    def actor(self, principal: Id) -> str:
        """Return who acts, when a caller has named this principal or has left it at its default."""
        principal = self.checked_principal("a principal", principal)
        if self.principal and principal not in (OPERATOR, self.principal):
            raise NotPermitted(f"principal: {self} cannot act as anyone else")
        if self.tenant and principal == OPERATOR:
            return self.principal or TENANT_ITSELF + self.tenant
        return principal

    def stored_principal(self, principal: Id) -> str:
        return qualified(self.tenant, self.actor(principal))

    def stored_conversation(self, conversation: str) -> str:
        """A wider scope reaches a narrower one's conversation by its path, such as `acme~alice~inbox`."""
        max_owners = [self.tenant, self.principal].count(None)
        return qualified(self.name, check_path("a conversation's id", conversation, max_owners))

    def conversation_to_write_in(self, conversation: str, principal: str) -> str:
        """A principal's own conversation takes no one else's runs, and a tenant's none from outside it."""
        stored = self.stored_conversation(conversation)
        if stored.rpartition(SEPARATOR)[0] not in (self.name or "", self.tenant and self.stored_principal(principal)):
            check_name("a conversation's id", conversation)  # It raises, since there is a separator in it.
        return stored

    def shown(self, report: Shown) -> Shown:
        """Give the conversation in a report the name that it has in this scope."""
        field = _CONVERSATION_FIELDS.get(type(report), "conversation_id")
        if not (self.tenant and (stored := getattr(report, field))):
            return report
        prefix = self.name if stored.startswith(qualified(self.name, "")) else self.tenant
        return report.model_copy(update={field: stored.removeprefix(qualified(prefix, ""))})

    # Runs

    def confined(self, wanted: RunFilter) -> RunFilter:
        """Make a filter of stored names, which only this scope's runs pass, from one of a caller's names."""
        if not self.tenant:
            return wanted
        return replace(
            wanted,
            tenant=self.tenant,
            principal=self.stored_principal(wanted.principal or OPERATOR)
            if wanted.principal or self.principal
            else None,
            conversation=wanted.conversation and qualified(self.name, wanted.conversation),
        )

    async def run_id(self, session: Session, prefix: str, *, may_have_expired: bool = False) -> str:
        """Return the id of the one run in this scope that begins so. A tenant names a sub-agent by its whole id."""
        if not self.tenant:
            return await session.runs.resolve(prefix, may_have_expired=may_have_expired)
        wanted = check_prefix(prefix)
        if len(wanted) < ID_LENGTH:
            found = await session.search.find(self.confined(RunFilter(id_prefix=wanted)), MAX_NAMED)
            return the_only(wanted, {header.run_id for header in found.headers})
        if not (may_have_expired or self.owns((await session.runs.header(wanted)).fields["principal"])):
            raise no_such_run(wanted)
        return wanted

    # Approvals

    def sees(self, approval: Approval) -> bool:
        """A principal sees those of its own runs, and those that name it as an approver."""
        if self.tenant not in (None, approval.tenant):
            return False
        return self.principal in (None, approval.principal, *approval.approvers)

    async def approval(self, session: Session, approval_id: str) -> Approval:
        cleaned = _approval_id(approval_id)
        approval = await session.approvals.get(cleaned)
        if not self.sees(approval):
            raise no_such_approval(cleaned)
        return approval

    async def approvals(
        self, session: Session, run_id: str | None = None, after: Approval | None = None, limit: int = MAX_LISTED
    ) -> list[Approval]:
        """List one page of the pending approvals in this scope, or of one family, by when they expire."""
        found: list[Approval] = []
        batch = MAX_LISTED if self.principal else limit
        while len(found) < limit:
            page = await session.approvals.page(run_id, after, batch, tenant=self.tenant)
            found += filter(self.sees, page)
            if len(page) < batch:
                break
            after = page[-1]
        return found[:limit]

    async def decide(
        self,
        session: Session,
        approval_id: str,
        decision: Decision,
        principal: str,
        text: str | None = None,
        *,
        always: bool = False,
        wider: bool = False,
        arguments: str | None = None,
    ) -> Approval:
        """In a tenant, whoever names no principal stands in for the operator among a run's approvers."""
        groups = []
        if self.tenant:
            await self.approval(session, approval_id)  # It raises if that is another's.
            groups.append(self.stored_principal(principal))  # A question is also for its run's own principal.
            if principal == OPERATOR or self.principal:
                groups.append(OPERATOR)
            principal = self.actor(principal)
        return await session.approvals.decide(
            _approval_id(approval_id),
            decision,
            principal,
            text,
            always=always,
            wider=wider,
            arguments=arguments,
            groups=groups,
        )

    async def grants(self, session: Session, scope: str | None) -> list[Grant]:
        """List the grants of one conversation or lone run, or all of this scope's. They have their stored names."""
        if not self.tenant:
            return await session.grants.of(scope)
        found = await session.grants.of(scope and self.stored_conversation(scope))
        if scope and looks_like_an_id(scope):
            found += await session.grants.of(scope)
        return [grant for grant in found if self.owns(qualified(grant.tenant, grant.principal))]


def _approval_id(given: str) -> str:
    return str(given).strip().lower().replace("\0", "?").encode(errors="replace").decode()


WHOLE_FLEET = Scope()
