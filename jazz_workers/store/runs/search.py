"""Finding runs over all of history.

The archive has an index for each filter. Redis has one only for the status, so its runs are looked at one batch after
another, newest first, up to a bound. A list that reaches the bound says so, and where to go on.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import NamedTuple, get_args

from jazz_workers.core.api_models import UNFINISHED
from jazz_workers.core.journal.entries import Status
from jazz_workers.errors import ArchiveUnavailable, RunNotFound
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.journal_reader import JournalReader
from jazz_workers.store.runs.run_filter import AFTER_EVERY_ID, RunFilter, searchable
from jazz_workers.store.runs.run_index import Runs
from jazz_workers.store.runs.scripts import FindRuns, FoundReply

MAX_BATCH = 1000
#: How many runs in Redis one list looks at, and for how many of those it reads the prompt and the answer.
MAX_LOOKED_AT = 200_000
MAX_READ = 10_000
READ_AT_ONCE = 100


class Found(NamedTuple):
    headers: list[Header]
    next_before: str | None
    partial: str | None = None


class RunSearch:
    def __init__(self, db: Database, archive: Archive, runs: Runs, journals: JournalReader) -> None:
        self._db = db
        self._archive = archive
        self._runs = runs
        self._journals = journals

    async def find(self, wanted: RunFilter, limit: int, before: str | None = None) -> Found:
        """Return a page of roots, newest first."""
        before = before or AFTER_EVERY_ID
        headers, gave_up_at = await self._in_redis(wanted, limit, before)
        partial = gave_up_at and f"the search stopped at run {gave_up_at}, and has not looked at older ones"
        if not wanted.statuses or set(wanted.statuses) - set(UNFINISHED):
            try:
                archived = await self._in_archive(wanted, limit, before)
            except ArchiveUnavailable as error:
                archived = []
                partial = f"archived runs are left out: {error}"
            headers = [*(header for header in archived if header.run_id >= (gave_up_at or "")), *headers]
        page = sorted({header.run_id: header for header in headers}.values(), key=_id_of, reverse=True)[:limit]
        if len(page) == limit:
            return Found(page, page[-1].run_id, None if gave_up_at else partial)
        return Found(page, gave_up_at, partial)

    async def all_in_redis(self, wanted: RunFilter) -> AsyncGenerator[list[Header]]:
        """Yield every root in Redis whose fields pass a filter, in batches, however long that takes."""
        async for reply in self._batches(wanted, AFTER_EVERY_ID, MAX_BATCH):
            yield await self._runs.in_redis(list(reply["ids"]))

    async def _in_redis(self, wanted: RunFilter, limit: int, before: str) -> tuple[list[Header], str | None]:
        """Returns the runs that were found, and the last that was looked at if that was not far enough."""
        found: list[Header] = []
        read = 0
        batches_left = math.ceil(MAX_LOOKED_AT / MAX_BATCH)
        async with aclosing(self._batches(wanted, before, limit)) as batches:
            async for reply in batches:
                ids = list(reply["ids"])
                while ids and len(found) < limit:
                    count = READ_AT_ONCE if wanted.text else limit - len(found)
                    found += await self._with_text(await self._runs.in_redis(ids[:count]), wanted.text)
                    read += len(ids[:count])
                    del ids[:count]
                batches_left -= 1
                if len(found) >= limit:
                    break
                if not batches_left or (wanted.text and read >= MAX_READ):
                    return found, reply.get("last")
        return found, None

    async def _batches(self, wanted: RunFilter, before: str, first_batch: int) -> AsyncGenerator[FoundReply]:
        lowest, before = wanted.id_range(before)
        turns = sorted(await self._runs.turn_ids(wanted.conversation), reverse=True) if wanted.conversation else None
        batch = min(first_batch, MAX_BATCH)
        while True:
            reply = await self._db.script(
                FindRuns(
                    statuses=wanted.statuses or get_args(Status),
                    batch=batch,
                    before=before,
                    not_before=lowest,
                    since=wanted.since_ms,
                    until_ms=wanted.until_ms,
                    agent=wanted.agent,
                    principal=wanted.principal,
                    tenant=wanted.tenant,
                    among=None if turns is None else [run_id for run_id in turns if run_id < before][:batch],
                    labels=wanted.labels,
                )
            )
            yield reply
            if "last" not in reply:
                return
            before = reply["last"]
            batch = MAX_BATCH

    async def _with_text(self, headers: Sequence[Header], text: str) -> list[Header]:
        if not text:
            return list(headers)
        texts = await asyncio.gather(*(search_text_of(self._journals, header) for header in headers))
        return [header for header, its_text in zip(headers, texts, strict=True) if text in its_text]

    async def _in_archive(self, wanted: RunFilter, limit: int, before: str) -> list[Header]:
        """A run that has been resumed is in both places, and counts as it is in Redis."""
        cold = await self._archive.open()
        found: list[Header] = []
        while cold and len(found) < limit:
            archived = await cold.runs.find(wanted, before, limit)
            current = {header.run_id: header for header in await self._runs.in_redis(list(map(_id_of, archived)))}
            headers = (current.get(header.run_id, header) for header in archived)
            found += [header for header in headers if header.fields["status"] in (wanted.statuses or get_args(Status))]
            if len(archived) < limit:
                break
            before = archived[-1].run_id
        return found


async def search_text_of(journals: JournalReader, header: Header) -> str:
    """Return all that a search looks at in a run: its id, its prompt and its answer."""
    try:
        return searchable(header.run_id, *await journals.prompt_and_answer(header))
    except RunNotFound:  # Its journal is gone.
        return searchable(header.run_id, header.text("title"))


def _id_of(header: Header) -> str:
    return header.run_id
