"""What the judge's tools share: how they are declared, and how their rulings reach the journal and the model."""

from functools import partial
from typing import Annotated

from pydantic import Field

from jazz_workers.core.journal import entries as e
from jazz_workers.errors import ToolError
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

MAX_QUESTIONS = 50
Text = Annotated[str, Field(min_length=1, max_length=2000)]

#: Declares a tool that a run has only if a judge is configured.
judge_tool = partial(builtin, timeout_s=1800, is_offered=lambda settings, _: bool(settings.file.judge.providers))


async def record(ctx: BuiltinContext, judged: e.Advice) -> None:
    await ctx.record_advice(judged)
    await ctx.judge.tallies.count_advice(ctx.run_id, judged)


async def record_and_report(ctx: BuiltinContext, judged: e.Advice, report: str) -> str:
    """Record the rulings and return the report for the model. Raises `ToolError` if the judge answered nothing."""
    await record(ctx, judged)
    if all(ruling.probability is None for ruling in judged.rulings):
        raise ToolError(f"the judge gave no answer ({judged.error}). Go on without it")
    return report


def ruling_line(ruling: e.Ruling) -> str:
    if ruling.probability is None:
        return f"{ruling.verdict}: {ruling.subject}"
    return f"{ruling.verdict} (p={ruling.probability:.2f}): {ruling.subject}"
