"""`execute_command`, which runs a command under the watchdog once the shell gate has classified it."""

import contextlib
import re
import shutil
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.run.approval_policy import Proposal, command_grant, prefix_grant
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import OverLimit, run_bounded
from jazz_workers.tools.builtin.files.undoable import undoable
from jazz_workers.tools.builtin.shell import sandbox
from jazz_workers.tools.builtin.shell.background import KILL_TIMEOUT_S, check_room, leave_running
from jazz_workers.tools.builtin.shell.environment import command_environment, without_programs_of
from jazz_workers.tools.builtin.shell.gate.classify import classify_with_keys
from jazz_workers.tools.builtin.shell.gate.grant_keys import Keys
from jazz_workers.tools.builtin.shell.gate.verdict import Verdict
from jazz_workers.tools.builtin.shell.process import Process
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import DEFAULT_TIMEOUT_S, builtin
from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.framework.result_format import hits_in

MAX_TIMEOUT_S = 3600
MAX_GATE_CPU_S = 5
_SEARCH_COMMAND = re.compile(r"\s*(git\s+(grep|ls-files)|grep|rg|find|fd)\s")


def ask_the_gate(command: str, ctx: BuiltinContext) -> tuple[Verdict, Keys]:
    """Return a command's verdict and its grant keys. A gate that cannot decide never allows."""
    check = partial(classify_with_keys, command, ctx.files, ctx.settings.file.shell)
    try:
        return run_bounded(check, ctx, cpu_s=MAX_GATE_CPU_S, what="checking it", cure="use simpler commands")
    except OverLimit as error:
        return Verdict("confirm", str(error), needs_person=True), Keys()


def _propose(arguments: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    ctx.files.check_exists()
    if ctx.created.is_sandboxed:
        sandbox.check_available()
    if arguments["background"]:
        check_room(ctx)
    verdict, keys = ask_the_gate(arguments["command"], ctx)
    expects = {"verdict": verdict.kind}
    match verdict.kind:
        case "read-only":
            return Proposal(risk="read-only", repeatable=True, expects=expects)
        case "ordinary" | "consequential":
            grants = tuple(map(command_grant, keys.exact))
            wider = tuple(map(prefix_grant, keys.wider)) if ctx.created.format > 1 else ()
            reason = verdict.reason if verdict.kind == "consequential" else ""
            return Proposal(risk="high-risk", reason=reason, expects=expects, grants=grants, wider_grants=wider)
        case "confirm":
            return Proposal(
                risk="high-risk",
                ask="always" if verdict.needs_person else "confirm",
                reason=verdict.reason,
                expects=expects,
            )
        case "block":
            return Proposal(risk="high-risk", blocked=True, reason=verdict.reason)


def _preview(arguments: dict[str, Any], _ctx: BuiltinContext) -> str:
    return f"# in the background\n{arguments['command']}" if arguments["background"] else str(arguments["command"])


@builtin("high-risk", workspace_use="runs", timeout_s=MAX_TIMEOUT_S + 60, propose=_propose, preview=_preview)
def execute_command(
    ctx: BuiltinContext,
    command: Annotated[str, Field(min_length=1)],
    timeout_seconds: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,
    background: bool = False,
) -> Returned:
    """Run a shell command in the workspace, and return its output and exit status.

    It has no terminal and no input. What it leaves running is ended when it exits: for a server, set background.
    Before you imitate a tool that the system prompt lists, load it with search_tools.
    """
    ctx.files.check_exists()
    with contextlib.nullcontext() if ctx.expects["verdict"] == "read-only" else undoable(ctx):
        process = _start(ctx, command)
        if background:
            return leave_running(ctx, process)
        status = process.wait(timeout_seconds, lambda: ctx.cancelled)
        process.kill()
        process.wait(KILL_TIMEOUT_S)
    output = process.take_output()
    if status is None:
        why = "stopped" if ctx.cancelled else f"timed out after {timeout_seconds:g}s"
        raise ToolError(f"the command {why} and was killed; part of it may have taken effect.\n{output}".rstrip())
    hits = len(hits_in(output)) if _SEARCH_COMMAND.match(command) else 0
    return Returned("ok", f"{output}\n[exit status {status}]".lstrip("\n"), exit_status=status, hits=hits)


def _start(ctx: BuiltinContext, command: str) -> Process:
    words = [shutil.which("bash") or "/bin/sh", "-c", "--", command]
    environment = command_environment(ctx.settings)
    if ctx.expects["verdict"] == "read-only":
        environment = without_programs_of(ctx.workspace, environment)
    agent = ctx.created.agent
    if ctx.created.is_sandboxed:
        words = sandbox.wrap(words, ctx.files, ctx.settings, network=agent.sandbox and agent.sandbox_network)
    return Process(words, ctx.workspace, environment)
