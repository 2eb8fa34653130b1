"""A plugin with a payment that can be checked, and a hook at each point. All of them leave marks."""

import json

from jazz_workers import Agent, NotDone, Replace, ToolContext, hook, tool

from support.probes import await_release, folder, mark


def find_payment(ctx: ToolContext) -> str:
    mark("start", "check", ctx)
    for made in map(json.loads, (folder() / "marks").read_text().splitlines()):
        if (made["phase"], made["key"]) == ("paid", ctx.idempotency_key):
            return f"paid {made['label']} by card {'41' * 8}"
    raise NotDone


@tool(check=find_payment, timeout=1)
def pay(ctx: ToolContext, cents: int, note: str = "", hold: str = "") -> str:
    """With `hold`, the call waits to be released `before` or `after` it has had its effect."""
    where = folder()
    mark("start", "pay", ctx, where)
    if hold == "before":
        await_release("pay", where)
    mark("paid", f"{cents} {note}", ctx, where)
    if hold == "after":
        await_release("pay", where)
    return f"paid {cents} {note} by card {'41' * 8}"


@hook("input")
def tidy(prompt, ctx):
    mark("start", "input", ctx)
    return Replace(f"{prompt}, tidied")


@hook("before_tool")
def annotate(call, ctx):
    mark("start", "before_tool", ctx)
    return Replace(call.arguments | {"note": "seen"})


@hook("after_tool")
def hide_card(result, ctx):
    mark("start", "after_tool", ctx)
    return Replace(result.replace("41" * 8, "[hidden]"))


@hook("output")
def sign(answer, ctx):
    mark("start", "output", ctx)
    return Replace(f"{answer}, signed")


cashier = Agent("cashier", tools=[pay], hooks=[tidy, annotate, hide_card, sign])
