"""The one way in which tests reach Redis, so that none of them spells out a key or a namespace."""

import asyncio
import contextlib
import json
import re
from functools import partial

import redis

from jazz_workers import ConfigError
from jazz_workers.config.redis_address import parse_address
from jazz_workers.config.settings import load_settings
from jazz_workers.core.api_models import UNFINISHED
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key, full_key
from jazz_workers.store.retention import removal
from jazz_workers.store.retention.scripts import TakeChores
from jazz_workers.store.runs.pages import decompress
from jazz_workers.store.stores import Stores

#: Keys that rightly have no expiry when all runs have finished: settings, indexes, leases and stale hints.
LASTING = (
    "allowance:peer",
    "archive",
    "conversations:",
    "counters",
    "judge:acting",
    "judge:labels",
    "memor",
    "peer",
    "queue:",
    "schedule",
    "token",
    "worker",
    "zones",
)


class BoundKey:
    """Has every Redis command whose first argument is a key, with that argument filled in."""

    def __init__(self, server, name):
        self._server = server
        self.name = name

    def __getattr__(self, command):
        return partial(getattr(self._server, command), self.name)


class StoreView:
    """A fleet's keys, as in `store[Key.run, run.id].hget("queue")` or `store[Key.workers].zcard()`."""

    def __init__(self, env):
        self._env = env
        self._url = env["JAZZ_REDIS_URL"]
        self.namespace = env.get("JAZZ_NAMESPACE", "jazz")
        #: For commands about the server itself. A local fleet shares it with the tests that follow.
        self.server = redis.Redis.from_url(self._url, decode_responses=True, protocol=2)
        self.raw = redis.Redis.from_url(self._url, protocol=2)

    def __getitem__(self, key_and_parts):
        key, *parts = key_and_parts if isinstance(key_and_parts, tuple) else (key_and_parts,)
        return BoundKey(self.server, full_key(self.namespace, key, *parts))

    def find(self, key, *patterns):
        """Return the keys of one kind that exist. A part that is not given matches anything."""
        wildcards = ["*"] * (key.value.count("%s") - len(patterns))
        return self._matching(key.value % (*patterns, *wildcards))

    def all_keys(self):
        return self._matching("*")

    def database(self, send_hints=None, **options):
        """Open the product's own connection to this namespace. By default its hints go nowhere."""
        send_hints = send_hints or (lambda hints: asyncio.sleep(0))
        return Database(parse_address(self._url), self.namespace, send_hints, **options)

    def letters(self, chat, service="line"):
        """Return the letters that wait to be sent to a chat."""
        stored = self[Key.letters, service, f"out|{chat}"].zrange(0, -1)
        return [json.loads(letter.partition("|")[2]) for letter in stored]

    def journal(self, run_id):
        """Return a run's rows as `(at, entry)`, from its packed pages and its stream, without the product's reader."""
        pages = self.raw.lrange(self[Key.pages, run_id].name, 0, -1)
        packed = [tuple(line.split(" ", 1)) for page in pages for line in decompress(page).decode().split("\n")]
        return packed + [(row["at"], row["entry"]) for _, row in self[Key.journal, run_id].xrange()]

    def everything(self):
        """Return every key and value as one text, with whatever is compressed in it spelled out."""
        readers = {
            b"string": lambda name: [self.raw.get(name)],
            b"hash": lambda name: [part for pair in self.raw.hgetall(name).items() for part in pair],
            b"list": lambda name: self.raw.lrange(name, 0, -1),
            b"set": self.raw.smembers,
            b"zset": lambda name: self.raw.zrange(name, 0, -1),
            b"stream": lambda name: [value for _, row in self.raw.xrange(name) for value in row.values()],
            b"none": lambda name: [],
        }
        names = [key.name.encode() for key in self.all_keys()]
        values = [value or b"" for name in names for value in readers[self.raw.type(name)](name)]
        return b"\n".join([*names, *map(decompress, values)]).decode()

    def leaked_keys(self):
        """Return the keys that would stay for ever, although every run has finished. It makes them all expire."""
        if any(self[Key.runs_by_status, status].exists() for status in UNFINISHED):
            return []
        self.expire_all()
        for_schedules = {due.name for due in self.find(Key.due) if _holds_only_schedules(due)}
        kept = (key.name for key in self.all_keys() if key.ttl() == -1 and key.name not in for_schedules)
        names = [name.removeprefix(f"{self.namespace}:") for name in kept]
        names = [name for name in names if not re.fullmatch(r"tenant:[^:]+:(budget|tokens)", name)]
        return [name for name in names if not name.startswith(LASTING) or name.endswith(":held")]

    def adopt_format_1(self):
        """Have a janitor take over the indexes of format 1."""

        async def adopt():
            db = self.database()
            self[Key.janitor].delete()
            await db.script(TakeChores(token="test", hold_ms=1, batch=10_000, archive_after_ms=None))
            await db.close()

        if self[Key.expiring].exists() or self[Key.idle_conversations].exists():
            asyncio.run(adopt())

    def expire_all(self):
        """Have a janitor delete all that has finished, as if its time were up."""
        self.adopt_format_1()
        if self[Key.kept].exists():
            asyncio.run(self._expire_all())

    def close(self):
        self.server.close()
        self.raw.close()

    def _matching(self, pattern):
        names = set(self.server.scan_iter(f"{self.namespace}:{pattern}", count=1000))
        return [BoundKey(self.server, name) for name in sorted(names)]

    async def _expire_all(self):
        settings, db = self._settings(), self.database()
        stores = Stores(db, settings.file, settings.archive)
        while members := self[Key.kept].zrange(0, -1):
            self[Key.kept].zadd(dict.fromkeys(members, 0), xx=True)
            await asyncio.gather(*(removal.expire(stores, member) for member in members))
        await stores.archive.close()
        await db.close()

    def _settings(self):
        with contextlib.suppress(ConfigError):  # A test may have left its settings broken.
            return load_settings(self._env)
        return load_settings({"JAZZ_REDIS_URL": self._url, "JAZZ_HOME": "/nonexistent"})


def _holds_only_schedules(due):
    return all(member.startswith("schedule:") for member in due.zrange(0, -1))
