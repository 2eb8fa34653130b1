"""What Redis says of itself: its clock, and whether it will keep what we write."""

from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from jazz_workers.core.schedule.durations import DAY_MS
from jazz_workers.store.redis.database import Database


async def today(db: Database) -> int:
    """Return the number of the present day of UTC, on Redis's clock."""
    return await now_ms(db) // DAY_MS


async def now_ms(db: Database) -> int:
    seconds, micros = await db.ask(lambda redis: redis.time())
    return int(seconds) * 1000 + int(micros) // 1000


async def ping(db: Database) -> None:
    await db.ask(lambda redis: redis.ping())


async def disk_problem(db: Database) -> str | None:
    """If Redis refuses writes because it cannot store them, say so, with the cure. Reads work all the same."""

    async def refusal(redis: Redis) -> str | None:
        try:
            await redis.ping()
        except exceptions.ResponseError as error:
            if not str(error).startswith("MISCONF"):
                raise
            return str(db.explain(error))
        return None

    problem: str | None = await db.ask(refusal)
    return problem


async def started_ms(db: Database) -> int:
    """Return when the server started, to the second. If it will not say, the answer is now."""
    return await now_ms(db) - 1000 * int((await _info(db)).get("uptime_in_seconds", 0))


async def describes_itself(db: Database) -> bool:
    return bool(await _info(db))


async def version(db: Database) -> str:
    info = await _info(db)
    return f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {info.get('redis_version', '')}"


async def warnings(db: Database) -> list[str]:
    """Return a warning for each setting under which Redis may lose runs."""
    info = await _info(db)
    found = []
    if info.get("aof_enabled") == 0:
        found.append(
            "has no AOF, so a restart loses recent steps and may repeat their side effects: set `appendonly yes`"
        )
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        found.append(f"may evict runs under its policy {policy}: set `maxmemory-policy noeviction`")
    if 0 < info.get("maxmemory", 0) * 0.9 < info.get("used_memory", 0):
        found.append("is nearly full, and will refuse new runs: raise `maxmemory`")
    return [f"Redis at {db.address} {problem}" for problem in found]


async def _info(db: Database) -> dict[str, Any]:
    """Ask INFO, because hosted services often forbid CONFIG. Where INFO is forbidden too, the answer is empty."""

    async def read(redis: Redis) -> dict[str, Any]:
        try:
            return await redis.info()
        except exceptions.ResponseError:
            return {}

    return dict(await db.ask(read))
