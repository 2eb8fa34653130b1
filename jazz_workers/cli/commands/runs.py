"""`jazz-workers runs ...`"""

import contextlib
import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client, with_run
from jazz_workers.cli.ui import output
from jazz_workers.config.option_kinds import parse_labels
from jazz_workers.config.run_options import ForkOptions, LimitOptions
from jazz_workers.errors import WaitTimeout

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun
    from jazz_workers.client.finding import RunFilters

app = Typer(help="Look at runs, and act on them.")

CANCEL_PATIENCE_S = 20


@app.command("list")
def list_runs(
    status: Annotated[str | None, Option(metavar="A,B", help="Only these, such as running,waiting.")] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only this agent's.")] = None,
    principal: Annotated[str | None, Option(metavar="P", help="Only this principal's.")] = None,
    conversation: Annotated[str | None, Option(metavar="ID", help="Only this conversation's.")] = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Any part of the prompt, the answer or the id.")] = None,
    since: Annotated[str | None, Option(metavar="WHEN", help=f"Created then or later: {flags.WHEN}.")] = None,
    until: Annotated[str | None, Option(metavar="WHEN", help="Created before then.")] = None,
    metadata: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Only with this label.")] = None,
    unattended: Annotated[bool, Option("--unattended", help="Only those on a queue that no worker serves.")] = False,
    limit: Annotated[int, Option(metavar="N", help="At most this many, up to 1000.")] = 50,
    before: Annotated[str | None, Option(metavar="ID", help="Only runs older than this one: the next page.")] = None,
    tenant: flags.Tenant = None,
    as_json: output.Json = False,
) -> None:
    """List runs, newest first."""
    from jazz_workers.core.labels import cost_of, status_of

    statuses = status.split(",") if status else ()
    filters: RunFilters = {
        "agent": agent,
        "principal": principal,
        "conversation": conversation,
        "search": search,
        "since": since,
        "until": until,
        "metadata": parse_labels(metadata or ()),
        "unattended": unattended,
    }
    runs = with_client(lambda client: client.runs(statuses, limit=limit, before=before, **filters), tenant)
    if as_json:
        output.print_json([run.as_json() for run in runs])
    elif not runs:
        output.notice("no runs")
    else:
        rows = [
            (r.run_id, status_of(r), f"{r.created_at.astimezone():%m-%d %H:%M}", r.agent, cost_of(r), r.title[:50])
            for r in runs
        ]
        output.print_table([("ID", "STATUS", "STARTED", "AGENT", "COST", "TASK"), *rows])


@app.command()
def show(run_id: flags.RunId, as_json: output.Json = False) -> None:
    """Print a run as it is now, with its sub-agents and what it waits for."""
    from jazz_workers.cli.ui.follow import print_run

    async def print_it(client: "AsyncClient", run: "AsyncRun") -> None:
        await print_run(client, run, await run.info(), as_json)

    with_run(run_id, print_it)


@app.command()
def wait(
    run_id: flags.RunId,
    timeout: Annotated[str | None, Option(metavar="D", help="Stop waiting after this long: 90s, 30m, 2h.")] = None,
    events: flags.Events = None,
    as_json: output.Json = False,
) -> int:
    """Wait until a run has finished, and print it. Ctrl-C ends the wait, and does not cancel the run."""
    from jazz_workers.cli.ui.follow import conclude, follow, print_run
    from jazz_workers.cli.ui.progress import Progress
    from jazz_workers.core.schedule.durations import parse_duration_ms

    timeout_s = None if timeout is None else parse_duration_ms(timeout) / 1000
    progress = Progress(events, stream=False)

    async def wait_for(client: "AsyncClient", run: "AsyncRun") -> int:
        info = await follow(client, run, progress, timeout_s)
        await print_run(client, run, info, as_json)
        return await conclude(client, info)

    return with_run(run_id, wait_for)


@app.command()
def events(
    run_id: flags.RunId,
    after: Annotated[str | None, Option(metavar="CURSOR", help="Only the events after this one.")] = None,
    follow: Annotated[bool, Option("--follow", help="Go on until the run has finished.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON array instead.")] = False,
) -> None:
    """Print a run's events, one JSON object a line."""

    async def print_them(_: "AsyncClient", run: "AsyncRun") -> None:
        async with contextlib.aclosing(run.events(after, follow=follow)) as found:
            if as_json:
                return output.print_json([event.as_json() async for event in found])
            async for event in found:
                output.print_json(event.as_json())

    with_run(run_id, print_them)


@app.command()
def cancel(
    run_id: flags.RunId,
    force: Annotated[bool, Option("--force", help="Do not let a flow run its finally blocks.")] = False,
    as_json: output.Json = False,
) -> None:
    """Cancel a run. Its running tools are told to stop."""

    async def cancel_it(_: "AsyncClient", run: "AsyncRun") -> None:
        await run.cancel(force=force)
        with contextlib.suppress(WaitTimeout):
            await run.result(CANCEL_PATIENCE_S)
        info = await run.info()
        if as_json:
            output.print_json(info.as_json())
        if info.finished:
            output.notice(f"run {run.id} {info.status}")
        else:
            output.notice("the cancel is stored; a worker has yet to see it")

    with_run(run_id, cancel_it)


@app.command()
def delete(run_id: flags.RunId, as_json: output.Json = False) -> None:
    """Delete a run and its sub-agents for good. If it has not finished, it is cancelled first."""
    from jazz_workers.cli.ui.deleted import print_deleted

    print_deleted(with_run(run_id, lambda _, run: run.delete()), as_json)


