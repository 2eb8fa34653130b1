"""The way to a fleet's archive. It is opened only when it is needed, since SQLAlchemy takes long to import."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from jazz_workers.config.archive_address import ArchiveAddress
from jazz_workers.errors import ArchiveUnavailable
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

if TYPE_CHECKING:
    from jazz_workers.store.archive.sql_archive import SqlArchive


class Archive:
    def __init__(self, db: Database, address: ArchiveAddress | None) -> None:
        self.address = address
        self._db = db
        self._opening = asyncio.Lock()
        self._opened: SqlArchive | None = None

    @property
    def exists(self) -> bool:
        """Whether our settings name an archive that may hold something. A SQLite file is made by the first move."""
        return self.address is not None and (self.address.file is None or self.address.file.exists())

    async def open(self) -> "SqlArchive | None":
        """Return the archive, or None if the fleet has none. Raises `ArchiveUnavailable` if it has one out of reach."""
        if self._opened:
            return self._opened
        fleets_id = await self._fleets_id()
        if fleets_id and not self.exists:
            raise ArchiveUnavailable(self._why_not_here())
        return await self.create() if self.exists else None

    async def create(self) -> "SqlArchive":
        """Open the archive that our settings name, having made its tables or brought them up to date."""
        assert self.address
        async with self._opening:
            if self._opened is None:
                is_first = not await self._fleets_id()
                if not (self.exists or is_first):
                    raise ArchiveUnavailable(self._why_not_here())
                module = await asyncio.to_thread(importlib.import_module, f"{__package__}.sql_archive")
                opened: SqlArchive = await module.SqlArchive.open(self.address, self._db.namespace, may_be_new=is_first)
                if await self._fleets_id() not in (None, opened.id):
                    await opened.close()
                    raise self.mismatch_error()
                self._opened = opened
            return self._opened

    def mismatch_error(self) -> ArchiveUnavailable:
        return ArchiveUnavailable(
            f"the archive at {self.address} is not the one to which this fleet has moved runs: give every process the "
            f"same [archive] url. {self._if_lost()}"
        )

    async def close(self) -> None:
        if opened := self._opened:
            self._opened = None
            await opened.close()

    async def _fleets_id(self) -> str | None:
        found = await self._db.read("HGET", self._db.key(Key.archive), "id")
        return found.decode() if found else None

    def _why_not_here(self) -> str:
        if self.address:
            return f"this fleet's archive {self.address} is not there: restore it. {self._if_lost()}"
        return "this fleet has moved runs to an archive: give this process the workers' [archive] table in jazz.toml"

    def _if_lost(self) -> str:
        return f"If that archive is lost for good, delete the key {self._db.key(Key.archive)} in Redis"
