"""`execute_command`, which runs a command under the watchdog once the shell gate has classified it."""

import os
import re
import selectors
import shutil
import subprocess
import sys
import time
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.run.approval_policy import Proposal, command_grant
from jazz_workers.core.text import MAX_RESULT_BYTES, dropped
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import OverLimit, run_bounded
from jazz_workers.tools.builtin.shell import sandbox, watchdog
from jazz_workers.tools.builtin.shell.environment import command_environment, without_programs_of
from jazz_workers.tools.builtin.shell.gate.classify import classify_with_keys
from jazz_workers.tools.builtin.shell.gate.verdict import Verdict
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import DEFAULT_TIMEOUT_S, builtin
from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.framework.result_format import hits_in

MAX_TIMEOUT_S = 3600
MAX_GATE_CPU_S = 5
POLL_EVERY_S = 0.05
_SEARCH_COMMAND = re.compile(r"\s*(git\s+(grep|ls-files)|grep|rg|find|fd)\s")


class _Output:
    """A command's output. However much comes, only its beginning and its end are kept."""

    _HALF = MAX_RESULT_BYTES // 2 - 300

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - 2 * self._HALF
        if excess > 0:
            del self._kept[self._HALF : self._HALF + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = dropped(self._dropped).encode() if self._dropped else b""
        return (self._kept[: self._HALF] + gap + self._kept[self._HALF :]).decode(errors="replace").rstrip("\n")


def _ask_the_gate(command: str, ctx: BuiltinContext) -> tuple[Verdict, tuple[str, ...]]:
    """Return a command's verdict and its grant keys. A gate that cannot decide never allows."""
    check = partial(classify_with_keys, command, ctx.files, ctx.settings.file.shell)
    try:
        return run_bounded(check, ctx, cpu_s=MAX_GATE_CPU_S, what="checking it", cure="use simpler commands")
    except OverLimit as error:
        return Verdict("confirm", str(error), needs_person=True), ()


def _propose(arguments: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    ctx.files.check_exists()
    if ctx.created.agent.sandbox:
        sandbox.check_available()
    verdict, keys = _ask_the_gate(arguments["command"], ctx)
    expects = {"verdict": verdict.kind}
    match verdict.kind:
        case "read-only":
            return Proposal(risk="read-only", repeatable=True, expects=expects)
        case "ordinary" | "consequential":
            grants = tuple(map(command_grant, keys))
            reason = verdict.reason if verdict.kind == "consequential" else ""
            return Proposal(risk="high-risk", reason=reason, expects=expects, grants=grants)
        case "confirm":
            return Proposal(
                risk="high-risk",
                ask="always" if verdict.needs_person else "confirm",
                reason=verdict.reason,
                expects=expects,
            )
        case "block":
            return Proposal(risk="high-risk", blocked=True, reason=verdict.reason)


@builtin("high-risk", timeout_s=MAX_TIMEOUT_S + 10, propose=_propose, preview=lambda arguments, _: arguments["command"])
def execute_command(
    ctx: BuiltinContext,
    command: Annotated[str, Field(min_length=1)],
    timeout_seconds: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,
) -> Returned:
    """Run a shell command in the workspace, and return its output and exit status.

    It has no terminal and no input. Whatever it leaves running in the background is ended when it exits.
    Before you imitate a tool that the system prompt lists, load it with search_tools.
    """
    ctx.files.check_exists()
    words = [shutil.which("bash") or "/bin/sh", "-c", "--", command]
    environment = command_environment(ctx.settings)
    if ctx.expects["verdict"] == "read-only":
        environment = without_programs_of(ctx.workspace, environment)
    agent = ctx.created.agent
    if agent.sandbox:
        words = sandbox.wrap(words, ctx.files, ctx.settings, network=agent.sandbox_network)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", watchdog.__file__, *words],
        stdin=subprocess.PIPE,  # Leaving this block closes it, and the watchdog then kills what still runs.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=ctx.workspace,
        env=environment,
        start_new_session=True,  # Otherwise a signal to the worker's group would kill the watchdog too.
    ) as process:
        output, finished = _collect(process, ctx, time.monotonic() + timeout_seconds)
    if not finished:
        why = "stopped" if ctx.cancelled else f"timed out after {timeout_seconds:g}s"
        raise ToolError(f"the command {why} and was killed; part of it may have taken effect.\n{output}".rstrip())
    text = f"{output}\n[exit status {process.returncode}]".lstrip("\n")
    hits = len(hits_in(str(output))) if _SEARCH_COMMAND.match(command) else 0
    return Returned("ok", text, exit_status=process.returncode, hits=hits)


def _collect(process: "subprocess.Popen[bytes]", ctx: BuiltinContext, deadline: float) -> tuple[_Output, bool]:
    """Read a command's output. Returns it, and whether the command ended before a timeout or a cancel."""
    assert process.stdout
    output = _Output()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while not ctx.cancelled and time.monotonic() < deadline:
            exited = process.poll() is not None  # This comes before the read, so that no last output is missed.
            data = os.read(process.stdout.fileno(), 2**16) if selector.select(POLL_EVERY_S) else None
            if data:
                output.add(data)
            elif data == b"" or exited:
                return output, True
    return output, False
