"""`jazz-workers flows ...`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client, within
from jazz_workers.cli.ui import output
from jazz_workers.config.run_options import FlowOptions, SubmitOptions

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun

app = Typer(help="Durable Python functions in workers' plugins.")


@app.command("list")
def list_flows(as_json: output.Json = False) -> None:
    """List the flows that workers have published."""
    from jazz_workers.client.admin.flows import describe_flows

    rows = [flow.as_json() for flow in with_client(describe_flows)]
    if not as_json:
        rows = [row | {"input": ", ".join(row["inputSchema"]["properties"])} for row in rows]
    output.print_rows(rows, as_json, "name", "input", "description")


@app.command()
@flags.run_options(SubmitOptions, only=FlowOptions.__annotations__)
def start(
    name: Annotated[str, Argument(metavar="NAME")],
    *,
    input: Annotated[str | None, Option(metavar="JSON", help="Its parameters by name, or @FILE.")] = None,
    options: FlowOptions,
    tenant: flags.Tenant = None,
    detach: flags.Detach = False,
    events: flags.Events = None,
    as_json: output.Json = False,
) -> int:
    """Start a flow, follow it, and print its value."""
    from jazz_workers.cli.ui.follow import print_detached, start_and_follow, who_answers
    from jazz_workers.cli.ui.progress import Progress

    given = None if input is None else flags.read_json_or_file("--input", input)
    answerer = who_answers(options.get("on_approval"), detach=detach, delivered=True)  # Its questions can wait.
    progress = Progress(events, stream=False, asks=answerer == "ask")
    options["on_approval"] = answerer
    options["detach"] = detach

    async def start_it(client: "AsyncClient") -> "AsyncRun":
        return await within(client, tenant).start(name, given, **options)

    async def act(client: "AsyncClient") -> int:
        if detach:
            return await print_detached(await start_it(client), as_json)
        return await start_and_follow(client, lambda: start_it(client), progress, as_json)

    return with_client(act)
