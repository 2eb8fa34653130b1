"""`jev_gate`, which tells the model what the shell gate and the judge would say to a command."""

import asyncio
from typing import Annotated

from pydantic import Field

from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.judge import commands
from jazz_workers.tools.builtin.judge.reporting import record
from jazz_workers.tools.builtin.shell.command import ask_the_gate
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin


@builtin(deferred=True)
async def jev_gate(ctx: BuiltinContext, command: Annotated[str, Field(min_length=1)]) -> str:
    """Get the verdict on a shell command that you plan to run. Nothing is run."""
    verdict, _ = await asyncio.to_thread(ask_the_gate, command, ctx)
    proposal = Proposal(risk="high-risk", reason=verdict.reason, expects={"verdict": verdict.kind})
    if commands.is_for_the_judge(ctx.judge, proposal):
        judged = await commands.classify(ctx.judge, "gate", ctx.run_id, ctx.call_id, command)
        await record(ctx, judged)
        proposal = commands.tightened(proposal, judged)
    if proposal.blocked:
        return f"block: {proposal.reason}"
    if proposal.ask:
        return f"confirm: {proposal.reason}"
    return f"{verdict.kind}: {proposal.reason}"
