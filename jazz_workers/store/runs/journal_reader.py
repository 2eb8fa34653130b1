"""Reading a journal, a page at a time. Its beginning may be in the archive, then come packed pages, then the stream."""

import contextlib
import logging
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass, field

from jazz_workers.core import programs
from jazz_workers.core.context.transcript import Kept
from jazz_workers.core.journal import compact
from jazz_workers.core.journal import entries as e
from jazz_workers.core.programs import fold
from jazz_workers.core.run.state import RunState
from jazz_workers.errors import RunNotFound
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.pages import PAGE_BYTES, Page, Row, decompress, unpack
from jazz_workers.store.runs.scripts import ReadBlob, ReadJournal

log = logging.getLogger(__name__)

#: Up to this much is read on the pipeline that all runs share, and more on connections for large reads.
FIRST_PAGE_BYTES = 64 * 1024
MAX_CACHED_TEXTS = 200


@dataclass
class Loaded:
    """A folded journal, with what its writer needs in order to make the next load cheaper."""

    state: RunState
    snapshot_bytes: int = 0  # of the snapshot that it began with, uncompressed
    folded_bytes: int = 0  # of the entries that were folded after that
    unpacked: list[Row] = field(default_factory=list)  # the last of those, which are in the stream


class _HasSnapshot(Exception):
    pass


