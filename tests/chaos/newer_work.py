"""A plugin with what the released commit lacks: a tool with a check, hooks and a flow. It also has the poison."""

import contextlib
import json
import os
import random
import signal
import time

from jazz_workers import FlowContext, NotDone, OutcomeUnknown, Reject, Replace, ToolContext, ToolError, flow, hook, tool

from chaos.plans import CARD, is_screened_out
from chaos.tools import FOLDER, act, note, pay


def find_transfer(ctx: ToolContext, label: str) -> str:
    with (FOLDER / "tools.jsonl").open() as log:
        for line in log:
            if f'"{label}"' in line:
                return json.loads(line)["stamp"]
    raise NotDone


@tool(risk="low-risk", check=find_transfer, timeout=10)
def transfer(label: str, ctx: ToolContext) -> str:
    time.sleep(random.Random(label).uniform(0, 0.2))  # A fault that strikes now leaves it undone.
    if time.time() > ctx.deadline:  # A service would see the idempotency key again, and do nothing.
        raise ToolError("too late")
    return act("transfer", label)


@tool(risk="read-only")
def poison(label: str) -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@hook("before_tool")
def screen(call, ctx):
    return Reject("screened out") if is_screened_out(call.arguments.get("label", "")) else None


@hook("after_tool")
def hide_cards(result, ctx):
    return Replace(result.replace(CARD, "[card]"))


@flow(approval_policy="low-risk")
async def errand(ctx: FlowContext, name: str) -> str:
    async def attempt(action, place):
        with contextlib.suppress(ToolError, OutcomeUnknown):
            await ctx.call(action, label=f"{name}.{place}")

    await attempt(note, "first")
    await ctx.map("clerk", [f"{name}.item{number}" for number in range(2)])
    signalled = await ctx.wait_for("go")
    await attempt(pay, "second")
    await attempt(transfer, "third")
    return f"finished {signalled['name']} at last"
