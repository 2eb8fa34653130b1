"""A connection to SQLite or Postgres, with what differs between the two, and one error for any failure."""

import asyncio
import contextlib
import importlib.util
from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Executable, Row, Table, column, event, exc, func, inspect, select, table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import URL
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from jazz_workers.config.archive_address import ArchiveAddress
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ArchiveUnavailable
from jazz_workers.store.archive.tables import runs

VERSION_TABLE = "jazz_schema"
#: The revision of the latest migration.
SCHEMA_VERSION = 2
CONNECT_TIMEOUT_S = 3
READ_TIMEOUT_S = 30
#: A writer waits this long for the lock, and Postgres takes the lock from one that has done nothing for half of that.
LOCK_TIMEOUT_S = 120
_LOCK = 0x6A617A7A
_SQLITE_PRAGMAS = ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL")
_TRIGRAM_CHARS = 3


class Sql:
    def __init__(self, address: ArchiveAddress, namespace: str) -> None:
        self.namespace = namespace
        self.is_sqlite = address.file is not None
        self._address = address
        self._engine = _engine_for(address)

    async def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        async with self._connected(READ_TIMEOUT_S) as connection:
            return (await connection.execute(query)).all()

    async def values(self, query: Executable) -> list[Any]:
        return [row[0] for row in await self.rows(query)]

    async def value(self, query: Executable) -> Any:
        return next(iter(await self.values(query)), None)

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[AsyncConnection]:
        """Begin a transaction that has the archive's one lock. Readers never wait for it."""
        async with self._connected(None) as connection, connection.begin():
            if self.is_sqlite:
                await connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                await connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_S}s'")
                await connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_S // 2}s'"
                )
                await connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
            yield connection

    def insert(self, into: Table) -> sqlite.Insert | postgresql.Insert:
        """Begin an INSERT that can say what to do on a conflict."""
        return sqlite.insert(into) if self.is_sqlite else postgresql.insert(into)

    def has_text(self, text: str) -> ColumnElement[bool]:
        if not self.is_sqlite or len(text) < _TRIGRAM_CHARS:
            return runs.c.search_text.contains(text, autoescape=True)
        index = table("jazz_search", column("rowid"), column("search_text"))
        phrase = '"{}"'.format(text.replace('"', '""'))
        return runs.c.number.in_(select(index.c.rowid).where(index.c.search_text.match(phrase)))

    async def ping(self) -> None:
        await self.value(select(1))

    async def has_search_index(self) -> bool:
        return self.is_sqlite or bool(await self.value(select(func.to_regclass("jazz_search"))))

    async def is_empty(self) -> bool:
        return await self._version() == 0

    async def migrate(self) -> None:
        version = await self._version()
        if version > SCHEMA_VERSION:
            raise ArchiveUnavailable(f"a newer release has changed the archive at {self._address}: upgrade this one")
        if version < SCHEMA_VERSION:
            module = await asyncio.to_thread(importlib.import_module, f"{__package__}.migrations.upgrade")
            await self._on_sqlite("PRAGMA journal_mode = WAL")
            async with self.writing() as connection:
                await connection.run_sync(module.upgrade)

    async def scrub(self) -> None:
        """Rid a SQLite file of what deleted rows have left in its search index and in its log."""
        await self._on_sqlite("INSERT INTO jazz_search (jazz_search) VALUES ('optimize')")
        await self._on_sqlite("PRAGMA wal_checkpoint(TRUNCATE)")

    async def close(self) -> None:
        await self._engine.dispose()

    async def _on_sqlite(self, statement: str) -> None:
        if self.is_sqlite:
            async with self._connected(None) as connection:
                await connection.exec_driver_sql(statement)

    async def _version(self) -> int:
        async with self._connected(READ_TIMEOUT_S) as connection:
            if not await connection.run_sync(lambda sync: inspect(sync).has_table(VERSION_TABLE)):
                return 0
            return int(await connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE))) or 0)

    @contextlib.asynccontextmanager
    async def _connected(self, timeout_s: float | None) -> AsyncIterator[AsyncConnection]:
        try:
            async with asyncio.timeout(timeout_s), self._engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            said = excerpt(str(error.orig).partition("\nLINE ")[0], 300)
            cure = ". Make this user the database's owner" if "permission denied" in said and not self.is_sqlite else ""
            raise ArchiveUnavailable(f"cannot use the archive at {self._address}: {said}{cure}") from error
        except (exc.TimeoutError, TimeoutError) as error:
            raise ArchiveUnavailable(f"the archive at {self._address} does not answer") from error


def _engine_for(address: ArchiveAddress) -> AsyncEngine:
    if address.file is None:
        if not importlib.util.find_spec("psycopg"):
            fix = "in a clone of Jazz Workers, run `pip install '.[postgres]'` or `uv tool install '.[all]'`"
            raise ArchiveUnavailable(f"an archive in Postgres needs psycopg: {fix}")
        # A prepared statement would be planned without its text to search for, and PgBouncer may not keep one.
        options = {
            "connect_timeout": CONNECT_TIMEOUT_S,
            "tcp_user_timeout": READ_TIMEOUT_S * 1000,
            "prepare_threshold": None,
        }
        return create_async_engine(address.postgres_url, connect_args=options, pool_pre_ping=True, hide_parameters=True)
    try:
        address.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not address.file.exists():
            address.file.touch(mode=0o600)
    except OSError as error:
        raise ArchiveUnavailable(f"cannot make the archive {address}: {error.strerror}") from error
    engine = create_async_engine(
        URL.create("sqlite+aiosqlite", database=str(address.file)),
        connect_args={"isolation_level": None, "timeout": LOCK_TIMEOUT_S},  # We begin transactions ourselves.
        hide_parameters=True,
    )
    event.listen(engine.sync_engine, "connect", _set_pragmas)
    return engine


def _set_pragmas(connection: Any, _: object) -> None:
    with contextlib.closing(connection.cursor()) as cursor:
        for pragma in _SQLITE_PRAGMAS:
            cursor.execute(f"PRAGMA {pragma}")
