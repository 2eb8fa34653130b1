"""The work that every contestant does: call `fetch` until the model has had enough. Our workers load it as a plugin."""

import asyncio
import random
import statistics
import string
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from jazz_workers import FlowContext, flow, tool

Figures = dict[str, float]

SYSTEM_PROMPT = "Fetch pages until you have read them all."
RESULT_BYTES = 2048
CROWD = 200
CROWD_ITERATIONS = 11  # Ten tool calls and the answer take 5.5 s at best.
CROWD_DELAY_MS = 500
STREAMS = 1000
STREAM_ITERATIONS = 3  # They take 6 s at best.
STREAM_DELAY_MS = 2000
FLOW_STEPS = 500
GPT, CLAUDE, GEMINI = "gpt-4.1", "claude-sonnet-5", "gemini-3.5-flash"

_random = random.Random(0)
_WORDS = ["".join(_random.choices(string.ascii_lowercase, k=_random.randint(2, 9))) for _ in range(2000)]
_PAGES = [" ".join(_random.choices(_WORDS, k=RESULT_BYTES // 4))[:RESULT_BYTES] for _ in range(200)]


class Heat(NamedTuple):
    """One part of the race, in which every contestant calls the model in the same way."""

    client: str  # the peers': aiohttp, openai or anthropic; or gemini, in which we run alone
    stream: bool = False
    has_crowd: bool = True


def task(iterations: int, delay_ms: int = 0, tool_name: str = "fetch") -> str:
    """Return the prompt, which tells the model server what to do."""
    return f"plan:{iterations}:{delay_ms}:{tool_name}:"


def page(number: int) -> str:
    return _PAGES[number % len(_PAGES)]


@tool(risk="read-only")
async def fetch(number: int) -> str:
    """Fetch a page."""
    return page(number)


@tool(risk="high-risk")
async def publish(number: int) -> str:
    """Publish a page."""
    return "published"


@tool(risk="low-risk")
async def note(number: int) -> int:
    """Do nothing, as a step that must not be started twice."""
    return number


@flow(approval_policy="low-risk")
async def notes(ctx: FlowContext, steps: int) -> int:
    for number in range(steps):
        await ctx.call(note, number=number)
    return steps


async def median_seconds(trial: Callable[[], Awaitable[object]], trials: int) -> float:
    seconds = []
    for _ in range(trials):
        began = time.perf_counter()
        await trial()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


async def race(
    heat: Heat,
    agent: Callable[[str], Awaitable[str]],
    *,
    flow: Callable[[int], Awaitable[int]] | None = None,
    stored_bytes: Callable[[], int] | None = None,
) -> Figures:
    """Measure one round. `agent` takes a prompt and returns the answer, and `flow` takes that many steps."""

    async def run(iterations: int, delay_ms: int = 0) -> None:
        answer = await agent(task(iterations, delay_ms))
        assert answer.endswith(f"read {iterations - 1}"), answer

    async def at_once(count: int, iterations: int, delay_ms: int) -> float:
        return await median_seconds(lambda: asyncio.gather(*(run(iterations, delay_ms) for _ in range(count))), 1)

    await run(20)
    figures = {"short_ms": await median_seconds(lambda: run(20), 9) / 20 * 1000}
    before = stored_bytes() if stored_bytes else 0
    figures["long_ms"] = await median_seconds(lambda: run(200), 2) / 200 * 1000
    if stored_bytes:
        figures["stored_kb"] = (stored_bytes() - before) / 2000
    if flow and heat.client == "aiohttp" and not heat.stream:
        figures["step_ms"] = await median_seconds(lambda: flow(FLOW_STEPS), 3) / FLOW_STEPS * 1000
    if heat.has_crowd and not heat.stream:
        figures["crowd_s"] = await at_once(CROWD, CROWD_ITERATIONS, CROWD_DELAY_MS)
    if heat.has_crowd and heat.stream and heat.client == "aiohttp":
        figures["streams_s"] = await at_once(STREAMS, STREAM_ITERATIONS, STREAM_DELAY_MS)
    return figures
