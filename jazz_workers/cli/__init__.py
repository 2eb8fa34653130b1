"""The `jazz-workers` program.

Command modules import the rest of the package inside their functions, so that `--help` does not wait for it.
"""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import Annotated, Any, NoReturn

import typer

from jazz_workers.cli.commands import (
    agents,
    approvals,
    bridge,
    budget,
    chat,
    conversations,
    demo,
    doctor,
    erase,
    eval,
    fleet,
    flower,
    flows,
    gate,
    init,
    judge,
    mcp,
    memory,
    models,
    peers,
    run,
    runs,
    serve,
    skills,
    tokens,
    tools,
    trust,
    up,
    usage,
    worker,
    workflows,
)
from jazz_workers.cli.ui import output
from jazz_workers.errors import ConfigError, InputError, JazzError
from jazz_workers.ops import stopping


def _root(
    ctx: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    if version:
        from importlib import metadata

        output.print_text(metadata.version("jazz-workers"))
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help(), err=True)
        raise typer.Exit(2)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="LLM agents that do not die with their process.",
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for command in (
        run.run,
        chat.chat,
        demo.demo,
        init.init,
        up.up,
        worker.worker,
        serve.serve,
        flower.flower,
        fleet.fleet,
        usage.usage,
        budget.budget,
        models.models,
        tools.tools,
        skills.skills,
        agents.agents,
        doctor.doctor,
        trust.trust,
        erase.erase,
    ):
        app.command()(command)
    app.command("eval")(eval.evaluate)
    app.add_typer(runs.app, name="runs")
    app.add_typer(conversations.app, name="conversations")
    app.add_typer(approvals.app, name="approvals")
    app.add_typer(flows.app, name="flows")
    app.add_typer(workflows.app, name="workflows")
    app.add_typer(bridge.app, name="bridge")
    app.add_typer(gate.app, name="gate")
    app.add_typer(judge.app, name="judge")
    app.add_typer(peers.app, name="peers")
    app.add_typer(tokens.app, name="tokens")
    app.add_typer(mcp.app, name="mcp")
    app.add_typer(memory.app, name="memory")
    return app


@cache
def _root_command() -> Any:
    return typer.main.get_command(build_app())


def main() -> NoReturn:
    stopping.obey_sigterm_as_process_one()
    stopping.stop_with_supervisor()
    gc.set_threshold(20_000)  # Imports make little garbage, and collecting every 700 objects slows every start.
    logging.basicConfig(level=logging.WARNING, handlers=[output.NoticeHandler()])
    status = run_command(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # It was reported above. Python would complain of it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # There is no use in collecting on the way out.
    sys.exit(status)


def run_command(arguments: Sequence[str]) -> int:
    """Run one command on the standard streams, and return its exit status."""
    output.begin_command()
    try:
        status = _root_command().main(list(arguments), prog_name="jazz-workers", standalone_mode=False)
        sys.stdout.flush()
    except JazzError as error:
        _report_error(arguments, str(error), error.code)
        return 2 if isinstance(error, ConfigError | InputError) else 1
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "jazz-workers")
        _report_error(arguments, f"{error.format_message().rstrip('.')} (see `{command} --help`)", "bad_usage")
        return 2
    except OSError as error:  # The disk is full, or the current folder is gone.
        with contextlib.suppress(OSError):
            _report_error(arguments, str(error), "os_error")
        return 1
    if status == output.INTERRUPTED and not output.concluded():
        _report_error(arguments, "interrupted", "interrupted")
    return int(status or 0)


def _report_error(arguments: Sequence[str], message: str, code: str) -> None:
    """Print an error. It looks for `--json` itself, because a usage error comes before any flag is parsed."""
    options = list(takewhile(lambda word: word != "--", arguments))
    # The client names an option by its keyword. If it was given as a flag, name it as that.
    keyword, _, problem = message.partition(": ")
    flag = f"--{keyword.replace('_', '-')}"
    if code == "bad_input" and any(word.partition("=")[0] == flag for word in options):
        message = f"{flag}: {problem}"
    output.notice(message, "error")
    if "--json" in options:
        output.print_json({"ok": False, "error": message, "errorCode": code})
