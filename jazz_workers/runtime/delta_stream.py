"""Sending a reply's text to its followers in batches. The model's stream never waits for Redis."""

import asyncio
import contextlib
import logging
from collections import Counter

from jazz_workers.core.text import Redactor
from jazz_workers.models.interface import DeltaKind
from jazz_workers.store.redis.database import Database
from jazz_workers.store.runs import deltas
from jazz_workers.store.runs.deltas import Batch, Delta

log = logging.getLogger(__name__)

BATCH_EVERY_S = 0.05
#: While no one follows the run. Whoever begins to is this far behind, once.
UNFOLLOWED_BATCH_EVERY_S = 1
#: A finished reply waits this long for its last batch, so that followers get the deltas before the entry.
LAST_BATCH_TIMEOUT_S = 1


class DeltaStream:
    """The deltas of one attempt. As a context manager, it sends them in the background."""

    def __init__(self, db: Database, run_id: str, position: int, redact: Redactor) -> None:
        self._db = db
        self._run_id = run_id
        self._position = position
        self._redact = redact
        self._unsent: dict[DeltaKind, str] = {"reasoning": "", "text": ""}
        self._sent_chars = Counter[DeltaKind]()
        self._batches = 0
        self._is_followed = True
        self._has_text = asyncio.Event()
        self._is_over = asyncio.Event()
        self._is_whole = False

    async def __aenter__(self) -> "DeltaStream":
        self._sender = asyncio.create_task(self._send_all())
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._is_whole = error_type is None
        self._is_over.set()
        self._has_text.set()
        try:
            await asyncio.wait([self._sender], timeout=LAST_BATCH_TIMEOUT_S)
        finally:
            self._sender.cancel()

    async def add(self, kind: DeltaKind, text: str) -> None:
        self._unsent[kind] += text
        self._has_text.set()

    async def _send_all(self) -> None:
        try:
            while True:
                await self._has_text.wait()
                self._has_text.clear()
                is_last = self._is_over.is_set()
                await self._send_batch(is_last=is_last)
                if is_last:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(BATCH_EVERY_S if self._is_followed else UNFOLLOWED_BATCH_EVERY_S):
                        await self._is_over.wait()
        except Exception as error:
            log.warning("the rest of this reply is not streamed: run=%s %s", self._run_id, error)

    async def _send_batch(self, *, is_last: bool) -> None:
        batch = []
        for kind, text in self._unsent.items():
            # What may be the beginning of a secret is held back until the rest of it has come, or has not.
            safe = len(text) if is_last and self._is_whole else self._redact.safe_length(text)
            self._unsent[kind] = text[safe:]
            if shown := self._redact(text[:safe]):
                batch.append(Delta(kind, self._sent_chars[kind], shown))
                self._sent_chars[kind] += len(shown)
        if batch or (is_last and self._batches):
            self._batches += 1
            numbered = Batch(self._position, self._batches, batch)
            self._is_followed = await deltas.append(self._db, self._run_id, numbered, is_last=is_last)
