"""Changing the archive, within one transaction that has its lock. Each change is safe to make again."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, bindparam, delete, exists, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from jazz_workers.core.tenants import tenant_of
from jazz_workers.store.archive import tables
from jazz_workers.store.archive.copies import ConversationCopy, RunCopy
from jazz_workers.store.archive.sql import Sql
from jazz_workers.store.archive.tables import conversations, grants, runs, shared_texts, shared_uses

#: What can differ in a run that has been resumed since it was last here.
_CHANGING = ("status", "kept_since", "position", "fields", "lists", "snapshot", "search_text")


class Writer:
    def __init__(self, sql: Sql, connection: AsyncConnection) -> None:
        self._sql = sql
        self._connection = connection
        self._namespace = sql.namespace

    async def put_runs(self, copies: Sequence[RunCopy]) -> None:
        """Store runs. The turns of a conversation must come in their order."""
        if not copies:
            return
        last_turns = await self._last_turns({copy.header.conversation for copy in copies if copy.header.conversation})
        insert = self._sql.insert(runs)
        changes = {name: insert.excluded[name] for name in _CHANGING}
        upsert = insert.on_conflict_do_update(index_elements=["namespace", "id"], set_=changes)
        rows = [self._row_of(copy, last_turns) for copy in copies]
        stored = await self._connection.execute(upsert.returning(runs.c.id, runs.c.number), rows)
        numbers = {row.id: row.number for row in stored}
        numbered = [(numbers[copy.header.run_id], copy) for copy in copies]

        await self._delete_earlier_copies(numbered)
        texts = {digest: text for copy in copies for digest, text in copy.shared.items()}
        await self._add(shared_texts, texts.items())
        await self._add(shared_uses, ((run, digest) for run, copy in numbered for digest in copy.shared))
        await self._add(tables.pages, ((run, *page) for run, copy in numbered for page in copy.pages.items()))
        await self._add(tables.bodies, ((run, *body) for run, copy in numbered for body in copy.bodies.items()))
        await self._add(tables.labels, ((run, *label) for run, copy in numbered for label in _labels_of(copy).items()))
        keys = ((name, run, fields) for run, copy in numbered for name, fields in copy.owned_keys.items())
        await self._add(tables.owned_keys, keys)
        await self._add_grants({copy.header.run_id: copy.grants for copy in copies})

    async def put_conversations(self, copies: Sequence[ConversationCopy]) -> None:
        if not copies:
            return
        insert = self._sql.insert(conversations)
        changes = {
            name: func.coalesce(insert.excluded[name], conversations.c[name])
            for name in ("updated_at", "bounded_by", "snapshot")
        }
        rows = [
            {"namespace": self._namespace, "tenant": tenant_of(copy.id)}
            | {name: getattr(copy, name) for name in ("id", *changes)}
            for copy in copies
        ]
        await self._connection.execute(
            insert.on_conflict_do_update(index_elements=["namespace", "id"], set_=changes), rows
        )
        await self._add_grants({copy.id: copy.grants for copy in copies})

    async def note_back_in_redis(self, root_id: str) -> None:
        """Keep a run from expiring here. Its journal stays here while it goes on."""
        await self._connection.execute(
            update(runs).where(self._ours(runs), runs.c.id == root_id).values(kept_since=None)
        )

    async def note_in_use(self, conversation: str, at_ms: int) -> None:
        is_it = conversations.c.id == conversation
        await self._connection.execute(
            update(conversations).where(self._ours(conversations), is_it).values(updated_at=at_ms)
        )

    async def delete_families(self, root_ids: Sequence[str], *, finished_before: int | None = None) -> list[str]:
        """Delete roots with their descendants, and return the ids of all those."""
        if finished_before is not None:  # One may have been resumed since it was listed.
            is_due = runs.c.kept_since < finished_before
            due = await self._connection.scalars(
                select(runs.c.id).where(self._ours(runs), runs.c.id.in_(root_ids), is_due)
            )
            root_ids = due.all()
        doomed = (self._ours(runs), runs.c.root_id.in_(root_ids))
        digests = (
            await self._connection.scalars(select(shared_uses.c.digest).join(runs).where(*doomed).distinct())
        ).all()
        with_their_words = conversations.c.id.in_(select(runs.c.conversation).where(*doomed))
        await self._connection.execute(
            update(conversations).where(self._ours(conversations), with_their_words).values(snapshot=None)
        )
        await self._connection.execute(delete(grants).where(self._ours(grants), grants.c.scope.in_(root_ids)))
        deleted = (await self._connection.scalars(delete(runs).where(*doomed).returning(runs.c.id))).all()
        is_unused = ~exists().where(shared_uses.c.digest == shared_texts.c.digest)
        await self._connection.execute(delete(shared_texts).where(shared_texts.c.digest.in_(digests), is_unused))
        return list(deleted)

    async def delete_conversation(self, conversation: str) -> bool:
        """Delete all but a conversation's runs. Returns whether it was here."""
        await self._connection.execute(delete(grants).where(self._ours(grants), grants.c.scope == conversation))
        query = delete(conversations).where(self._ours(conversations), conversations.c.id == conversation)
        return bool((await self._connection.execute(query)).rowcount)

    async def delete_grant(self, scope: str, field: str) -> None:
        await self._connection.execute(
            delete(grants).where(self._ours(grants), grants.c.scope == scope, grants.c.field == field)
        )

    def _ours(self, table: Table) -> ColumnElement[bool]:
        return table.c.namespace == self._namespace

    async def _delete_earlier_copies(self, numbered: Sequence[tuple[int, RunCopy]]) -> None:
        """An earlier copy may have other pages, or after Redis was restored from a backup, even other entries."""
        pages = tables.pages
        rest = delete(pages).where(pages.c.run == bindparam("number"), pages.c.last > bindparam("after"))
        await self._connection.execute(
            rest, [{"number": run, "after": copy.archived_through} for run, copy in numbered]
        )
        whole = [run for run, copy in numbered if not copy.archived_through]
        await self._connection.execute(delete(tables.bodies).where(tables.bodies.c.run.in_(whole)))

    async def _last_turns(self, ids: Iterable[str | None]) -> dict[str, int]:
        query = select(runs.c.conversation, func.max(runs.c.turn)).where(self._ours(runs), runs.c.conversation.in_(ids))
        return {row[0]: row[1] for row in await self._connection.execute(query.group_by(runs.c.conversation))}

    def _row_of(self, copy: RunCopy, last_turns: dict[str, int]) -> dict[str, Any]:
        header = copy.header
        is_root = "parent_id" not in header.fields
        conversation = header.conversation
        if conversation:
            last_turns[conversation] = last_turns.get(conversation, 0) + 1
        return {
            "namespace": self._namespace,
            "id": header.run_id,
            "root_id": header.fields["root_id"],
            "status": header.fields["status"] if is_root else None,
            "agent": header.fields["agent"].lower() if is_root else None,
            "principal": header.fields["principal"] if is_root else None,
            "tenant": header.tenant if is_root else None,
            "conversation": conversation,
            "turn": last_turns[conversation] if conversation else None,
            "created_at": header.number("created_at"),
            "kept_since": header.number("updated_at") if is_root and not conversation else None,
            "position": header.position,
            "fields": header.fields,
            "lists": copy.lists,
            "snapshot": copy.snapshot,
            "search_text": copy.search_text,
        }

    async def _add_grants(self, by_scope: Mapping[str, Mapping[str, str]]) -> None:
        rows = (
            (self._namespace, scope, hashlib.sha256(field.encode()).hexdigest(), field, granted_by)
            for scope, table in by_scope.items()
            for field, granted_by in table.items()
        )
        await self._add(grants, rows)

    async def _add(self, table: Table, rows: Iterable[Sequence[object]]) -> None:
        """Insert rows whose values are in the order of the table's columns. One that is there already stays."""
        if named := [dict(zip(table.c.keys(), row, strict=True)) for row in rows]:
            await self._connection.execute(self._sql.insert(table).on_conflict_do_nothing(), named)


def _labels_of(copy: RunCopy) -> dict[str, str]:
    labels: dict[str, str] = json.loads(copy.header.fields.get("labels", "{}"))
    return {} if "parent_id" in copy.header.fields else labels
