"""`jazz-workers gate check`"""

import json
import sys
from typing import Annotated

from typer import Argument, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.ui import output
from jazz_workers.errors import InputError

app = Typer(help="Ask the shell gate.")

MAX_LINE_BYTES = 2**20


@app.command()
def check(
    command: Annotated[
        str | None, Argument(metavar="[COMMAND]", help='Or one {"command": ...} a line on standard input.')
    ] = None,
    workspace: flags.Workspace = None,
    as_json: output.Json = False,
) -> None:
    """Print the rules' verdict on a command. Nothing is run."""
    from jazz_workers.client.validation import find_workspace
    from jazz_workers.config.settings import load_settings
    from jazz_workers.tools.builtin.shell.gate.classify import classify
    from jazz_workers.tools.workspace import Workspace

    settings = load_settings()
    files = Workspace.at(find_workspace(workspace), settings)

    def verdict_on(text: str) -> dict[str, str]:
        verdict = classify(text, files, settings.file.shell)
        return {"verdict": verdict.kind, "reason": verdict.reason}

    if command is not None:
        found = verdict_on(command)
        output.print_either(as_json, found, ": ".join(found.values()))
    elif not sys.stdin or sys.stdin.isatty():
        raise InputError("give a command, as in: jazz-workers gate check 'git push --force'")
    else:
        lines = enumerate(iter(lambda: sys.stdin.buffer.readline(MAX_LINE_BYTES), b""), 1)
        verdicts = (verdict_on(_command_in(line, number)) for number, line in lines if line.strip())
        if as_json:
            output.print_json(list(verdicts))
        else:
            for verdict in verdicts:
                output.print_json(verdict)


def _command_in(line: bytes, number: int) -> str:
    try:
        command = json.loads(line)["command"]
    except (ValueError, LookupError, TypeError, RecursionError):
        command = None
    if not isinstance(command, str):
        raise InputError(f'line {number} of the input should be {{"command": "..."}}, of up to 1 MB')
    return command
