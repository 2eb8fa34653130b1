"""`jazz-workers judge ...`"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Argument, Option, Typer

from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output
from jazz_workers.errors import InputError, JazzError

app = Typer(help="The small model that answers typed questions.")

Use = Annotated[
    str | None, Option("--use", metavar="NAME", help="command, triage, verify, decide, gate, trim or prune.")
]
OfRun = Annotated[str | None, Option("--run", metavar="ID", help="Only this run.")]
_COLUMNS = {
    "CALLS": "calls",
    "QUESTIONS": "questions",
    "CACHED": "cacheHits",
    "FAILED": "failures",
    "MEAN MS": "meanMs",
    "COST": "cost",
    "SAVED": "tokensSaved",
    "WOULD SAVE": "tokensWouldSave",
    "MISSES": "misses",
    "USED": "used",
    "MISSED": "missed",
}


@app.command()
def status(
    days: Annotated[int, Option(metavar="N", min=1, max=400, help="How many days back, in UTC.")] = 30,
    run: OfRun = None,
    as_json: output.Json = False,
) -> None:
    """Show what the judge did, cost and saved: by use, and for its latest runs."""
    from jazz_workers.client.admin import judge

    found = with_client(lambda client: judge.status(client, days=days, run=run))
    if as_json:
        return output.print_json(found)
    in_shadow = [use for use, is_on in found["shadow"].items() if is_on]
    output.print_text(f"in shadow: {', '.join(in_shadow) or 'nothing'}")
    for heading, name, rows in (("USE", "use", found["uses"]), ("RUN", "runId", found["runs"])):
        if rows:
            output.print_text("")
            output.print_table([[heading, *_COLUMNS], *([row[name], *_cells(row)] for row in rows)])


@app.command()
def setup(
    model: Annotated[str | None, Option(metavar="NAME", help="Try this alias or LiteLLM name instead of Jev.")] = None,
    api_base: Annotated[str | None, Option(metavar="URL", help="Jev's address, if not TypeSafe's own.")] = None,
    api_key_env: Annotated[str | None, Option(metavar="NAME", help="Jev's key. Default: JEV_API_KEY.")] = None,
    as_json: output.Json = False,
) -> None:
    """Put one question to a provider, and print its settings for jazz.toml. With no flags, to those that are set."""
    import asyncio

    import tomli_w

    from jazz_workers.config.settings import load_settings
    from jazz_workers.ops.judge_trial import providers_to_try, try_provider

    settings = load_settings()
    sections = providers_to_try(settings, model=model, api_base=api_base, api_key_env=api_key_env)
    for section in sections:
        output.notice(asyncio.run(try_provider(settings, section)))
    tables = [section.model_dump(exclude_none=True) for section in sections]
    output.print_either(as_json, tables, "".join(f"[[judge.providers]]\n{tomli_w.dumps(table)}" for table in tables))


@app.command()
def shadow(
    name: Annotated[str, Argument(metavar="NAME", help="triage, trim or prune.")],
    state: Annotated[str, Argument(metavar="on|off")],
    as_json: output.Json = False,
) -> None:
    """Switch a filter's shadow mode, for all workers. In shadow it decides and logs, and changes nothing."""
    from jazz_workers.client.admin import judge

    use = _one_of("NAME", name, judge.FILTERS)
    is_on = _one_of("the state", state, ("on", "off")) == "on"
    with_client(lambda client: judge.set_shadow(client, use, is_on=is_on))
    if as_json:
        output.print_json({"use": use, "shadow": is_on})
    output.notice(f"{use} now {'only logs what it would drop' if is_on else 'drops what it rules out'}")


@app.command("log")
def show_log(
    use: Use = None,
    run: OfRun = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=20_000)] = 50,
    as_json: output.Json = False,
) -> None:
    """List the latest rulings, with the ids that `label` takes."""
    from jazz_workers.client.admin import judge

    uses = _uses(use)
    rows = with_client(lambda client: judge.rulings(client, uses, run=run, limit=limit))
    output.print_rows(rows, as_json, "id", "use", "verdict", "probability", "label", "subject")


@app.command()
def label(
    ruling: Annotated[str, Argument(metavar="ID", help="From `judge log`.")],
    was: Annotated[str, Argument(metavar="right|wrong")],
    as_json: output.Json = False,
) -> None:
    """Record whether a ruling was right. A later label replaces an earlier one."""
    from jazz_workers.client.admin import judge

    was = _one_of("the label", was, ("right", "wrong"))
    found = with_client(lambda client: judge.label(client, ruling.strip(), right=was == "right"))
    if as_json:
        output.print_json({"id": found.id, "label": was})
    output.notice(f"{found.verdict} was {was} for: {found.subject}")


@app.command("calibration")
def show_calibration(use: Use = None, as_json: output.Json = False) -> None:
    """Show the Brier score, reliability bins and a sweep of thresholds, over the rulings that have labels."""
    from jazz_workers.client.admin import judge
    from jazz_workers.judge.calibration import calibration

    uses = _uses(use)
    labels = with_client(lambda client: judge.labels(client, uses))
    if not labels:
        raise JazzError("no such ruling has a label yet: see `judge log` and `judge label`")
    found = calibration(labels)
    if as_json:
        return output.print_json(found)
    output.print_text(f"Brier score {found['brier']:.3f} over {len(labels)} labels; 0 is perfect, and 0.25 a coin's")
    for rows in (found["bins"], found["thresholds"]):
        output.print_text("")
        cells = [["-" if value is None else f"{round(value, 2):g}" for value in row.values()] for row in rows]
        output.print_table([[name.replace("Yes", " yes").upper() for name in rows[0]], *cells])


def _uses(given: str | None) -> Sequence[str]:
    from typing import get_args

    from jazz_workers.core.journal.entries import AdviceUse

    return get_args(AdviceUse) if given is None else [_one_of("--use", given, get_args(AdviceUse))]


def _one_of(what: str, given: str, known: Sequence[str]) -> str:
    word = given.strip().lower()
    if word not in known:
        raise InputError(f"{what} must be one of {', '.join(known)}")
    return word


def _cells(figures: Mapping[str, Any]) -> list[object]:
    from jazz_workers.core.billing.money import dollars

    with_cost = {**figures, "cost": dollars(figures["costUSD"], known=figures["costKnown"])}
    return [with_cost[name] for name in _COLUMNS.values()]
