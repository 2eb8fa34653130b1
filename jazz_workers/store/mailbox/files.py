"""Files on their way to a chat. The bytes lie beside their letter, so the original may change or go."""

import json
from collections.abc import Awaitable
from functools import partial
from typing import NamedTuple

from redis.asyncio import Redis

from jazz_workers.core.journal.entries import Created
from jazz_workers.core.schedule.durations import DAY_MS
from jazz_workers.errors import InputError
from jazz_workers.store.mailbox.mailbox_store import Mail
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

MAX_FILES_OF_A_RUN = 20
PIECE_BYTES = 2**20
KEEP_UNPOSTED_MS = 3_600_000


class OutgoingFile(NamedTuple):
    name: str
    caption: str
    content: bytes


async def post_file(db: Database, sender: Created, key: str, file: OutgoingFile) -> None:
    """Put a `file` letter behind those that wait for the sender's chat, unless one with this key has been posted."""
    service, _, chat = str(sender.deliver).partition(":")
    mail = Mail(db, service)
    subject = f"file:{key}"
    if not await mail.count_once(f"files:{sender.root_id}", key, MAX_FILES_OF_A_RUN, DAY_MS):
        raise InputError(f"a run may send {MAX_FILES_OF_A_RUN} files; put the rest into one archive next time")
    pieces = db.key(Key.file, service, subject)
    for number, start in enumerate(range(0, len(file.content), PIECE_BYTES)):
        await db.ask(partial(_store_piece, pieces, number, file.content[start : start + PIECE_BYTES]))
    data = {"name": file.name, "caption": file.caption}
    letter = {"kind": "file", "subject": subject, "last": True, "run_id": sender.root_id, "data": data}
    await mail.post(f"out|{chat}", json.dumps(letter), subject)


async def read_file(db: Database, service: str, subject: str) -> bytes:
    """Return the bytes of a `file` letter. They are empty if they have expired."""
    pieces = db.key(Key.file, service, subject)
    numbers = range(await db.read("HLEN", pieces))
    return b"".join([await db.ask(lambda redis: redis.hget(pieces, str(number))) or b"" for number in numbers])  # noqa: B023


def _store_piece(key: str, number: int, piece: bytes, redis: Redis) -> Awaitable[object]:
    pipeline = redis.pipeline()
    pipeline.hset(key, str(number), piece)
    pipeline.pexpire(key, KEEP_UNPOSTED_MS, nx=True)
    return pipeline.execute()
