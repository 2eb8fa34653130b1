"""`jazz-workers eval`"""

import shlex
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from jazz_workers.cli import flags
from jazz_workers.cli.ui import output

if TYPE_CHECKING:
    from jazz_workers.evals.report import SuiteReport


def evaluate(
    suite: Annotated[str, Argument(metavar="SUITE", help="A TOML file, a folder with suite.toml, or: starter.")],
    tries: Annotated[
        int | None, Option("--tries", "-k", metavar="K", min=1, max=20, help="Of each case. Default: 3.")
    ] = None,
    agent: flags.Agent = None,
    model: flags.Model = None,
    concurrency: Annotated[int, Option(metavar="N", min=1, max=1000, help="Tries at once.")] = 8,
    max_cost_usd: Annotated[
        float | None, Option(metavar="X", help="For the whole evaluation, judging included.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For workspaces and the report. Give it again to go on.")
    ] = None,
    compare: Annotated[Path | None, Option(metavar="DIR", help="An earlier evaluation, or its report.json.")] = None,
    min_pass: Annotated[
        float | None,
        Option(metavar="RATE", min=0, max=1, help="Exit 1 below this pass@1. Default: 1, or with --compare, 0."),
    ] = None,
    as_json: output.Json = False,
) -> int:
    """Run each case of a suite several times across the fleet, and report how often it passed."""
    import asyncio

    from jazz_workers.cli.ui.eval_report import print_report, progress_bar
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.config.option_models import check_options
    from jazz_workers.config.run_options import SubmitOptions
    from jazz_workers.evals.files import save
    from jazz_workers.evals.plan import begin_or_continue
    from jazz_workers.evals.report import is_good_enough, read_baseline, with_comparison
    from jazz_workers.evals.runner import Evaluation
    from jazz_workers.evals.suite import check_folders, locate, read_suite

    check_options({"max_cost_usd": max_cost_usd, "model": model}, SubmitOptions)
    path = locate(suite)
    cases = read_suite(path)
    baseline = read_baseline(compare, [case.name for case in cases.cases]) if compare else None
    folder = (out or Path("jazz-evals", f"{path.stem}-{datetime.now():%Y%m%d-%H%M%S}")).absolute()
    check_folders(cases, path.parent, folder)
    plan = begin_or_continue(folder, path, cases, tries=tries, agent=agent, model=model)
    how_to_go_on = _how_to_go_on(
        suite, {"--out": folder, "--max-cost-usd": max_cost_usd, "--compare": compare, "--min-pass": min_pass}
    )

    async def main() -> "tuple[SuiteReport, str | None]":
        async with AsyncClient() as client:
            evaluation = Evaluation(client, cases, plan, folder, concurrency)
            trials = list(evaluation.trials.values())
            kept = [trial for trial in trials if trial]
            if kept:
                output.notice(
                    f"{len(kept)} of {len(trials)} tries are kept from before; to start afresh, choose a new --out"
                )
            try:
                with progress_bar(kept, len(trials)) as advance:
                    await evaluation.run(max_cost_usd, advance)
            except asyncio.CancelledError:  # To cancel a try and resume it would change what its model sees.
                output.notice(f"the tries under way are left to their workers; {how_to_go_on}")
                raise
            return evaluation.report(), evaluation.halted

    report, halted = asyncio.run(main())
    if baseline:
        report = with_comparison(report, baseline)
    save(report, folder / "report.json")
    if as_json:
        output.print_json(report.as_json())
    else:
        print_report(report)
    if halted:
        output.notice(f"stopped early: {halted}; {how_to_go_on}")
    else:
        output.notice(f"the report and the workspaces are in {folder}")
    if min_pass is None:
        min_pass = 0 if baseline else 1
    return 0 if is_good_enough(report, min_pass) else 1


def _how_to_go_on(suite: str, values: dict[str, object]) -> str:
    command = ["jazz-workers", "eval", suite]
    for flag, value in values.items():
        if value is not None:
            command += [flag, str(value)]
    return f"to go on: {shlex.join(command)}"
