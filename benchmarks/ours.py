"""Our figures: a real Redis with its default durability, real Celery workers, and the public client."""

import asyncio
import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import redis

from benchmarks import work
from benchmarks.work import Figures
from jazz_workers import AsyncClient, AsyncRun, Event
from jazz_workers.config.settings import load_settings
from jazz_workers.store.redis.keys import Key, full_key
from jazz_workers.testing import Fleet, ScriptedModel, wait_until
from jazz_workers.tools.builtin.shell.gate.classify import classify
from jazz_workers.tools.workspace import Workspace

FOR_EVER_MS = 3_600_000


class Rig:
    def __init__(self, fleet: Fleet, client: AsyncClient) -> None:
        self.fleet = fleet
        self.client = client
        self.redis: Any = redis.Redis.from_url(fleet.env["JAZZ_REDIS_URL"], protocol=2)

    def submit(self, prompt: str, **options: Any) -> Awaitable[AsyncRun]:
        return self.client.submit(prompt, agent="reader", workspace=self.fleet.workspace, **options)

    async def run(self, iterations: int, delay_ms: int = 0) -> AsyncRun:
        run = await self.submit(work.task(iterations, delay_ms))
        result = await run.result()
        assert result.ok and result.iterations == iterations, result.error
        return run

    def stored_bytes(self) -> int:
        """Return the memory that all keys take, as Redis's allocator rounds it."""
        return sum(self.redis.memory_usage(key, samples=0) or 0 for key in self.redis.scan_iter(count=1000))

    def count(self, status: str) -> int:
        return int(self.redis.zcard(full_key("jazz", Key.runs_by_status, status)))


def model_table(model_url: str, peers_client: str) -> dict[str, Any]:
    """Return our model's settings for a heat. Where the peers use an SDK, we go through LiteLLM, as its users do."""
    return {
        "aiohttp": {"api_base": model_url},
        "openai": {"model": f"openai/{work.GPT}", "api_base": model_url, "client": "litellm"},
        "anthropic": {"model": f"anthropic/{work.CLAUDE}", "api_base": model_url.removesuffix("/v1")},
        "gemini": {"model": f"gemini/{work.GEMINI}", "api_base": model_url},
    }[peers_client] | {"context_window": 1_000_000}


@contextlib.contextmanager
def open_fleet(model_url: str, peers_client: str = "aiohttp", **agent: Any) -> Iterator[Fleet]:
    with ScriptedModel() as unused, Fleet(unused) as fleet:
        fleet.configure(plugins=[work.__name__], models={"main": model_table(model_url, peers_client)})
        fleet.add_agent("reader", work.SYSTEM_PROMPT, tools=["fetch", "publish"], max_iterations=10_000, **agent)
        yield fleet


@contextlib.asynccontextmanager
async def _rig(
    model_url: str, peers_client: str = "aiohttp", slots: int = work.CROWD, **agent: Any
) -> AsyncIterator[Rig]:
    with open_fleet(model_url, peers_client, **agent) as fleet:
        fleet.start_workers("w0", concurrency=slots)
        async with AsyncClient(env=fleet.env) as jazz:
            rig = Rig(fleet, jazz)
            await rig.run(20)
            yield rig


async def race(heat: work.Heat, model_url: str, **agent: Any) -> Figures:
    async def answer(prompt: str) -> str:
        result = await (await rig.submit(prompt, stream=heat.stream)).result()
        return result.answer if result.ok else result.error

    async def flow(steps: int) -> int:
        result = await (await rig.client.start("notes", {"steps": steps})).result()
        assert result.output == steps, result.error
        return steps

    async with _rig(model_url, heat.client, work.STREAMS if heat.stream else work.CROWD, **agent) as rig:
        return await work.race(heat, answer, flow=flow, stored_bytes=rig.stored_bytes)


async def profile(model_url: str, runs: int = 30) -> Figures:
    """Measure where an iteration's time goes, in runs of 20."""
    async with _rig(model_url) as rig:
        pids = {"worker_ms": rig.fleet.workers["w0"].pid, "redis_ms": rig.fleet.redis.pid, "client_ms": None}

        def clocks() -> Figures:
            cpu = {name: sum(psutil.Process(pid).cpu_times()[:2]) for name, pid in pids.items()}
            scripts = rig.redis.info("commandstats")["cmdstat_evalsha"]["calls"]
            return cpu | {"wall_ms": time.perf_counter(), "scripts": scripts / 1000}

        before = clocks()
        for _ in range(runs):
            await rig.run(20)
        return {name: (now - before[name]) * 1000 / 20 / runs for name, now in clocks().items()}


async def followed_streams(model_url: str, runs: int = 50, seconds: int = 5) -> Figures:
    """Each reply takes a second and has a chunk every 40 ms, so there is a batch whenever one may be sent."""

    async def follow() -> None:
        run = await rig.submit(work.task(seconds, 1000), stream=True)
        async for _ in run.events(deltas=True):
            pass

    async with _rig(model_url) as rig:
        server = psutil.Process(rig.fleet.redis.pid)
        before = sum(server.cpu_times()[:2])
        await asyncio.gather(*(follow() for _ in range(runs)))
        return {"redis_ms": (sum(server.cpu_times()[:2]) - before) * 1000 / runs / seconds}


