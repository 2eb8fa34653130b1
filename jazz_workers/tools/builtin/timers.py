"""The tools for timers. A reminder sends a text to a chat later, and a wake trigger starts the agent again."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.api_models import Reminder
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.schedule.cron import check_rule
from jazz_workers.core.schedule.recurrence import split_rule
from jazz_workers.core.schedule.reminder_requests import MAX_REMINDER_CHARS
from jazz_workers.core.schedule.time_parsing import parse_moment
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.store.schedules.timers import reminder_run
from jazz_workers.tools.builtin.routines import routine_chat
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

When = Annotated[str, Field(max_length=100, description="30m, 18:00, 6pm, tomorrow 9:00, friday 14:30 or an ISO time")]


@builtin(deferred=True)
async def add_reminder(
    ctx: BuiltinContext, when: When, text: Annotated[str, Field(max_length=MAX_REMINDER_CHARS)]
) -> str:
    """Have a text sent to this chat later, or again and again, as with `every weekday 8:00`.

    `when` is in the user's time zone; tell them the time that comes back.
    """
    chat = _chat(ctx)
    queue = ctx.created.agent.queue
    if split_rule(when):
        run = reminder_run(ctx.created.principal, text, routine_chat(ctx), queue)
        routine = await ctx.routines.add(check_rule(when), await ctx.timers.zone(), text, run, ctx.idempotency_key)
        return f"Set for {routine.when}, first on {routine.next}. Its id is {routine.id}; cancel_routine ends it."
    made = await ctx.timers.remind(parse_moment(when, await ctx.timers.now()), text, chat, queue, ctx.idempotency_key)
    return f"Set for {made.when}. Its id is {made.run_id}."


@builtin(deferred=True)
async def list_reminders(ctx: BuiltinContext) -> str:
    """List the user's reminders in this chat. list_routines has those that recur."""
    return _listing(await ctx.timers.reminders(_chat(ctx), whole_channel=True))


@builtin(deferred=True)
async def cancel_reminder(ctx: BuiltinContext, id: str) -> str:
    """Cancel a reminder."""
    return await _cancel(ctx, id, await ctx.timers.reminders(_chat(ctx), whole_channel=True))


async def _propose_wake(given: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    _conversation(ctx)  # It raises if this run may not have wake triggers.
    await ctx.timers.check_wake(parse_moment(given["when"], await ctx.timers.now()), ctx.created)
    return Proposal(risk="low-risk", grants=("add_wake_trigger",))


@builtin("low-risk", repeatable=True, deferred=True, propose=_propose_wake)
async def add_wake_trigger(
    ctx: BuiltinContext, when: When, prompt: Annotated[str, Field(pattern=r"\S", max_length=20_000)]
) -> str:
    """Be started again later in this conversation, with a prompt that you write now."""
    at = parse_moment(when, await ctx.timers.now())
    setter = ctx.created.model_copy(update={"limits": ctx.progress.limits(), "compact": False})
    made = await ctx.timers.wake(at, prompt, setter, ctx.idempotency_key)
    return f"Set for {made.when}. Its id is {made.run_id}."


@builtin(deferred=True)
async def list_wake_triggers(ctx: BuiltinContext) -> str:
    """List the wake triggers of this conversation or chat."""
    return _listing(await _wake_triggers(ctx))


@builtin(deferred=True)
async def cancel_wake_trigger(ctx: BuiltinContext, id: str) -> str:
    """Cancel a wake trigger."""
    return await _cancel(ctx, id, await _wake_triggers(ctx))


async def _wake_triggers(ctx: BuiltinContext) -> list[Reminder]:
    return await ctx.timers.wake_triggers(_conversation(ctx), ctx.created.deliver)


def _chat(ctx: BuiltinContext) -> str:
    chat = ctx.created.deliver
    if not chat:
        raise ToolError("a reminder needs a chat to go to, and this run came from none and is not delivered to one")
    return chat


def _conversation(ctx: BuiltinContext) -> str:
    conversation = ctx.created.conversation_id
    if ctx.created.parent_id or not conversation:
        raise ToolError("only the main agent of a conversation has wake triggers; use sleep")
    return conversation


def _listing(waiting: Sequence[Reminder]) -> str:
    return "\n".join(f"{each.run_id} {each.when}: {excerpt(each.text, 300)}" for each in waiting) or "There are none."


async def _cancel(ctx: BuiltinContext, wanted: str, waiting: Sequence[Reminder]) -> str:
    run_id = wanted.strip().upper()
    if run_id not in {each.run_id for each in waiting}:
        raise ToolError(f"there is none with that id. These are waiting:\n{_listing(waiting)}")
    await ctx.timers.cancel(run_id)
    return "Cancelled."