class JournalReader:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive
        self._shared_texts: dict[str, str] = {}  # by digest, the one last used at the end

    async def load(self, run_id: str, through: int | None = None, *, use_snapshot: bool = True) -> Loaded:
        """Fold a run's own journal, from its snapshot if it has one."""
        try:
            return await self._fold(run_id, None, through, unless_snapshot=use_snapshot)
        except _HasSnapshot:
            loaded = from_snapshot(await self._snapshot(run_id))
            is_too_new = loaded and through is not None and loaded.state.position > through
            return await self._fold(run_id, None if is_too_new else loaded, through)

    async def created(self, run_id: str) -> e.Created:
        """Return a run's first entry."""
        return (await self.load(run_id, 1, use_snapshot=False)).state.created

    async def catch_up(self, loaded: Loaded) -> Loaded:
        """Fold whatever follows a snapshot."""
        return await self._fold(loaded.state.created.run_id, loaded, None)

    async def records(self, run_id: str, after: int = 0, through: int | None = None) -> AsyncGenerator[e.Record]:
        """Yield the entries after one position, up to and including another. Only one page is held at a time."""
        async with contextlib.aclosing(self.pages(run_id, after, through)) as pages:
            async for page in pages:
                for position, row in enumerate(page.rows, page.after + 1):
                    yield await self._decode(position, row)

    async def read(self, run_id: str, after: int = 0, through: int | None = None) -> list[e.Record]:
        return [record async for record in self.records(run_id, after, through)]

    async def prompt_and_answer(self, header: Header) -> tuple[str, str]:
        """Read a run's first entry, and its last if it has finished."""
        page, _ = await self._page(header.run_id, 0, header.position, is_first=True)
        if not page.rows:
            raise _gone(header.run_id)
        prompt = compact.text_field(page.rows[0].text, "prompt")
        if not header.finished:
            return prompt, ""
        if page.last != header.position:
            page, _ = await self._page(header.run_id, header.position - 1, header.position, is_first=True)
        return prompt, "".join(compact.text_field(row.text, "answer") for row in page.rows[-1:])

    async def result(self, kept: Kept, call_id: str) -> e.ToolResult | None:
        """Read a result again, which the state may no longer hold."""
        for record in await self.read(kept.run_id, kept.position - 1, kept.position):
            match record.entry:
                case e.ToolResult() as result if result.call_id == call_id:
                    return result
                case e.Forked() as fork:
                    return next((result for result in fork.results if result.call_id == call_id), None)
        return None

    async def body(self, run_id: str, call_id: str) -> str | None:
        """Read the whole of a tool result that was too long for the journal."""
        reply = await self._db.large_read(ReadBlob(run=run_id, call=call_id))
        body = reply.get("blob")
        if reply["status"] == "archived" and (cold := await self._archive.open()):
            body = await cold.runs.body(run_id, call_id)
        return None if body is None else decompress(body).decode()

    async def pages(
        self, run_id: str, after: int = 0, through: int | None = None, *, unless_snapshot: bool = False
    ) -> AsyncGenerator[Page]:
        is_first = True
        is_last = after == through
        while not is_last:
            page, is_last = await self._page(run_id, after, through, is_first=is_first, unless_snapshot=unless_snapshot)
            end = None if through is None else through - page.after
            page = Page(after, page.rows[after - page.after : end], page.is_packed)
            yield page
            after = page.last
            is_first = unless_snapshot = False
            is_last = is_last or after == through

    async def shared_texts(self, digests: Collection[str]) -> dict[str, str]:
        texts = {digest: self._shared_texts.pop(digest, "") or await self._shared_text(digest) for digest in digests}
        self._shared_texts |= texts
        while len(self._shared_texts) > MAX_CACHED_TEXTS:
            del self._shared_texts[next(iter(self._shared_texts))]
        return texts

    async def _fold(
        self, run_id: str, loaded: Loaded | None, through: int | None, *, unless_snapshot: bool = False
    ) -> Loaded:
        after = loaded.state.position if loaded else 0
        async for page in self.pages(run_id, after, through, unless_snapshot=unless_snapshot):
            for position, row in enumerate(page.rows, page.after + 1):
                record = await self._decode(position, row)
                if loaded:
                    loaded.state.apply(record.entry, record.at_ms)
                else:
                    loaded = Loaded(fold([record]))
            if loaded:
                loaded.folded_bytes += page.size
                loaded.unpacked = [] if page.is_packed else [*loaded.unpacked, *page.rows]
        if loaded is None:
            raise _gone(run_id)
        return loaded

    async def _page(
        self, run_id: str, after: int, through: int | None, *, is_first: bool, unless_snapshot: bool = False
    ) -> tuple[Page, bool]:
        """Read the page that holds the entry after a position. Also returns whether it is the journal's last."""
        call = ReadJournal(
            run=run_id,
            after=after,
            through=through,
            max_bytes=FIRST_PAGE_BYTES if is_first else PAGE_BYTES,
            at_least_one=not is_first,
            unless_snapshot=unless_snapshot,
        )
        reply = await (self._db.script(call) if is_first else self._db.large_read(call))
        match reply["status"]:
            case "rows":
                return Page(after, [Row(*row) for row in reply["rows"]]), reply["is_last"]
            case "page":
                return unpack(reply["blob"], reply["last"]), reply["is_last"]
            case "has_snapshot":
                raise _HasSnapshot
            case "too_large":
                return await self._page(run_id, after, through, is_first=False)
        cold = await self._archive.open()
        found = cold and await cold.runs.page(run_id, after)
        if not found:
            raise _gone(run_id)
        if unless_snapshot and found.has_snapshot:
            raise _HasSnapshot
        if not found.data and after != found.run_position:
            raise _gone(run_id)
        page = unpack(found.data, found.last) if found.data else Page(after, [])
        return page, not found.data or (reply["status"] == "missing" and page.last == found.run_position)

    async def _snapshot(self, run_id: str) -> bytes | None:
        reply = await self._db.large_read(ReadBlob(run=run_id))
        if reply["status"] == "archived" and (cold := await self._archive.open()):
            return await cold.runs.snapshot(run_id)
        return reply.get("blob")

    async def _decode(self, position: int, row: Row) -> e.Record:
        digests = compact.digests_in(row.text)
        return e.Record(
            position, row.at_ms, compact.decode(row.text, await self.shared_texts(digests) if digests else {})
        )

    async def _shared_text(self, digest: str) -> str:
        if text := await self._db.read("HGET", self._db.key(Key.shared, digest), "text"):
            return str(text.decode())
        cold = await self._archive.open()
        if archived := cold and await cold.runs.shared_text(digest):
            return archived
        raise RunNotFound("a run's instructions or tools are gone from the store; it may have just expired")


def from_snapshot(data: bytes | None) -> Loaded | None:
    """Read a stored snapshot. One that cannot be used costs only time, so it gives None."""
    try:
        text = decompress(data or b"")
        state = programs.from_snapshot(text)
    except ValueError as error:
        log.warning("a snapshot is damaged, so the journals are read instead: %s", type(error).__name__)
        return None
    return Loaded(state, snapshot_bytes=len(text)) if state else None


def _gone(run_id: str) -> RunNotFound:
    return RunNotFound(f"the journal of run {run_id} is gone: it has expired, or has been deleted")
