"""The database of two shops. SQLite keeps the example small; a pool for Postgres would stand in the same place."""

import contextlib
import os
from collections.abc import AsyncIterator

import aiosqlite

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, shop TEXT, customer TEXT, item TEXT, cents INTEGER, card TEXT);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id TEXT REFERENCES orders, cents INTEGER);
INSERT OR IGNORE INTO orders VALUES
    ('17', 'kitchen', 'c7', 'kettle', 3900, '4111 1111 1111 1111'),
    ('18', 'kitchen', 'c7', 'espresso machine', 48000, '4111 1111 1111 1111'),
    ('19', 'kitchen', 'c8', 'toaster', 2500, '5555 5555 5555 4444'),
    ('20', 'garden', 'c7', 'lawn mower', 21000, '3782 8224 6310 0050');
"""


@contextlib.asynccontextmanager
async def open_database() -> AsyncIterator[aiosqlite.Connection]:
    async with aiosqlite.connect(os.environ.get("SHOP_DB", "shop.db"), isolation_level=None) as db:
        db.row_factory = aiosqlite.Row
        await db.executescript(SCHEMA)
        yield db
