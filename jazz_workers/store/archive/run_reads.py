"""Reading runs from the archive."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, func, select

from jazz_workers.store.archive.copies import RunLists
from jazz_workers.store.archive.sql import Sql
from jazz_workers.store.archive.tables import bodies, labels, owned_keys, pages, runs, shared_texts
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.run_filter import RunFilter
from jazz_workers.store.runs.run_ids import ID_LENGTH

IDS_AT_ONCE = 1000


class FoundPage(NamedTuple):
    data: bytes | None  # None if the run has no entry after that position
    last: int
    run_position: int
    has_snapshot: bool


class ArchivedRuns:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._ours = runs.c.namespace == sql.namespace

    async def headers(self, ids: Sequence[str]) -> list[Header]:
        found = []
        for start in range(0, len(ids), IDS_AT_ONCE):
            found += await self._headers(self._all().where(runs.c.id.in_(ids[start : start + IDS_AT_ONCE])))
        return found

    async def find(self, wanted: RunFilter, before: str, limit: int) -> list[Header]:
        """List the roots that pass a filter, newest first."""
        lowest, highest = wanted.id_range(before)
        query = self._all().where(
            runs.c.id >= lowest,
            runs.c.id < highest,
            runs.c.created_at.between(wanted.since_ms, wanted.until_ms - 1),
            runs.c.status.in_(wanted.statuses) if wanted.statuses else runs.c.id == runs.c.root_id,
        )
        for column, value in (
            ("agent", wanted.agent),
            ("tenant", wanted.tenant),
            ("principal", wanted.principal),
            ("conversation", wanted.conversation),
        ):
            if value:
                query = query.where(runs.c[column] == value)
        for name, value in wanted.labels.items():
            query = query.where(
                runs.c.number.in_(select(labels.c.run).where(labels.c.name == name, labels.c.value == value))
            )
        if wanted.text:
            query = query.where(self._sql.has_text(wanted.text))
        return await self._headers(query.order_by(runs.c.id.desc()).limit(limit))

    async def ids_that_begin(self, prefix: str, limit: int) -> list[str]:
        within = and_(runs.c.id >= prefix, runs.c.id <= prefix.ljust(ID_LENGTH, "Z"))
        return await self._sql.values(select(runs.c.id).where(self._ours, within).limit(limit))

    async def finished_before(self, at_ms: int, limit: int) -> list[str]:
        """List roots that are in no conversation, and that ended before this time."""
        return await self._sql.values(select(runs.c.id).where(self._ours, runs.c.kept_since < at_ms).limit(limit))

    async def count(self) -> int:
        return int(await self._sql.value(select(func.count()).select_from(runs).where(self._ours)))

    async def has_any(self) -> bool:
        return bool(await self._sql.value(select(runs.c.id).where(self._ours).limit(1)))

    async def lists(self, run_id: str) -> RunLists:
        found: RunLists | None = await self._sql.value(select(runs.c.lists).where(self._is(run_id)))
        return found or RunLists(children=[], inbox=[], judged={})

    async def page(self, run_id: str, after: int) -> FoundPage | None:
        """Read the page that holds the entry after a position. Returns None if there is no such run."""
        with_pages = runs.outerjoin(pages, and_(pages.c.run == runs.c.number, pages.c.last > after))
        first = select(pages.c.last, runs.c.number, runs.c.position, runs.c.snapshot.is_not(None).label("has_snapshot"))
        # The page is chosen before its data is joined, so that a sort never holds all the pages.
        chosen = first.select_from(with_pages).where(self._is(run_id)).order_by(pages.c.last).limit(1).subquery()
        its_data = chosen.outerjoin(pages, and_(pages.c.run == chosen.c.number, pages.c.last == chosen.c.last))
        query = select(pages.c.data, chosen.c.last, chosen.c.position, chosen.c.has_snapshot).select_from(its_data)
        return next((FoundPage(*row) for row in await self._sql.rows(query)), None)

    async def page_sizes(self, ids: Sequence[str]) -> dict[tuple[str, int], int]:
        """Return the size of each page of these runs, by its run and its last position."""
        query = select(runs.c.id, pages.c.last, func.length(pages.c.data)).join_from(runs, pages)
        rows = await self._sql.rows(query.where(self._ours, runs.c.id.in_(ids)))
        return {(run_id, last): size for run_id, last, size in rows}

    async def snapshot(self, run_id: str) -> bytes | None:
        data: bytes | None = await self._sql.value(select(runs.c.snapshot).where(self._is(run_id)))
        return data

    async def body(self, run_id: str, call_id: str) -> bytes | None:
        query = select(bodies.c.data).join_from(bodies, runs).where(self._is(run_id), bodies.c.call == call_id)
        data: bytes | None = await self._sql.value(query)
        return data

    async def shared_text(self, digest: str) -> str | None:
        text: str | None = await self._sql.value(select(shared_texts.c.text).where(shared_texts.c.digest == digest))
        return text

    async def owned_key(self, name: str) -> dict[str, str]:
        """Read what an approval or an idempotency key held in Redis. The latter has the one field `run`."""
        return await self._sql.value(select(owned_keys.c.fields).where(owned_keys.c.name == name)) or {}

    def _is(self, run_id: str) -> ColumnElement[bool]:
        return and_(self._ours, runs.c.id == run_id)

    def _all(self) -> Select[Any, Any]:
        return select(runs.c.id, runs.c.fields).where(self._ours)

    async def _headers(self, query: Select[Any, Any]) -> list[Header]:
        return [Header(run_id, fields, is_archived=True) for run_id, fields in await self._sql.rows(query)]
