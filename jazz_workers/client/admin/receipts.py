"""What all the servers of a fleet remember of requests for a while, so that a repeat is known wherever it arrives."""

import hashlib
import json
from typing import Any

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import scoped_connection_of
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Receipts:
    """One kind of receipt in one client's scope. Only the digest of a subject is stored, and a value holds just ids."""

    def __init__(self, client: AsyncClient, kind: str, keep_s: int) -> None:
        self._scope, self._connection = scoped_connection_of(client)
        self._kind = kind
        self._keep_s = keep_s

    async def get(self, subject: object) -> Any:
        db, key = await self._place(subject)
        return json.loads(await db.read("GET", key) or "null")

    async def put(self, subject: object, value: object) -> None:
        db, key = await self._place(subject)
        await db.write("SET", key, json.dumps(value), "EX", self._keep_s)

    async def put_first(self, subject: object, value: object) -> Any:
        """Store a value unless there is one. Returns the one that holds."""
        db, key = await self._place(subject)
        first = await db.write("SET", key, json.dumps(value), "NX", "GET", "EX", self._keep_s)
        return value if first is None else json.loads(first)

    async def _place(self, subject: object) -> tuple[Database, str]:
        db = (await self._connection.session()).db
        return db, db.key(Key.receipt, digest_of(self._scope.name, self._kind, subject))
