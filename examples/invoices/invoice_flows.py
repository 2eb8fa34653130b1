"""A month's invoices: read them all, bill the sum, wait for the payment, ask someone, and write a report."""

import os
from pathlib import Path

from pydantic import BaseModel

from jazz_workers import Agent, FlowContext, NotDone, ToolContext, WaitTimeout, flow, tool


class Invoice(BaseModel):
    vendor: str
    cents: int


class Settlement(BaseModel):
    billed_cents: int
    paid_cents: int
    unreadable: list[str]
    report: str | None


extractor = Agent("extractor", instructions="Read the invoice, and give its vendor and its total.", output_type=Invoice)
writer = Agent("writer", instructions="Write a report of three sentences for the finance team.")


@tool(risk="read-only")
def read_invoices(folder: str) -> dict[str, str]:
    """Return the text of each invoice in a folder, by its file's name."""
    return {path.name: path.read_text(encoding="utf-8") for path in sorted(Path(folder).glob("*.txt"))}


def _bill_file(ctx: ToolContext) -> Path:
    return Path(os.environ.get("BILLS", "bills"), ctx.idempotency_key)


def find_bill(ctx: ToolContext) -> str:
    if _bill_file(ctx).exists():
        return ctx.idempotency_key
    raise NotDone


@tool(check=find_bill, timeout=10)
def send_bill(cents: int, ctx: ToolContext) -> str:
    """Bill the customer, and return the bill's number. A file stands in for your billing service."""
    _bill_file(ctx).parent.mkdir(exist_ok=True)
    _bill_file(ctx).write_text(str(cents), encoding="utf-8")
    return ctx.idempotency_key


@flow(max_cost_usd=5)
async def settle(ctx: FlowContext, folder: str) -> Settlement:
    """Bill a folder of invoices, and report on the payment."""
    texts = await ctx.call(read_invoices, folder=folder)
    rows = await ctx.map(extractor, texts.values(), concurrency=20)
    billed = sum(row.output.cents for row in rows if row.ok)
    unreadable = [name for name, row in zip(texts, rows, strict=True) if not row.ok]
    await ctx.call(send_bill, cents=billed)

    try:
        paid = (await ctx.wait_for("paid", timeout="3d"))["cents"]
    except WaitTimeout:
        paid = 0

    report = None
    if await ctx.ask(f"{paid} of {billed} cents are paid. Write the report?", choices=["yes", "no"]) == "yes":
        report = (await ctx.run(writer, f"Billed: {billed} cents. Paid: {paid}. Unreadable: {unreadable}.")).answer
    return Settlement(billed_cents=billed, paid_cents=paid, unreadable=unreadable, report=report)
