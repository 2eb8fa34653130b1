"""A plugin for the console's tests: a refund that has arguments of many types, hooks, a typed agent and a flow."""

from typing import Literal

from pydantic import BaseModel

from jazz_workers import Agent, Ask, FlowContext, Replace, ToolContext, flow, hook, tool

from support.probes import mark


@tool(risk="high-risk")
def refund(
    ctx: ToolContext,
    order: int,
    amount: float,
    method: Literal["card", "voucher"] = "card",
    note: str | None = None,
    notify: bool = True,
    items: list[str] | None = None,
) -> str:
    """Pay money back to a customer."""
    mark("start", repr((order, amount, method, note, notify, items)), ctx)
    return f"Refunded ${amount} to the card 4242424242424242."


@hook("before_tool")
def large_refunds(call, ctx):
    return Ask("it is over $500") if call.arguments["amount"] > 500 else None


@hook("after_tool")
def hide_cards(result, ctx):
    return Replace(result.replace("42" * 8, "[card]"))


class Invoice(BaseModel):
    vendor: str
    total: float
    lines: list[str]


support = Agent("support", tools=[refund], hooks=[large_refunds, hide_cards])
extractor = Agent("extractor", tools=[], output_type=Invoice)


@flow
async def settle(ctx: FlowContext, invoices: list[str]) -> dict[str, object]:
    rows = await ctx.map(extractor, invoices, concurrency=2)
    return {"total": sum(row.output.total for row in rows if row.ok), "paid": await ctx.wait_for("paid")}