async def takeover(model_url: str, held: int, trials: int = 5) -> Figures:
    """Kill a worker whose runs wait on the model, and time each one's next request on an idle worker."""
    seconds = []
    for _ in range(trials):
        async with _rig(model_url) as rig:
            runs = [await rig.submit(work.task(1, FOR_EVER_MS)) for _ in range(held)]
            await asyncio.gather(*(_first(run, "model_started") for run in runs))
            rig.fleet.start_workers("heir", concurrency=work.CROWD)
            await asyncio.sleep(1 + random.random())  # anywhere between two sweeps and two renewals
            killed_at = datetime.now(UTC)
            rig.fleet.workers["w0"].kill()
            await asyncio.sleep(3)  # Following the runs any sooner would take CPU time from the heir.
            seconds += [
                ((await _first(run, "model_started", killed_at)).at - killed_at).total_seconds() for run in runs
            ]
    return {"median_s": statistics.median(seconds), "worst_s": max(seconds)}


async def latency(model_url: str, trials: int = 100) -> Figures:
    """Time `submit` and `approve`, from before the call to the recorded start of the next step."""
    submitted = []
    approved = []
    async with _rig(model_url) as rig:
        for _ in range(trials):
            began = datetime.now(UTC)
            run = await rig.submit(work.task(2, tool_name="publish"))
            submitted.append((await _first(run, "model_started")).at - began)
            await _first(run, "parked")
            [approval] = await run.approvals()
            await asyncio.sleep(random.random() / 20)
            began = datetime.now(UTC)
            await rig.client.approve(approval.id)
            approved.append((await _first(run, "tool_started")).at - began)
            await run.result()
    waits = {"submit_ms": submitted, "approve_ms": approved}
    return {name: statistics.median(wait.total_seconds() * 1000 for wait in each) for name, each in waits.items()}


async def parked(model_url: str, idle_s: int = 20) -> Figures:
    async def list_ms_with(count: int) -> float:
        for _ in range(count - rig.count("waiting")):
            await rig.submit(work.task(2, tool_name="publish"))
        wait_until(lambda: rig.count("waiting") == count, "the runs to park", 600)
        return await work.median_seconds(rig.client.runs, 50) * 1000

    async with _rig(model_url) as rig:
        figures = {"list_100_ms": await list_ms_with(100), "command_100_s": _command_s(rig.fleet, "runs", "list")}
        figures |= {"list_ms": await list_ms_with(10_000), "command_s": _command_s(rig.fleet, "runs", "list")}
        worker, server = (psutil.Process(each.pid) for each in (rig.fleet.workers["w0"], rig.fleet.redis))
        for process in (worker, server):
            process.cpu_percent()
        await asyncio.sleep(idle_s)
        return figures | {
            "worker_cpu": worker.cpu_percent(),
            "redis_cpu": server.cpu_percent(),
            "slots": sum(each.running for each in (await rig.client.fleet()).workers),
            "worker_mb": worker.memory_info().rss / 1e6,
            "each_kb": rig.stored_bytes() / 10_000 / 1000,
        }


async def growth(model_url: str) -> Figures:
    """Measure by what factor the time and the memory grow with ten times the work."""

    async def iterations(rig: Rig, size: int) -> None:
        await rig.run(20 * size)

    async def runs(rig: Rig, size: int) -> None:
        await asyncio.gather(*(rig.run(5) for _ in range(20 * size)))

    async def followers(rig: Rig, size: int) -> None:
        run = await rig.submit(work.task(20))
        await asyncio.gather(*(_first(run, "ended") for _ in range(20 * size)))

    async def cost(load: Callable[[Rig, int], Awaitable[None]], size: int) -> tuple[float, int, int]:
        async with _rig(model_url) as rig:
            before = rig.stored_bytes()
            seconds = await work.median_seconds(lambda: load(rig, size), 5)
            return seconds, rig.stored_bytes() - before, psutil.Process(rig.fleet.workers["w0"].pid).memory_info().rss

    figures = {}
    for load in (iterations, runs, followers):
        for name, once, tenfold in zip(
            ("time", "redis", "worker"), await cost(load, 1), await cost(load, 10), strict=True
        ):
            figures[f"{load.__name__}_{name}"] = tenfold / once
    return figures


async def cold(model_url: str, trials: int = 7) -> Figures:
    """Each trial has a new home, so the embedded Redis and the worker start from nothing."""
    seconds = []
    for _ in range(trials):
        with open_fleet(model_url) as fleet:
            del fleet.env["JAZZ_REDIS_URL"]
            seconds.append(_command_s(fleet, "run", work.task(2), "--agent", "reader", trials=1))
    with open_fleet(model_url) as fleet:
        imports = [sys.executable, "-c", "import asyncio, pydantic.fields, pydantic.main, redis.asyncio, typer"]
        return {
            "run_s": statistics.median(seconds),
            "help_s": _command_s(fleet, "--help"),
            "list_s": _command_s(fleet, "runs", "list"),
            "imports_s": statistics.median(timeit.repeat(partial(subprocess.run, imports), number=1, repeat=9)),
        }


def gate(trials: int = 200) -> Figures:
    commands = [
        "ls -la",
        "git status",
        "grep -n TODO README.md | head",
        "pytest -q && git commit -am 'Fix it'",
        "rm -rf build",
    ]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        settings = load_settings({"JAZZ_HOME": home})
        verdict_on = partial(classify, workspace=Workspace.at(Path(folder), settings), rules=settings.file.shell)
        each_ms = [
            statistics.median(timeit.repeat(partial(verdict_on, c), number=1, repeat=trials)) * 1000 for c in commands
        ]
    return {"median_ms": statistics.median(each_ms), "worst_ms": max(each_ms)}


def _command_s(fleet: Fleet, *args: str, trials: int = 9) -> float:
    seconds = []
    for _ in range(trials):
        began = time.perf_counter()
        fleet.cli(*args).check_returncode()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


async def _first(run: AsyncRun, kind: str, after: datetime | None = None) -> Event:
    async with contextlib.aclosing(run.events()) as events:
        async for event in events:
            if event.type == kind and (after is None or event.at > after):
                return event
    raise LookupError(f"run {run.id} ended with no {kind}")
