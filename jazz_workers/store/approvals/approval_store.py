"""Approvals and questions."""

import json
import secrets
from collections.abc import Mapping, Sequence

from jazz_workers.core.api_models import Approval, moment
from jazz_workers.core.journal.entries import Decision
from jazz_workers.core.run import last_word
from jazz_workers.core.tenants import tenant_of, unqualified
from jazz_workers.core.text import excerpt
from jazz_workers.errors import AlreadyDecided, ApprovalNotFound, InputError, NotPermitted
from jazz_workers.store.approvals.scripts import Decide, GiveWay
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

MAX_LISTED = 1000


class Approvals:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive

    async def get(self, approval_id: str) -> Approval:
        [fields] = await self._db.hashes([self._db.key(Key.approval, approval_id)])
        if not fields and (cold := await self._archive.open()):
            fields = await cold.runs.owned_key(self._db.key(Key.approval, approval_id))
        if not fields:
            raise no_such_approval(approval_id)
        return _approval(fields)

    async def pending(self, run_id: str | None = None) -> list[Approval]:
        """Return the pending approvals of a run and its descendants, or of the whole fleet, oldest first."""
        index = self._db.key(Key.pending, run_id) if run_id else self._db.key(Key.approvals)
        if not (ids := await self._db.ask(lambda redis: redis.zrange(index, 0, MAX_LISTED - 1))):
            return []
        now_ms = await server.now_ms(self._db)
        found = await self._db.hashes([self._db.key(Key.approval, id_.decode()) for id_ in ids])
        return [_approval(f) for f in found if f.get("status") == "pending" and int(f["expires_at"]) > now_ms]

    async def page(
        self, run_id: str | None, after: Approval | None, limit: int, *, tenant: str | None = None
    ) -> list[Approval]:
        """Return one page of pending approvals. They are ordered by expiry and id, so `after` may have been decided."""
        place = _place(after) if after else (0, "")
        if run_id:
            return sorted((each for each in await self.pending(run_id) if _place(each) > place), key=_place)[:limit]
        index = self._db.key(Key.tenant_approvals, tenant) if tenant else self._db.key(Key.approvals)
        low = max(place[0], await server.now_ms(self._db) + 1)
        scored = await self._db.ask(
            lambda r: r.zrangebyscore(index, low, "+inf", 0, limit + MAX_LISTED, withscores=True)
        )
        ids = [id_.decode() for id_, expires_ms in scored if (expires_ms, id_.decode()) > place][:limit]
        return [_approval(f) for f in await self._db.hashes([self._db.key(Key.approval, id_) for id_ in ids]) if f]

    async def decide(
        self,
        approval_id: str,
        decision: Decision,
        principal: str,
        text: str | None = None,
        *,
        always: bool = False,
        wider: bool = False,
        arguments: str | None = None,
        groups: Sequence[str] = (),
    ) -> Approval:
        """Store a decision or an answer. The first one wins, and a later one raises `AlreadyDecided`."""
        reply = await self._db.durable_script(
            Decide(
                approval=approval_id,
                id=secrets.token_hex(8),
                decision=decision,
                principal=principal,
                groups=groups,
                text=text,
                always=always or wider,
                wider=wider,
                correction=arguments,
            )
        )
        if reply["status"] == "missing":  # If the archive has it, it was closed long ago.
            raise AlreadyDecided(f"{approval_id} {_how_it_closed(await self.get(approval_id))}")
        if reply["status"] == "forbidden":
            raise NotPermitted(f"{principal} is not among the approvers of that run")
        approval = _approval(reply["approval"])
        if reply["status"] == "other_kind":
            problem = "a question: answer it" if approval.is_question else "not a question: approve or deny it"
            raise InputError(f"{approval_id} is {problem}")
        if reply["status"] == "closed":
            raise AlreadyDecided(f"{approval_id} {_how_it_closed(approval)}")
        return approval

    async def give_way(self, run_id: str, principal: str, groups: Sequence[str], *, may_approve: bool) -> list[str]:
        """Withdraw the approvals that keep a principal's message to this run from being read.

        Returns the ids of those that still do, since that principal may not decide them.
        """
        call = GiveWay(
            run=run_id,
            principal=principal,
            groups=groups,
            may_approve=may_approve,
            text=last_word.WITHDRAWN,
            text_for_another_run=last_word.WITHDRAWN_BY_ANOTHER,
        )
        return list((await self._db.durable_script(call))["remaining"])


def _place(approval: Approval) -> tuple[int, str]:
    """Return the approval's position in the order of pages."""
    return round(approval.expires_at.timestamp() * 1000), approval.id


def _approval(fields: Mapping[str, str]) -> Approval:
    in_json = (
        "arguments",
        "grants",
        "wider_grants",
        "choices",
        "parameters",
        "corrected_arguments",
        "approvers",
        "granted",
    )
    parsed = {name: json.loads(fields[name]) for name in in_json if name in fields}
    times = {name: moment(int(fields[name])) for name in ("expires_at", "decided_at") if name in fields}
    owner = fields.get("owner")
    whose = {"tenant": tenant_of(owner), "principal": unqualified(owner)} if owner else {}
    known = {name: value for name, value in fields.items() if name != "owner"}
    return Approval.model_validate({**known, **parsed, **times, **whose})


def _how_it_closed(approval: Approval) -> str:
    when = f"{approval.decided_at:%Y-%m-%d %H:%M:%S} UTC"
    if approval.status == "expired":
        return "has expired, which counts as a denial"
    if approval.status == "withdrawn":
        why = "its run stopped" if approval.decided_by == "fleet" else f"{approval.decided_by} sent a message"
        return f"was withdrawn at {when}, because {why}"
    return f"was already {approval.status} by {approval.decided_by} at {when}"


def no_such_approval(approval_id: str) -> ApprovalNotFound:
    return ApprovalNotFound(f"there is no approval {excerpt(approval_id, 40)!r}; see `jazz-workers approvals list`")
