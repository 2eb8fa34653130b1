"""The tools for routines. A routine starts the agent at set times, with the rights of the run that has made it."""

import asyncio
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.billing.money import to_nanousd, to_usd
from jazz_workers.core.chats import NO_REPLY, address_for_routines, origin_of
from jazz_workers.core.journal.entries import RunLimits
from jazz_workers.core.labels import count
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.schedule.cron import check_rule, rule_in_words, times_after
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.store.schedules.routines import Routine
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

DEFAULT_BUDGET_USD = 0.5
UNPRICED_BUDGET_TOKENS = 500_000
MONTH_MS = 30 * 86_400_000
_NOTICE = (
    "[A routine that the user has approved, started at {run.startedAt}. Its last run, if any: {schedule.lastRunAt}. "
    f"Your answer goes to their chat. If there is nothing worth telling, answer just {NO_REPLY}.]"
)


def routine_chat(ctx: BuiltinContext) -> str:
    """Return where this run's routines go, or raise if it may have none."""
    created = ctx.created
    if not origin_of(created) or created.parent_id:
        raise ToolError("only the main agent of a Telegram or Slack chat has routines; elsewhere, schedule a workflow")
    return address_for_routines(str(created.deliver))


async def _propose(given: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    """A routine spends money while no one looks, so no policy or grant covers it."""
    routine_chat(ctx)
    zone = await ctx.timers.zone()
    await ctx.routines.check(check_rule(given["schedule"]), zone)
    expects = {"zone": zone.key, "limits": _limits(ctx, given["max_cost_usd"]).model_dump_json()}
    return Proposal(risk="low-risk", ask="always", reason="a routine runs while no one is watching", expects=expects)


async def _preview(given: dict[str, Any], ctx: BuiltinContext) -> str:
    rule = check_rule(given["schedule"])
    zone = await ctx.timers.zone()
    runs = await asyncio.to_thread(_runs_in_a_month, rule, zone.key)  # There may be one for every minute.
    limits = _limits(ctx, given["max_cost_usd"])
    if limits.max_cost_nanousd:
        each_usd = to_usd(limits.max_cost_nanousd)
        budget = f"up to ${each_usd:g} a run, so at most ${each_usd * runs:,.2f} in the next 30 days"
    else:
        budget = f"up to {count(limits.max_tokens or 0, 'token')} a run, with {count(runs, 'run')} in the next 30 days"
    return f"When: {rule_in_words(rule, zone.key)}\nBudget: {budget}\nTask: {given['prompt']}"


def _runs_in_a_month(rule: str, timezone: str) -> int:
    now_ms = round(time.time() * 1000)
    return sum(1 for _ in takewhile(lambda at_ms: at_ms <= now_ms + MONTH_MS, times_after(rule, timezone, now_ms)))


def _limits(ctx: BuiltinContext, wanted_usd: float) -> RunLimits:
    """A routine's run has its maker's limits, and always a budget."""
    own = ctx.progress.limits()
    if not ctx.progress.has_price():
        return own.model_copy(update={"max_tokens": own.max_tokens or UNPRICED_BUDGET_TOKENS})
    wanted = to_nanousd(wanted_usd)
    return own.model_copy(update={"max_cost_nanousd": min(wanted, own.max_cost_nanousd or wanted)})


@builtin("low-risk", repeatable=True, deferred=True, needs_chat=True, propose=_propose, preview=_preview)
async def add_routine(
    ctx: BuiltinContext,
    schedule: Annotated[str, Field(max_length=100, description="every weekday 8:00, every 30 minutes, or cron")],
    prompt: Annotated[str, Field(pattern=r"\S", max_length=20_000, description="All that you will know of the task")],
    max_cost_usd: Annotated[float, Field(ge=0.0001, le=1000, description="For each run")] = DEFAULT_BUDGET_USD,
) -> str:
    """Do something again and again, such as a briefing or a watch, and report to this chat. The user approves it."""
    own = {"prompt": f"{prompt}\n\n{_NOTICE}", "deliver": routine_chat(ctx), "limits": _limits(ctx, max_cost_usd)}
    fresh = {"conversation_id": None, "images": (), "stream": False, "compact": False, "traceparent": None, "wakes": 0}
    run = ctx.created.model_copy(update=own | fresh)
    made = await ctx.routines.add(check_rule(schedule), await ctx.timers.zone(), prompt, run, ctx.idempotency_key)
    return f"Set for {made.when}, first on {made.next}. Its id is {made.id}."


@builtin(deferred=True, needs_chat=True)
async def list_routines(ctx: BuiltinContext) -> str:
    """List the user's routines and recurring reminders in this chat."""
    return _listing(await ctx.routines.of(routine_chat(ctx)))


@builtin(deferred=True, needs_chat=True)
async def cancel_routine(ctx: BuiltinContext, id: str) -> str:
    """Cancel a routine or a recurring reminder."""
    routines = await ctx.routines.of(routine_chat(ctx))
    wanted = id.strip().lower()
    if wanted not in {routine.id for routine in routines}:
        raise ToolError(f"there is none with that id. These exist:\n{_listing(routines)}")
    await ctx.routines.cancel(wanted)
    return "Cancelled."


def _listing(routines: Sequence[Routine]) -> str:
    return "\n".join(f"{each.id} {each.when}: {excerpt(each.text, 300)}" for each in routines) or "There are none."