@app.command()
@flags.run_options(LimitOptions)
def resume(
    run_id: flags.RunId,
    *,
    options: LimitOptions,
    detach: flags.Detach = False,
    stream: flags.Stream = False,
    events: flags.Events = None,
    as_json: output.Json = False,
) -> int:
    """Go on with a failed, cancelled or abandoned run from its checkpoint."""
    from jazz_workers.cli.ui.follow import print_detached, start_and_follow
    from jazz_workers.cli.ui.progress import Progress

    progress = Progress(events, stream=stream)

    async def resumed(run: "AsyncRun") -> "AsyncRun":
        await run.resume(detach=detach, **options)
        return run

    async def resume_it(client: "AsyncClient", run: "AsyncRun") -> int:
        if detach:
            return await print_detached(await resumed(run), as_json)
        return await start_and_follow(client, lambda: resumed(run), progress, as_json)

    return with_run(run_id, resume_it)


@app.command()
def steer(run_id: flags.RunId, text: Annotated[str, Argument(metavar="TEXT")], as_json: output.Json = False) -> None:
    """Give a run a message, which the model gets at its next step."""

    async def steer_it(_: "AsyncClient", run: "AsyncRun") -> None:
        await run.steer(text)
        info = await run.info()
        if as_json:
            output.print_json(info.as_json())
        if info.approvals:
            output.notice("the model gets the message only after the run's pending approvals are decided")

    with_run(run_id, steer_it)


@app.command()
def signal(
    run_id: flags.RunId,
    name: Annotated[str, Argument(metavar="NAME")],
    payload: Annotated[str, Argument(metavar="[JSON]", help="The payload, or @FILE.")] = "null",
    key: Annotated[str | None, Option(metavar="K", help="Signals with the same name and key count as one.")] = None,
    by_key: Annotated[bool, Option("--by-key", help="ID is the idempotency key that the run was given.")] = False,
    principal: Annotated[str, Option(metavar="P", help="Whose key that is.")] = "operator",
    as_json: output.Json = False,
) -> None:
    """Send a run a signal. It is kept until the run waits for it."""
    value = flags.read_json_or_file("the payload", payload)

    async def signal_it(client: "AsyncClient") -> None:
        run = await (client.get(key=run_id, principal=principal) if by_key else client.get(run_id))
        await run.signal(name, value, key=key)
        if as_json:
            output.print_json((await run.summary()).as_json())

    with_client(signal_it)


@app.command()
def answer(run_id: flags.RunId, text: Annotated[str, Argument(metavar="TEXT")], as_json: output.Json = False) -> None:
    """Answer the oldest open question of a run or its sub-agents."""

    async def answer_it(_: "AsyncClient", run: "AsyncRun") -> None:
        question = await run.answer(text)
        if as_json:
            output.print_json(question.as_json())

    with_run(run_id, answer_it)


@app.command()
@flags.run_options(ForkOptions)
def fork(
    run_id: flags.RunId,
    at: Annotated[int, Option(metavar="N", help="How many of its iterations to keep. Their tools are not run again.")],
    *,
    options: ForkOptions,
    detach: flags.Detach = False,
    events: flags.Events = None,
    as_json: output.Json = False,
) -> int:
    """Start a new run from an iteration of another."""
    from jazz_workers.cli.ui.follow import print_detached, start_and_follow, who_answers
    from jazz_workers.cli.ui.progress import Progress

    options["on_approval"] = who_answers(options.get("on_approval"), detach=detach)
    progress = Progress(events, stream=False, asks=options["on_approval"] == "ask")

    async def fork_it(client: "AsyncClient", source: "AsyncRun") -> int:
        async def start() -> "AsyncRun":
            return await source.fork(at, detach=detach, **options)

        if detach:
            return await print_detached(await start(), as_json)
        return await start_and_follow(client, start, progress, as_json)

    return with_run(run_id, fork_it)


@app.command()
def undo(
    run_id: flags.RunId,
    to: Annotated[int, Option(metavar="N", help="Keep what its first N iterations did.")] = 0,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    as_json: output.Json = False,
) -> None:
    """Show a diff, and take back what a run and its children did to the workspace."""
    from jazz_workers.cli.ui.undo import show_and_undo
    from jazz_workers.client.admin.undo import plan_to_undo

    async def undo_it(client: "AsyncClient", run: "AsyncRun") -> None:
        await show_and_undo(await plan_to_undo(client, run, to), is_confirmed=yes, as_json=as_json)

    with_run(run_id, undo_it)


@app.command()
def export(run_id: flags.RunId) -> None:
    """Write a run as JSON Lines: its run object, its events with whole results, and then each sub-agent's."""
    from jazz_workers.client.admin import run_export

    async def write(client: "AsyncClient", root: "AsyncRun") -> None:
        async for line in run_export.export(client, root):
            output.print_json(line)

    with_run(run_id, write)


@app.command()
def request(
    run_id: flags.RunId,
    at: Annotated[int, Option(metavar="N", help="The iteration, counted from 1.")],
    as_json: Annotated[bool, Option("--json", help="Print it on one line.")] = False,
) -> None:
    """Print what the model was sent at one iteration, as JSON."""
    sent = with_run(run_id, lambda _, run: run.request(at)).as_json()
    if as_json:
        output.print_json(sent)
    else:
        output.print_text(json.dumps(sent, indent=2, ensure_ascii=False))
