"""The text of a reply while the model writes it. It is kept only briefly, since the journal gets all of it."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs.scripts import AppendDeltas

#: From the latest batch: while the reply is being written, and once it is whole.
KEEP_OPEN_MS = 3_600_000
KEEP_CLOSED_MS = 30_000
BATCHES_AT_ONCE = 500


class Delta(NamedTuple):
    kind: Literal["text", "reasoning"]
    offset: int  # how many characters of this kind came before it in its reply
    text: str


class Batch(NamedTuple):
    position: int  # of the entry that started the attempt
    number: int  # in that attempt, from 1
    deltas: Sequence[Delta]


async def append(db: Database, run_id: str, batch: Batch, *, is_last: bool) -> bool:
    """Store a batch, and return whether anyone follows the run."""
    keep_ms = KEEP_CLOSED_MS if is_last else KEEP_OPEN_MS
    deltas = json.dumps(batch.deltas)
    call = AppendDeltas(run=run_id, position=batch.position, number=batch.number, deltas=deltas, keep_ms=keep_ms)
    return (await db.script(call))["status"] == "ok"


async def read_after(db: Database, run_id: str, position: int, number: int) -> list[Batch]:
    """Read the batches that follow this one."""
    batches: list[Batch] = []
    while True:
        rows = await db.read(
            "XRANGE", db.key(Key.deltas, run_id), f"({position}-{number}", "+", "COUNT", BATCHES_AT_ONCE
        )
        for id_, (_, deltas) in rows:
            position, number = map(int, id_.split(b"-"))
            batches.append(Batch(position, number, [Delta(*delta) for delta in json.loads(deltas)]))
        if len(rows) < BATCHES_AT_ONCE:
            return batches
