"""Reading conversations and grants from the archive."""

from collections import defaultdict

from sqlalchemy import ColumnElement, and_, func, select

from jazz_workers.core.tenants import EVERYONE, Owner, qualified
from jazz_workers.store.archive.sql import Sql
from jazz_workers.store.archive.tables import conversations, grants, runs

_NO_SUCH_TURN = 2**31 - 1


class ArchivedConversations:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._ours = conversations.c.namespace == sql.namespace

    async def exists(self, conversation: str) -> bool:
        return bool(await self._sql.value(select(conversations.c.id).where(self._is(conversation))))

    async def snapshot(self, conversation: str) -> bytes | None:
        data: bytes | None = await self._sql.value(select(conversations.c.snapshot).where(self._is(conversation)))
        return data

    async def bounded_by(self, conversation: str) -> str | None:
        agent: str | None = await self._sql.value(select(conversations.c.bounded_by).where(self._is(conversation)))
        return agent

    async def turn_ids(self, conversation: str, *, before: str | None = None, count: int | None = None) -> list[str]:
        """Return the latest turns, oldest first. If the run `before` is among them, only earlier ones count."""
        ours = runs.c.namespace == self._sql.namespace
        query = select(runs.c.id).where(ours, runs.c.conversation == conversation)
        if before:
            its_turn = select(runs.c.turn).where(ours, runs.c.id == before).correlate(None).scalar_subquery()
            query = query.where(runs.c.turn < func.coalesce(its_turn, _NO_SUCH_TURN))
        return (await self._sql.values(query.order_by(runs.c.turn.desc()).limit(count)))[::-1]

    async def used_before(
        self, at_ms: int, limit: int | None = None, *, from_ms: int = 0, owner: Owner = EVERYONE
    ) -> dict[str, int]:
        """Return when each conversation was last used, for those most lately used before this time."""
        query = select(conversations.c.id, conversations.c.updated_at).where(
            self._ours, conversations.c.updated_at < at_ms, conversations.c.updated_at >= from_ms
        )
        if owner.tenant:
            prefix = qualified(owner.name, "")  # SQLite's LIKE would ignore its case.
            is_its_own = func.substr(conversations.c.id, 1, len(prefix)) == prefix
            query = query.where(conversations.c.tenant == owner.tenant, is_its_own)
        rows = await self._sql.rows(query.order_by(conversations.c.updated_at.desc()).limit(limit))
        return {row.id: row.updated_at for row in rows}

    def _is(self, conversation: str) -> ColumnElement[bool]:
        return and_(self._ours, conversations.c.id == conversation)


class ArchivedGrants:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    async def of_scopes(self, scope: str | None) -> dict[str, dict[str, str]]:
        """Return the grants of one scope or of all, each scope's as its hash in Redis had them."""
        query = select(grants.c.scope, grants.c.field, grants.c.granted_by).where(
            grants.c.namespace == self._sql.namespace
        )
        found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for row in await self._sql.rows(query.where(grants.c.scope == scope) if scope else query):
            found[row.scope][row.field] = row.granted_by
        return found
