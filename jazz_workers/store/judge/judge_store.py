"""The judge's cache, switches, figures and labels."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jazz_workers.core.billing.money import Spend
from jazz_workers.core.tenants import tenant_of
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.billing.ledger import amounts_of, last_days
from jazz_workers.store.judge.scripts import CloseTicket
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

KEEP_ANSWERS_MS = 600_000
Tally = dict[str, Counter[str]]  # use → measure → amount


class Logged(NamedTuple):
    """A ruling as the fleet's log keeps it."""

    id: str
    run_id: str
    use: str
    shadow: bool
    subject: str
    verdict: str
    yes: bool
    probability: float


class Label(NamedTuple):
    """What a person said of a ruling: whether the true answer was yes."""

    use: str
    probability: float
    was_yes: bool


class JudgeStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def tenant_of(self, run_id: str) -> str | None:
        principal = await self._db.read("HGET", self._db.key(Key.run, run_id), "principal")
        return tenant_of(principal.decode()) if principal else None

    async def cached(self, digests: Sequence[str]) -> list[bytes | None]:
        keys = [self._db.key(Key.answer, digest) for digest in digests]
        return list(await self._db.ask(lambda redis: redis.mget(keys)))

    async def close_ticket(self, run_id: str, ticket: str, spend: Spend | None, answers: Mapping[str, str]) -> None:
        """Book what a request to the judge cost, and cache its answers."""
        spent = amounts_of(spend) if spend else None
        await self._db.script(
            CloseTicket(run=run_id, ticket=ticket, amounts=spent, answers=answers, keep_ms=KEEP_ANSWERS_MS)
        )

    async def is_in_shadow(self, use: str) -> bool:
        return not await self._db.ask(lambda redis: redis.sismember(self._db.key(Key.acting), use))

    async def set_shadow(self, use: str, shadow: bool) -> None:
        await self._db.ask(lambda redis: (redis.srem if shadow else redis.sadd)(self._db.key(Key.acting), use))

    async def of_the_fleet(self, days: int) -> Tally:
        return _summed((await last_days(self._db, Key.judge_day, days)).values())

    async def latest_runs(self, count: int) -> list[str]:
        ids = await self._db.ask(lambda redis: redis.zrevrange(self._db.key(Key.judged_runs), 0, count - 1))
        return [id_.decode() for id_ in ids]

    async def of_runs(self, run_ids: Sequence[str]) -> dict[str, Tally]:
        found = await self._db.hashes([self._db.key(Key.judged, run_id) for run_id in run_ids])
        return {run_id: _summed([fields]) for run_id, fields in zip(run_ids, found, strict=True) if fields}

    async def of_archived_run(self, archive: Archive, run_id: str) -> dict[str, Tally]:
        cold = await archive.open()
        fields = (await cold.runs.lists(run_id))["judged"] if cold else None
        return {run_id: _summed([fields])} if fields else {}

    async def rulings(self) -> list[Logged]:
        """Return the rulings that are kept, newest first."""
        return list(map(_logged, await self._db.ask(lambda redis: redis.xrevrange(self._db.key(Key.rulings)))))

    async def label(self, ruling_id: str, *, right: bool) -> Logged:
        found = []
        if re.fullmatch(r"[0-9]{1,15}-[0-9]{1,9}", ruling_id):
            found = await self._db.ask(lambda redis: redis.xrange(self._db.key(Key.rulings), ruling_id, ruling_id))
        if not found:
            raise InputError(f"there is no ruling {excerpt(ruling_id, 40)!r}; `judge log` has those that are kept")
        ruling = _logged(found[0])
        label = json.dumps(Label(ruling.use, ruling.probability, ruling.yes == right))
        await self._db.ask(lambda redis: redis.hset(self._db.key(Key.labels), ruling_id, label))
        return ruling

    async def labels(self) -> dict[str, Label]:
        [found] = await self._db.hashes([self._db.key(Key.labels)])
        return {ruling_id: Label(*json.loads(label)) for ruling_id, label in found.items()}


def _logged(item: tuple[bytes, dict[bytes, bytes]]) -> Logged:
    return Logged(item[0].decode(), item[1][b"run"].decode(), *json.loads(item[1][b"ruling"]))


def _summed(hashes: Iterable[Mapping[str, str]]) -> Tally:
    tally: Tally = defaultdict(Counter)
    for field, amount in (pair for fields in hashes for pair in fields.items()):
        use, _, measure = field.partition(" ")
        tally[use][measure] += int(amount)
    return tally
