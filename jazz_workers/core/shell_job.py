"""The program of a background job that runs one shell command. The command takes the path of every tool call."""

import json
from dataclasses import dataclass
from typing import Self

from jazz_workers.core.journal import entries as e
from jazz_workers.core.journal.older_entries import exit_status_of
from jazz_workers.core.run import kernel
from jazz_workers.core.run.actions import KernelAction, Write
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.endings import cancellation, crash_loop_or_timeout, stop
from jazz_workers.core.run.state import RunState
from jazz_workers.core.run.tool_calls import call_id

TIMEOUT_S = 3600


@dataclass(kw_only=True)
class ShellJobState(RunState):
    @classmethod
    def begin(cls, created: e.Created, at_ms: int) -> Self:
        run = super().begin(created, at_ms)
        arguments = json.dumps({"command": created.prompt, "timeout_seconds": TIMEOUT_S})
        call = e.Call(id=call_id(created.run_id, 0, 0), name="execute_command", arguments=arguments)
        run.calls[call.id] = CallState(call)
        return run

    @property
    def user_waits(self) -> bool:
        """No model would read a message, so the command does not start after one."""
        return self.messages > 0


def next_action(run: ShellJobState, moment: kernel.Moment) -> KernelAction:
    [call] = run.calls.values()
    if (
        ending := (call.result and command_ending(call.result))
        or cancellation(run)
        or crash_loop_or_timeout(run, moment.now_ms)
    ):
        return stop(run, ending)
    if action := kernel.upkeep(run, moment.leaving) or kernel.advance_calls(run, [call], moment):
        return action
    parked = kernel.park_for_calls(run, moment.now_ms)
    assert parked
    return Write((parked,))


def command_ending(result: e.ToolResult) -> e.Ended:
    """The job has succeeded only if its command exited with status 0."""
    status = exit_status_of(result)
    if status == 0:
        return e.Ended(status="succeeded", answer=result.text)
    error = f"its outcome is: {result.outcome}" if status is None else f"it exited with status {status}"
    return e.Ended(status="failed", answer=result.text, error_code="command_failed", error=error)
