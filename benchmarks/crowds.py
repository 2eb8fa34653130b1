"""Crowds that must not hurt the rest: many idle workers, and many schedules that are due together."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Sequence
from urllib.parse import unquote

import psutil

from benchmarks import work
from benchmarks.ours import Rig, open_fleet
from benchmarks.work import Figures
from jazz_workers import AsyncClient
from jazz_workers.client.admin import schedules
from jazz_workers.config.settings import load_settings
from jazz_workers.store.redis.database import Database, Hint
from jazz_workers.store.workers.leases import Holdings, Identity
from jazz_workers.worker.intervals import Intervals
from jazz_workers.worker.lease import Lease


class _IdleWorker:
    """All that a lease needs of a worker that has no runs."""

    def on_news(self, run_id: str) -> None: ...
    def on_renewed(self, lease: str, holdings: Holdings, *, ready: bool) -> None: ...
    def on_lost(self, lease: str) -> None:
        raise AssertionError("an idle worker was buried")

    def on_fault(self, fault: str) -> None:
        raise AssertionError(fault)

    def is_busy(self) -> bool:
        return False


async def _no_hints(hints: Sequence[Hint]) -> None: ...


async def idle_workers(model_url: str, count: int = 300, watch_s: int = 20) -> Figures:
    """Measure the share of a core that Redis spends on the leases and sweeps of idle workers."""
    with open_fleet(model_url) as fleet:
        settings = load_settings(fleet.env)
        assert settings.address
        leases = []
        for number in range(count):
            db = Database(settings.address, settings.namespace, _no_hints)
            identity = Identity(f"w{number}", "host", number, ("default",), 8)
            leases.append(Lease(db, identity, settings.file.worker, Intervals(), _IdleWorker()))

        async def keep_ticking(seconds: int) -> None:
            for _ in range(seconds):
                for lease in leases:
                    lease.tick()
                await asyncio.sleep(1)

        for lease in leases:
            lease.tick()
            lease.start()
            lease.set_ready()
        await keep_ticking(10)
        server = psutil.Process(fleet.redis.pid)
        server.cpu_percent()
        await keep_ticking(watch_s)
        figures = {"redis_cpu": server.cpu_percent()}
        assert len((await asyncio.to_thread(fleet.client.fleet)).workers) == count
        for lease in leases:
            lease.retire(5)
        return figures


@contextlib.asynccontextmanager
async def _far_away(redis_url: str, round_trip_s: float) -> AsyncIterator[str]:
    """Give the address of a link to Redis that delays what is sent, and is as wide as before."""
    loop = asyncio.get_running_loop()

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay_s: float) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                loop.call_later(delay_s, writer.write, data)
        loop.call_later(delay_s, writer.close)

    async def connect(from_worker: asyncio.StreamReader, to_worker: asyncio.StreamWriter) -> None:
        from_redis, to_redis = await asyncio.open_unix_connection(unquote(redis_url.removeprefix("unix://")))
        await asyncio.gather(carry(from_worker, to_redis, round_trip_s), carry(from_redis, to_worker, 0))

    with contextlib.closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as link:
        yield f"redis://127.0.0.1:{link.sockets[0].getsockname()[1]}"


async def due_together(model_url: str, count: int = 1000, round_trip_s: float = 0.02) -> Figures:
    """Schedule many workflows for one minute, and see how many one distant worker fires, and how late the last."""
    with open_fleet(model_url) as fleet:
        due_s = math.ceil((time.time() + 30) / 60) * 60
        minute = time.gmtime(due_s).tm_min
        async with AsyncClient(env=fleet.env) as jazz, _far_away(fleet.env["JAZZ_REDIS_URL"], round_trip_s) as far:
            rig = Rig(fleet, jazz)
            for number in range(count):
                workspace = fleet.root / str(number)
                folder = workspace / "workflows" / f"check{number}"
                folder.mkdir(parents=True)
                keys = f'schedule: "{minute} * * * *"\ntimezone: UTC'
                (folder / "WORKFLOW.md").write_text(f"---\n{keys}\n---\n{work.task(1)}\n")
                await schedules.schedule(jazz, folder.name, str(workspace))
            fleet.env["JAZZ_REDIS_URL"] = far
            [worker] = await asyncio.to_thread(fleet.start_workers, concurrency=32)
            assert time.time() < due_s, "the set-up took too long"
            while rig.count("succeeded") < count and time.time() < due_s + 120:  # noqa: ASYNC110
                await asyncio.sleep(1)
            worker.kill()
            await asyncio.sleep(5 * round_trip_s)  # The link's connections end meanwhile.
            runs = await jazz.runs(limit=count)
            return {"fired": len(runs), "last_s": max(run.created_at.timestamp() for run in runs) - due_s}
