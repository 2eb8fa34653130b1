"""Following a run to its end, as `run`, `runs resume` and `runs wait` do."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from itertools import takewhile

from jazz_workers.cli.ui import output
from jazz_workers.cli.ui.display import Display
from jazz_workers.cli.ui.progress import Progress
from jazz_workers.cli.ui.run_text import awaiting, format_run
from jazz_workers.client.admin.budgets import own_budget_that_stopped
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.core.api_models import Approval, RunInfo
from jazz_workers.core.labels import totals_of
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError, JazzError, RunConflict

LAST_EVENTS_TIMEOUT_S = 5
LOOK_EVERY_S = 0.2


def who_answers(on_approval: str | None, *, detach: bool, delivered: bool = False) -> str:
    """Check `--on-approval`, or choose its default."""
    if on_approval is None:
        if output.can_ask() and not detach:
            return "ask"
        return "wait" if detach or delivered else "deny"
    chosen = on_approval.strip().lower()
    if chosen == "ask" and detach:
        raise InputError("--on-approval ask cannot go with --detach; use wait")
    if chosen == "ask" and not output.can_ask():
        raise InputError("--on-approval ask needs a terminal; use wait")
    return chosen


async def print_detached(run: AsyncRun, as_json: bool) -> int:
    """Print a run that is not followed, and return the exit status."""
    if as_json:
        output.print_json((await run.info()).as_json())
    else:
        output.print_text(run.id)
    return 0


async def start_and_follow(
    client: AsyncClient, start: Callable[[], Awaitable[AsyncRun]], progress: Progress, as_json: bool
) -> int:
    """Start a run, follow it, print its answer, and return the exit status."""
    info, interrupted = await run_to_end(client, start, progress)
    if as_json:
        output.print_json(info.as_json())
    elif info.answer:
        output.print_text(info.answer)
    if progress.on_terminal:
        output.notice(f"{totals_of(info)}; run {info.run_id}")
    if progress.asks:
        from jazz_workers.cli.ui import typeahead

        if typed := typeahead.take():
            output.notice(f"this was typed before a question appeared, and was not sent: {typed}")
    status = await conclude(client, info)
    return output.INTERRUPTED if interrupted and info.status == "cancelled" else status


async def run_to_end(
    client: AsyncClient, start: Callable[[], Awaitable[AsyncRun]], progress: Progress
) -> tuple[RunInfo, bool]:
    """Start a run and follow it. Returns the run object, and whether Ctrl-C was pressed.

    Ctrl-C cancels the run, even one that is still being submitted. A second one leaves at once.
    """
    with _first_interrupt() as interrupted:
        run = await start()
        cancelling = asyncio.create_task(_cancel_when(interrupted, run))
        try:
            return await follow(client, run, progress), interrupted.is_set()
        finally:
            cancelling.cancel()


async def follow(client: AsyncClient, run: AsyncRun, progress: Progress, timeout_s: float | None = None) -> RunInfo:
    """Show a run's progress until it has finished, and return the run object."""
    display = progress.display()
    with display.running():
        showing = asyncio.create_task(_show_events(run, display, progress.streams))
        polling = asyncio.create_task(_poll_totals_and_approvals(client, run, display, progress.asks))
        try:
            info = await run.result(timeout_s)
            await asyncio.wait([showing], timeout=LAST_EVENTS_TIMEOUT_S)
            return info
        finally:
            showing.cancel()
            polling.cancel()
            await asyncio.gather(showing, polling, return_exceptions=True)  # `result` reports any outage.


async def print_run(client: AsyncClient, run: AsyncRun, info: RunInfo, as_json: bool) -> None:
    if as_json:
        output.print_json(info.as_json())
    else:
        turns = await client.conversation(info.conversation_id or "") if info.waiting_for == "conversation" else []
        ahead = [other for other in takewhile(lambda other: other.run_id != info.run_id, turns) if not other.finished]
        output.print_text(format_run(info, await run.descendants(), ahead))


async def conclude(client: AsyncClient, info: RunInfo) -> int:
    """Say how to go on with a run that did not succeed, and return the exit status."""
    if info.ok:
        return 0
    command = " ".join(["jazz-workers runs resume", info.run_id, *await _limits_to_raise(client, info)])
    output.notice(f"{info.error} [{info.error_code}]. To go on: {command}", "error")
    return 1


async def _limits_to_raise(client: AsyncClient, info: RunInfo) -> list[str]:
    """Return the flags of `runs resume` that can get a run past the limit that stopped it."""
    match info.error_code:
        case "max_iterations":
            return ["--max-iterations N"]
        case "timeout":
            return ["--timeout D"]
        case "budget_exceeded" if limits := await own_budget_that_stopped(client, info.run_id):
            budgets = {"--max-cost-usd X": limits.max_cost_nanousd, "--max-tokens N": limits.max_tokens}
            return [flag for flag, budget in budgets.items() if budget is not None]
    return []


async def _show_events(run: AsyncRun, display: Display, deltas: bool) -> None:
    async with contextlib.aclosing(run.events(deltas=deltas)) as events:
        async for event in events:
            display.show(event)


async def _poll_totals_and_approvals(client: AsyncClient, run: AsyncRun, display: Display, asks: bool) -> None:
    """Show what the run's own events do not carry: its sub-agents' spend, and their approvals."""
    seen = set()
    while True:
        display.show_totals(await run.summary())
        approval = next((pending for pending in await run.approvals() if pending.id not in seen), None)
        if approval is None:
            await asyncio.sleep(LOOK_EVERY_S)
            continue
        seen.add(approval.id)
        if asks:
            with display.paused():
                for message in (await run.info()).unseen_messages:
                    output.notice(f"the model has yet to see this message: {excerpt(message, 300)}")
                await _ask_unless_decided(client, approval)
        else:
            output.notice(awaiting(approval))


async def _ask_unless_decided(client: AsyncClient, approval: Approval) -> None:
    """Put an approval to this terminal, and take the prompt away if someone else decides first."""
    from jazz_workers.cli.ui.prompts import Interrupted, ask

    asking = asyncio.create_task(ask(client, approval))
    try:
        while True:
            await asyncio.wait([asking], timeout=LOOK_EVERY_S)
            if asking.done():
                carry_out = asking.result()
                await carry_out()
                return
            if (await client.approval(approval.id)).status != "pending":
                return
    except Interrupted:
        signal.raise_signal(signal.SIGINT)
    except JazzError as error:
        output.notice(str(error))
    finally:
        asking.cancel()
        await asyncio.wait([asking])  # The terminal is ours again only once the prompt has ended.


async def _cancel_when(interrupted: asyncio.Event, run: AsyncRun) -> None:
    await interrupted.wait()
    with contextlib.suppress(RunConflict):  # It has just finished.
        await run.cancel()


@contextlib.contextmanager
def _first_interrupt() -> Iterator[asyncio.Event]:
    """Yield an event that the first Ctrl-C sets. A second one has its usual effect."""
    loop = asyncio.get_running_loop()
    interrupted = asyncio.Event()
    if threading.current_thread() is not threading.main_thread():  # Only the main thread gets signals.
        yield interrupted
        return

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        loop.call_soon_threadsafe(interrupted.set)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, usual)
