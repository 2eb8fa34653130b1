"""A plugin with flows, for workers that are processes and for clients that know a flow only by its name."""

import asyncio

from jazz_workers import FlowContext, OutcomeUnknown, flow

from support import probes


async def charge_once(ctx, label):
    try:
        await ctx.call(probes.charge, label=label)
    except OutcomeUnknown:
        return "unknown"
    return "ok"


@flow
async def order(ctx: FlowContext, items: int = 2) -> dict[str, object]:
    """Take an order."""
    reference = str(ctx.uuid())
    rows = await ctx.map("general", [f"item {n}" for n in range(items)], concurrency=1)
    fee, _ = await asyncio.gather(charge_once(ctx, "fee"), ctx.call(probes.peek, label="look"))
    paid = await ctx.wait_for("paid")
    receipt = await charge_once(ctx, f"receipt {reference}")
    return {"answers": [row.answer for row in rows], "paid": paid, "fee": fee, f"receipt {reference}": receipt}


@flow(approval_policy="read-only", max_cost_usd=1)
async def note(ctx: FlowContext, label: str, times: int = 1) -> str:
    return await ctx.call(probes.charge, label=label * times)


@flow
async def echo(ctx: FlowContext, payload: dict[str, int]) -> dict[str, int]:
    return payload


@flow
async def settle(ctx: FlowContext, payload: dict[str, object]) -> object:
    return await ctx.wait_for("paid")
