"""Deleting a run, a conversation, or everything of one principal or tenant.

Whatever is found by way of a run goes before that run does. So a deletion that is interrupted can be made again.
"""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from jazz_workers.client.session import Session
from jazz_workers.core.api_models import Deleted
from jazz_workers.core.chats import channel_of
from jazz_workers.core.journal import entries as e
from jazz_workers.core.tenants import Owner, qualified, tenant_of, unqualified
from jazz_workers.errors import RunConflict, RunNotFound
from jazz_workers.store.mailbox.mailbox_store import outgoing_lane
from jazz_workers.store.retention import related_data, removal
from jazz_workers.store.retention.families import RUNS_AT_ONCE
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.run_filter import AFTER_EVERY_ID, RunFilter
from jazz_workers.store.schedules.routines import Routines
from jazz_workers.store.schedules.timers import wake_groups
from jazz_workers.store.tenants.budgets import forget_spend
from jazz_workers.store.tenants.tokens import Tokens

STOP_TIMEOUT_S = 60
LOOK_EVERY_S = 0.05


class Deletion:
    """One deletion, which counts what it removes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._counts = Counter[str]()
        self._rulings: dict[str, list[bytes]] | None = None  # by the root of their run

    async def of_run(self, run_id: str) -> Deleted:
        while found := await self._session.runs.headers([run_id]):
            if "parent_id" in found[0].fields:
                raise RunConflict(f"run {run_id} is a sub-agent: delete its root, {found[0].fields['root_id']}")
            await self._delete(found)
        return Deleted(**self._counts)

    async def of_conversation(self, conversation: str) -> Deleted:
        runs = self._session.runs
        while roots := await self._roots_of(conversation):
            await self._delete(roots)
        lost = [removal.Root(run_id, conversation) for run_id in await runs.turn_ids(conversation)]
        await removal.remove_families(self._session, lost)
        self._counts["conversations"] += await removal.remove_if_empty(self._session, conversation)
        return Deleted(**self._counts)

    async def of_principal(self, principal: str) -> Deleted:
        session = self._session
        await self._check_archive()
        owner = Owner(tenant_of(principal), unqualified(principal))
        if owner.tenant:
            await self._revoke_tokens(owner)
        routines = Routines(session.db, session.settings, principal)
        # A run that was under way may have set a reminder or a routine meanwhile.
        while await self._delete_runs(RunFilter(principal=principal)) or await routines.ids():
            for routine_id in await routines.ids():
                await routines.cancel(routine_id)
        await self._revoke_grants(owner)
        self._counts["letters"] += await related_data.delete_incoming_letters(session.db, principal)
        self._counts["memories"] += await related_data.delete_memories(session.db, principal)
        await related_data.delete_accounts(session.db, principal)
        await related_data.delete_peer_log(session.db, principal)
        return await self._finish_erasing(owner)

    async def of_tenant(self, tenant: str) -> Deleted:
        db = self._session.db
        await self._check_archive()
        owner = Owner(tenant)
        await self._revoke_tokens(owner)
        while await self._delete_runs(RunFilter(tenant=tenant)):
            pass  # A run that was under way may have set a reminder meanwhile.
        await self._revoke_grants(owner)
        self._counts["memories"] += await related_data.delete_memories_of_tenant(db, tenant)
        hooks = [qualified(tenant, f"webhook:{name}") for name in self._session.settings.file.webhooks]
        for principal in {*await related_data.principals_with_accounts(db, tenant), *hooks}:
            await related_data.delete_accounts(db, principal)
        await forget_spend(db, tenant)
        return await self._finish_erasing(owner)

    async def _check_archive(self) -> None:
        """If the archive is away, nothing is to be deleted."""
        if cold := await self._session.archive.open():
            await cold.sql.ping()

    async def _revoke_tokens(self, owner: Owner) -> None:
        """This comes first, so that no new run can begin."""
        tokens = Tokens(self._session.db)
        for token in await tokens.of(owner):
            await tokens.revoke(token)

    async def _revoke_grants(self, owner: Owner) -> None:
        grants = self._session.grants
        of_tenant = [grant for grant in await grants.of() if grant.tenant == owner.tenant]
        await grants.revoke([grant for grant in of_tenant if owner.principal in (None, grant.principal)])

    async def _finish_erasing(self, owner: Owner) -> Deleted:
        if owner.tenant:
            folder = self._session.settings.tenant_folder(owner.tenant, owner.principal)
            self._counts["uploads"] += await asyncio.to_thread(related_data.delete_folder, folder)
        if cold := await self._session.archive.open():
            await cold.sql.scrub()
        return Deleted(**self._counts)

    async def _roots_of(self, conversation: str) -> list[Header]:
        """The latest come first, or each would get its turn as the one before it was cancelled."""
        runs = self._session.runs
        turns = await runs.turns(conversation)
        groups = wake_groups(conversation, None).union(
            *(wake_groups(conversation, t.fields.get("deliver")) for t in turns)
        )
        timers = [timer for group in groups for timer in await runs.timers(group)]
        return [*(timer for timer in timers if timer.fields.get("joins") == conversation), *reversed(turns)]

    async def _delete_runs(self, theirs: RunFilter) -> bool:
        """Returns whether any was found."""
        before = self._counts["runs"]
        async for roots in self._session.search.all_in_redis(theirs):
            await self._erase(theirs.principal, roots)
        cold = await self._session.archive.open()
        while cold and (roots := await cold.runs.find(theirs, AFTER_EVERY_ID, RUNS_AT_ONCE)):
            await self._erase(theirs.principal, roots)
        return self._counts["runs"] > before

    async def _erase(self, principal: str | None, roots: Sequence[Header]) -> None:
        await self._stop(roots)
        if principal:
            await self._delete_private_chats(principal, [root for root in roots if _is_private_chat(root, principal)])
        await self._delete(roots)

    async def _delete_private_chats(self, principal: str, roots: Sequence[Header]) -> None:
        db = self._session.db
        workspaces = {Path(root.text("workspace")) for root in roots}
        if folders := set(filter(self._session.settings.is_chat_workspace, workspaces)):
            self._counts["memories"] += await related_data.delete_memories(db, principal, folders)
        for service, lane in set(map(outgoing_lane, roots)):
            self._counts["letters"] += await related_data.delete_letters(db, service, lane, lambda _: True)

    async def _delete(self, roots: Sequence[Header]) -> None:
        await self._stop(roots)
        for start in range(0, len(roots), RUNS_AT_ONCE):
            batch = roots[start : start + RUNS_AT_ONCE]
            await self._delete_traces(batch)
            doomed = [removal.Root(root.run_id, root.conversation) for root in batch]
            self._counts["runs"] += len(await removal.remove_families(self._session, doomed))
            for conversation in {root.conversation for root in batch if root.conversation}:
                self._counts["conversations"] += await removal.remove_if_empty(self._session, conversation)

    async def _stop(self, roots: Sequence[Header]) -> None:
        """Cancel the runs that have not finished, and wait until they have."""
        session = self._session
        ids = [root.run_id for root in roots if not root.finished]
        flows = {root.run_id for root in roots if root.is_flow}
        for run_id in ids:
            await cancellation.cancel(session.runs, session.journals, run_id, e.OPERATOR, force=run_id in flows)
        try:
            async with asyncio.timeout(STOP_TIMEOUT_S):
                while ids := [root.run_id for root in await session.runs.in_redis(ids) if not root.finished]:  # noqa: ASYNC110
                    await asyncio.sleep(LOOK_EVERY_S)
        except TimeoutError:
            raise RunConflict(f"run {ids[0]} is cancelled and has yet to stop: delete it again when it has") from None

    async def _delete_traces(self, roots: Sequence[Header]) -> None:
        db = self._session.db
        ids = {root.run_id for root in roots}
        for service, lane in {outgoing_lane(root) for root in roots if "deliver" in root.fields}:
            self._counts["letters"] += await related_data.delete_letters(
                db, service, lane, lambda each: each.get("run_id") in ids
            )
        rulings = await self._rulings_by_root()
        await related_data.delete_rulings(db, [ruling for run_id in ids for ruling in rulings.get(run_id, ())])
        for root in roots:
            folder = Path(root.text("workspace"))
            if self._session.settings.is_chat_workspace(folder) or channel_of(root.fields.get("deliver")):
                self._counts["uploads"] += await asyncio.to_thread(
                    related_data.delete_uploads, folder, await self._messages(root)
                )

    async def _rulings_by_root(self) -> dict[str, list[bytes]]:
        if self._rulings is None:
            by_run = await related_data.rulings_by_run(self._session.db)
            self._rulings = defaultdict(list)
            for header in await self._session.runs.headers(list(by_run)):
                self._rulings[header.fields["root_id"]] += by_run[header.run_id]
        return self._rulings

    async def _messages(self, root: Header) -> list[str]:
        messages = []
        with contextlib.suppress(RunNotFound):  # An earlier try has deleted its journal, and its uploads before that.
            async for record in self._session.journals.records(root.run_id):
                match record.entry:
                    case e.Created(prompt=text) | e.Steered(text=text):
                        messages.append(text)
        return messages


def _is_private_chat(root: Header, principal: str) -> bool:
    address = root.fields.get("deliver", "")
    channel = channel_of(address)
    return channel.belongs_to(principal) if channel else address.partition("/")[0] == principal
