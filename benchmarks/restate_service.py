"""The agent and the flow as a Restate service, in a process of its own, served by Hypercorn as Restate advises."""

import asyncio
import sys
from functools import partial

import hypercorn.asyncio
import restate

from benchmarks.peer_clients import CLIENTS, agent_loop, perform


async def note(number: int) -> int:
    return number


async def serve(port: str, client: str, model_url: str, stream: str) -> None:
    service = restate.Service("bench")

    @service.handler()
    async def agent(ctx: restate.Context, prompt: str) -> str:
        def step(function, argument):
            return ctx.run_typed(function.__name__, partial(function, argument))

        return await agent_loop(prompt, partial(step, ask), partial(step, perform))

    @service.handler()
    async def flow(ctx: restate.Context, steps: int) -> int:
        for number in range(steps):
            await ctx.run_typed("note", note, number=number)
        return steps

    config = hypercorn.Config.from_mapping(bind=[f"127.0.0.1:{port}"], loglevel="ERROR", keep_alive_max_requests=10**9)
    config.h2_max_concurrent_streams = 2000
    async with CLIENTS[client](model_url, stream == "True") as ask:
        await hypercorn.asyncio.serve(restate.app([service]), config)


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
