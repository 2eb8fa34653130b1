"""`jazz-workers mcp ...`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output
from jazz_workers.errors import InputError

app = Typer(help="MCP servers: those whose tools agents get, and our own.")


@app.command("list")
def list_servers(as_json: output.Json = False) -> None:
    """List the servers of the settings, and how many tools each had when it was last asked. None is started."""
    from jazz_workers.ops.mcp_servers import describe_servers

    output.print_rows(with_client(describe_servers), as_json, "name", "transport", "risk", "tools")


@app.command("test")
def try_server(name: Annotated[str, Argument(metavar="NAME")], as_json: output.Json = False) -> None:
    """Connect to a server and list its tools, afresh for the whole fleet. None is called."""
    from jazz_workers.ops.mcp_servers import refresh_tools

    tools, problems = with_client(lambda client: refresh_tools(client, name))
    for problem in problems:
        output.notice(problem)
    rows = [{"name": tool.name, "risk": tool.risk, "description": tool.description} for tool in tools.values()]
    output.print_rows(rows, as_json, "name", "risk", "description")


@app.command()
def login(
    name: Annotated[str, Argument(metavar="NAME")],
    scope: Annotated[str, Option(metavar="SCOPES", help="Ask for these too, separated by spaces.")] = "",
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="Where the browser comes back to.")] = 0,
) -> None:
    """Sign in to a server with OAuth, once for the whole fleet."""
    import threading
    import webbrowser

    from jazz_workers.ops.mcp_servers import log_in

    def show(address: str) -> None:
        output.notice("sign in at this address, in a browser on this machine:")
        output.print_text(address)
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with_client(lambda client: log_in(client, name, show, port, scope.split()))
    output.notice(f"signed in; to check: jazz-workers mcp test {name}")


@app.command()
def logout(name: Annotated[str, Argument(metavar="NAME")]) -> None:
    """Forget the fleet's sign-in to a server."""
    from jazz_workers.ops.mcp_servers import log_out

    output.notice("signed out" if with_client(lambda client: log_out(client, name)) else "no one was signed in")


@app.command("import")
def import_servers(file: Annotated[Path, Argument(metavar="FILE")], as_json: output.Json = False) -> None:
    """Add the servers of another program's settings to the end of jazz.toml. Those already there are left alone."""
    from jazz_workers.config.mcp_import import import_into_settings
    from jazz_workers.config.settings import load_settings

    settings = load_settings()
    added, notices = import_into_settings(settings, file)
    for notice in (*notices, f"added {', '.join(added) or 'nothing'} to {settings.config_path}"):
        output.notice(notice)
    if as_json:
        output.print_json(added)


@app.command()
def serve(
    workspace: flags.Workspace = None,
    approval_policy: flags.ApprovalPolicy = None,
    on_approval: Annotated[str, Option(metavar="WHO", help="deny (no one), or wait (anyone, through Redis).")] = "deny",
    max_cost_usd: Annotated[float | None, Option(metavar="X", help="The budget for each call.")] = None,
) -> None:
    """Offer each agent as an MCP tool, on standard input and output."""
    import asyncio

    from jazz_workers.cli.mcp_server import serve_agents
    from jazz_workers.client.validation import find_workspace

    if on_approval.lower() not in ("deny", "wait"):
        raise InputError("--on-approval must be deny or wait")
    given = {"approval_policy": approval_policy, "on_approval": on_approval, "max_cost_usd": max_cost_usd}
    asyncio.run(serve_agents(find_workspace(workspace), given))
