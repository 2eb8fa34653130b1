"""The tools for timers. A reminder sends a text to a chat later, and a wake trigger starts the agent again."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from jazz_workers.core.api_models import Reminder
from jazz_workers.core.schedule.time_parsing import parse_moment
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.store.schedules.timers import MAX_REMINDER_CHARS
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

When = Annotated[str, Field(max_length=100, description="30m, 18:00, 6pm, tomorrow 9:00, friday 14:30 or an ISO time")]


@builtin(deferred=True)
async def add_reminder(
    ctx: BuiltinContext, when: When, text: Annotated[str, Field(max_length=MAX_REMINDER_CHARS)]
) -> str:
    """Have a text sent to this chat later. `when` is in the user's time zone; tell them the time that comes back."""
    chat = _chat(ctx)
    at = parse_moment(when, await ctx.timers.now())
    made = await ctx.timers.remind(at, text, chat, ctx.created.agent.queue, ctx.idempotency_key)
    return f"Set for {made.when}. Its id is {made.run_id}."


@builtin(deferred=True)
async def list_reminders(ctx: BuiltinContext) -> str:
    """List the user's reminders in this chat."""
    return _listing(await ctx.timers.reminders(_chat(ctx)))


@builtin(deferred=True)
async def cancel_reminder(ctx: BuiltinContext, id: str) -> str:
    """Cancel a reminder."""
    return await _cancel(ctx, id, await ctx.timers.reminders(_chat(ctx)))


@builtin("low-risk", repeatable=True, deferred=True)
async def add_wake_trigger(
    ctx: BuiltinContext, when: When, prompt: Annotated[str, Field(pattern=r"\S", max_length=20_000)]
) -> str:
    """Be started again later in this conversation, with a prompt that you write now."""
    _conversation(ctx)  # It raises if this run may not have wake triggers.
    at = parse_moment(when, await ctx.timers.now())
    message = f"[A wake trigger that you set, not a message from the user.]\n{prompt}"
    setter = ctx.created.model_copy(update={"limits": ctx.progress.limits(), "compact": False})
    made = await ctx.timers.wake(at, message, setter, ctx.idempotency_key)
    return f"Set for {made.when}. Its id is {made.run_id}."


@builtin(deferred=True)
async def list_wake_triggers(ctx: BuiltinContext) -> str:
    """List this conversation's wake triggers."""
    return _listing(await ctx.timers.wake_triggers(_conversation(ctx)))


@builtin(deferred=True)
async def cancel_wake_trigger(ctx: BuiltinContext, id: str) -> str:
    """Cancel a wake trigger."""
    return await _cancel(ctx, id, await ctx.timers.wake_triggers(_conversation(ctx)))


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
