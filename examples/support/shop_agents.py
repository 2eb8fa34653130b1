"""The support agents. The web application imports this module, and a fleet's workers load it as a plugin."""

import re
from collections.abc import AsyncIterator
from typing import Annotated, Any

from pydantic import BaseModel, Field
from shop_db import open_database

from jazz_workers import Agent, NotDone, Replace, ToolContext, ToolError, hook, lifespan, tool


class Ticket(BaseModel):
    customer: str


class Resolution(BaseModel):
    reply: str
    refunded_cents: int


@lifespan
async def resources() -> AsyncIterator[dict[str, Any]]:
    async with open_database() as db:
        yield {"db": db}


@tool(risk="read-only")
async def list_orders(ctx: ToolContext[Ticket]) -> list[dict[str, Any]]:
    """List the customer's orders."""
    query = "SELECT id, item, cents, card FROM orders WHERE shop = ? AND customer = ?"
    return [dict(row) for row in await ctx.resources["db"].execute_fetchall(query, [ctx.tenant, ctx.context.customer])]


async def find_refund(order: str, ctx: ToolContext[Ticket]) -> str:
    for row in await ctx.resources["db"].execute_fetchall("SELECT * FROM refunds WHERE key = ?", [ctx.idempotency_key]):
        return f"Refunded {row['cents']} cents on order {order}."
    raise NotDone


@tool(
    risk=lambda cents: "low-risk" if cents <= 5000 else "high-risk",
    preview=lambda order, cents, ctx: f"Refund ${cents / 100:.2f} to {ctx.context.customer} on order {order}",
    check=find_refund,
    timeout=10,
)
async def refund(order: str, cents: Annotated[int, Field(gt=0)], ctx: ToolContext[Ticket]) -> str:
    """Refund part or all of an order."""
    # The shop is the run's tenant and the customer is in its context, so no prompt can reach someone else's order.
    inserted = await ctx.resources["db"].execute(
        """INSERT INTO refunds SELECT :key, id, :cents FROM orders WHERE id = :order AND shop = :shop
        AND customer = :customer AND cents >= :cents + (SELECT total(cents) FROM refunds WHERE order_id = :order)""",
        {
            "key": ctx.idempotency_key,
            "order": order,
            "cents": cents,
            "shop": ctx.tenant,
            "customer": ctx.context.customer,
        },
    )
    if not inserted.rowcount:
        raise ToolError(f"the customer has no order {order} with that much left to refund")
    return f"Refunded {cents} cents on order {order}."


@hook("after_tool")
def hide_cards(result: str) -> Replace:
    return Replace(re.sub(r"(\d{4} ){3}(?=\d{4})", "**** ", result))


TERMS: dict[str, Any] = {
    "instructions": "You handle refunds for a shop. Look at the customer's orders before you refund one.",
    "tools": [list_orders, refund],
    "hooks": [hide_cards],
    "context_type": Ticket,
    "approval_policy": "low-risk",
    "max_cost_usd": 0.5,
}
support = Agent("support", output_type=Resolution, **TERMS)  # It settles a ticket, for a program.
chat = Agent("chat", **TERMS)  # It talks to a customer, on the page.
