"""/new, /stop, /status and /cost."""

import contextlib
from collections.abc import Sequence

from jazz_bridges import status_text
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.status_text import MAY_NOT_STOP
from jazz_workers import RunConflict, RunNotFound, RunSummary


async def new(request: CommandRequest) -> str:
    if request.argument:
        return f"Send {request.prefix}new on its own, and then send your message."
    if request.is_outside_threads:
        return "Each time you mention me in the channel, a new conversation begins. Older threads keep theirs."
    if not await _stop(request, await _in_conversation(request)):
        return "Someone else's request is still running here. Try again when it has finished."
    await request.chat.start_new_conversation(request.message.id)
    if any(each.kind != "reminder" for each in await request.scheduled()):
        return f"This is a new conversation. What I am set to do later stays: see {request.prefix}routines."
    return "This is a new conversation."


async def stop(request: CommandRequest) -> str | None:
    runs = await _unfinished(request)
    if not runs:
        return _nothing_is_running(request)
    if not await _stop(request, runs):
        has_stopped_some = any(map(request.user.may_stop, runs))
        return (
            f"Your request is stopped, but someone else's goes on. {MAY_NOT_STOP}" if has_stopped_some else MAY_NOT_STOP
        )
    return None  # Each run says itself that it has stopped.


async def status(request: CommandRequest) -> str:
    labels = request.bridge.options.labels
    lines = [f"{run.title}: {status_text.progress_of(labels, run)}" for run in await _unfinished(request)]
    said = "\n".join(lines) or _nothing_is_running(request)
    chat = request.message.chat
    if request.bridge.adapter.is_private(chat):
        return said
    in_settings = chat.partition("/")[0] if request.bridge.adapter.has_threads else chat
    return f"{said}\nIn my settings, this chat is {in_settings}."


async def cost(request: CommandRequest) -> str:
    if request.is_outside_threads:
        return f"Each thread is a conversation of its own. Send {request.prefix}cost in the one that you mean."
    runs = await request.bridge.client.conversation(request.chat.conversation)
    tokens = sum(run.token_usage.total_tokens for run in runs)
    return f"This conversation: {request.bridge.options.labels.total_cost(runs)}, {tokens:,} tokens."


def _nothing_is_running(request: CommandRequest) -> str:
    if request.is_outside_threads:
        return "Nothing is running outside threads. Send that in the thread that you mean."
    return "Nothing is running."


async def _stop(request: CommandRequest, runs: Sequence[RunSummary]) -> bool:
    """Stop those of the runs that this user may stop. Returns False if that leaves any running."""
    # The newest goes first, because stopping an earlier run would start the one that waits behind it.
    for summary in filter(request.user.may_stop, reversed(runs)):
        with contextlib.suppress(RunConflict):
            run = await request.bridge.client.get(summary.run_id)
            await run.cancel(principal=request.user.principal)
    return all(map(request.user.may_stop, runs))


async def _in_conversation(request: CommandRequest) -> list[RunSummary]:
    return await request.bridge.client.conversation(request.chat.conversation, unfinished=True)


async def _unfinished(request: CommandRequest) -> list[RunSummary]:
    """Return the conversation's unfinished runs, and those of the channel's routines."""
    runs = await _in_conversation(request)
    for run_id in filter(None, (each.last_run_id for each in await request.scheduled())):
        with contextlib.suppress(RunNotFound):
            runs.append(await request.bridge.summary(run_id))
    return [run for run in runs if not run.finished]
