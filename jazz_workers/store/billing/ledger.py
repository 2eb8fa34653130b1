"""Spend by day, tenant, agent and model."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Awaitable

from redis.asyncio import Redis

from jazz_workers.core.api_models import UsageRow, moment
from jazz_workers.core.billing.money import Spend, to_usd
from jazz_workers.core.schedule.durations import DAY_MS
from jazz_workers.store.billing.scripts import BookOverhead
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

KEPT_DAYS = 400


def amounts_of(spend: Spend) -> dict[str, str]:
    """Return a spend as the counters that the scripts add up. They are strings, which Redis adds exactly."""
    amounts = {
        "calls": 1,
        "cost_nanousd": spend.cost_nanousd or 0,
        "prompt_tokens": spend.usage.prompt,
        "completion_tokens": spend.usage.completion,
        "cached_tokens": spend.usage.cached,
        "unpriced": spend.cost_nanousd is None,
        "estimated": spend.estimated,
    }
    return {name: str(int(amount)) for name, amount in amounts.items()}


async def book_overhead(db: Database, what: str, spend: Spend, principal: str | None = None) -> None:
    """Book spend that belongs to no run, under the agent name `(WHAT)`, and perhaps to a principal's day."""
    await db.script(BookOverhead(agent=f"({what})", model=spend.model, amounts=amounts_of(spend), principal=principal))


async def spent_today(db: Database, account: str) -> int:
    today = await server.today(db)
    return int(await db.read("HGET", db.key(Key.spent, str(today)), account) or 0)


async def set_total_budget(db: Database, principal: str, nanousd: int | None, spent: int) -> None:
    """Set one budget for all the runs of a principal, which is kept for a month, or with None remove it.

    `spent` is where the count starts. It is ignored if the principal has such a budget already.
    """

    def write(redis: Redis) -> Awaitable[object]:
        pipeline = redis.pipeline()
        pipeline.hset(key, "limit", str(nanousd))
        pipeline.hsetnx(key, "spent", str(spent))
        pipeline.pexpire(key, 30 * DAY_MS)
        return pipeline.execute()

    key = db.key(Key.allowance, principal)
    if nanousd:
        await db.ask(write)
    else:
        await db.ask(lambda redis: redis.delete(key))


async def set_daily_budget(db: Database, principal: str, nanousd: int) -> None:
    """Give a principal a daily budget that is not in the workers' settings. It is kept for 400 days."""
    await db.write("HSET", db.key(Key.allowance, principal), "limit", nanousd)
    await db.write("PEXPIRE", db.key(Key.allowance, principal), KEPT_DAYS * DAY_MS)


async def last_days(db: Database, key: Key, days: int) -> dict[int, dict[str, str]]:
    """Read a daily hash for each of the last days in UTC. Returns them by the day's number, newest first."""
    today = await server.today(db)
    numbers = range(today, today - days, -1)
    return dict(zip(numbers, await db.hashes([db.key(key, str(number)) for number in numbers]), strict=True))


async def usage(db: Database, days: int, tenant: str | None = None) -> list[UsageRow]:
    """List the spend of one tenant, or else that of each tenant and the rest of the fleet's."""
    today = await server.today(db)
    by_day = await asyncio.gather(*(_usage_on(db, day, tenant) for day in range(today, today - days, -1)))
    return [row for rows in by_day for row in rows]


async def _usage_on(db: Database, day: int, only: str | None) -> list[UsageRow]:
    tenants = [only] if only else sorted(map(bytes.decode, await db.read("SMEMBERS", db.key(Key.spenders, str(day)))))
    # The fleet's is read last, so that it has all that the others have.
    ledgers = await db.hashes([db.key(Key.tenant_ledger, tenant, str(day)) for tenant in tenants])
    shares = [Counter({field: int(amount) for field, amount in ledger.items()}) for ledger in ledgers]
    rows = [row for tenant, share in zip(tenants, shares, strict=True) for row in _rows(day, tenant, share)]
    if only:
        return rows
    [of_fleet] = await db.hashes([db.key(Key.ledger, str(day))])
    rest = Counter({field: int(amount) for field, amount in of_fleet.items()})
    for share in shares:
        rest.subtract(share)
    return [*_rows(day, None, +rest), *rows]


def _rows(day: int, tenant: str | None, ledger: Counter[str]) -> list[UsageRow]:
    totals: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for field, amount in ledger.items():
        measure, _, row = field.partition(" ")
        totals[tuple(json.loads(row))][measure] = amount
    return [
        UsageRow(
            day=moment(day * DAY_MS).date(),
            tenant=tenant,
            agent=agent,
            model=model,
            calls=total["calls"],
            prompt_tokens=total["prompt_tokens"],
            completion_tokens=total["completion_tokens"],
            cost_usd=to_usd(total["cost_nanousd"]),
            cost_known=not total["unpriced"],
        )
        for (agent, model), total in sorted(totals.items())
    ]
