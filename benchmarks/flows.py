"""Flows at size: what a long map moves through Redis, and how long a new worker takes to wake a long flow."""

import time

import redis

from benchmarks.work import Figures
from jazz_workers import FlowContext, flow, tool
from jazz_workers.testing import Fleet, ScriptedModel, wait_until

STEPS = 10_000


@tool(risk="low-risk")
def note(number: int) -> int:
    return number


@flow
async def of_items(ctx: FlowContext, count: int) -> int:
    rows = await ctx.map("reader", [f"item {number}" for number in range(count)], concurrency=20)
    await ctx.wait_for("go")
    return len(rows)


@flow
async def of_calls(ctx: FlowContext, count: int) -> int:
    for number in range(count):
        await ctx.call(note, number=number)
    await ctx.wait_for("go")
    return count


def run_and_wake(name: str, count: int) -> Figures:
    """Run a flow up to its wait. Then replace its worker, and time it from the signal to its ending."""
    with ScriptedModel() as model, Fleet(model) as fleet:
        fleet.configure(plugins=[__name__])
        fleet.add_agent("reader", "Read.", tools=[])
        [worker] = fleet.start_workers(concurrency=32)
        with redis.Redis.from_url(fleet.env["JAZZ_REDIS_URL"]) as server:
            began = time.perf_counter()
            run = fleet.client.start(name, {"count": count})
            while run.summary().waiting_for != "signal":
                time.sleep(0.2)
            took_s = time.perf_counter() - began
            stats = server.info("stats")
        worker.kill()
        fleet.start_workers()
        fleet.client.start(name, {"count": 0}).signal("go")  # The first run of a worker loads its code.
        time.sleep(2)
        began = time.perf_counter()
        run.signal("go")
        wait_until(lambda: run.summary().finished, "the ending")
        wake_s = time.perf_counter() - began
        assert run.result().output == count
    return {
        "took_s": took_s,
        "wake_s": wake_s,
        "read_mb": stats["total_net_output_bytes"] / 1e6,
        "written_mb": stats["total_net_input_bytes"] / 1e6,
    }
