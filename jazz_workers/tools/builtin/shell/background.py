"""`read_command` and `stop_command`. A run gets them with its first command in the background."""

from typing import Annotated

from pydantic import Field

from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.shell.process import Process
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin
from jazz_workers.tools.framework.invocation import Returned

MAX_IN_BACKGROUND = 5
FIRST_OUTPUT_S = 1
KILL_TIMEOUT_S = 5

_companion = builtin(is_offered=lambda _settings, _agent: False)


@_companion
def read_command(ctx: BuiltinContext, id: str, wait_seconds: Annotated[float, Field(ge=0, le=120)] = 0) -> Returned:
    """Return the new output of a background command, after it has ended or wait_seconds have passed."""
    process = _process_of(ctx, id)
    process.wait(wait_seconds, lambda: ctx.cancelled)
    return _report(process, id)


@_companion
def stop_command(ctx: BuiltinContext, id: str) -> Returned:
    """Kill a background command and all that it has started, and return its last output."""
    process = _process_of(ctx, id)
    process.kill()
    process.wait(KILL_TIMEOUT_S)
    return _report(process, id)


def check_room(ctx: BuiltinContext) -> None:
    if ctx.created.run_kind or ctx.created.format < 2:
        raise ToolError("this run cannot have commands in the background")
    if sum(process.exit_status is None for process in list(ctx.commands.values())) >= MAX_IN_BACKGROUND:
        raise ToolError(f"a run can have {MAX_IN_BACKGROUND} commands in the background; end one with stop_command")


def leave_running(ctx: BuiltinContext, process: Process) -> Returned:
    """Wait for a command's first output, so that one which fails at once is reported as that."""
    process.wait(FIRST_OUTPUT_S, lambda: ctx.cancelled)
    ctx.keep_command(process)
    first = _report(process, ctx.call_id)
    if first.ends_command:
        return first._replace(ends_command=None)
    text = f"{first.text}\n[Use read_command and stop_command. It is killed when you give your final answer.]"
    return first._replace(text=text, starts_command=ctx.call_id, loads=(read_command.spec, stop_command.spec))


def _process_of(ctx: BuiltinContext, command_id: str) -> Process:
    if command_id not in ctx.commands:
        raise ToolError(
            f"no command {command_id!r} is in the background: it never was, or a takeover or a wait has ended it"
        )
    return ctx.commands[command_id]


def _report(process: Process, command_id: str) -> Returned:
    status = process.exit_status  # This comes first, so that an ending is never reported without the last output.
    state = f'[still running, with id="{command_id}"]' if status is None else f"[exit status {status}]"
    text = f"{process.take_output()}\n{state}".lstrip("\n")
    return Returned("ok", text, exit_status=status, ends_command=None if status is None else command_id)
