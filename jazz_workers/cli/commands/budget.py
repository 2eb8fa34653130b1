"""`jazz-workers budget`"""

from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output

if TYPE_CHECKING:
    from jazz_workers.client.tenant_options import BudgetOptions


def budget(
    tenant: Annotated[str, Option("--tenant", metavar="NAME", help="Whose budget it is.")],
    usd_per_day: Annotated[str | None, Option(metavar="X", help="What it may spend in a day of UTC.")] = None,
    usd_per_month: Annotated[str | None, Option(metavar="X", help="What it may spend in a month of UTC.")] = None,
    runs_at_once: Annotated[str | None, Option(metavar="N", help="How many of its runs may work at once.")] = None,
    as_json: output.Json = False,
) -> None:
    """Show a tenant's limits and their use, having changed those that are given. The value `none` removes one."""
    given = {"usd_per_day": usd_per_day, "usd_per_month": usd_per_month, "runs_at_once": runs_at_once}
    limits = {
        name: None if text.strip().lower() == "none" else text for name, text in given.items() if text is not None
    }
    found = with_client(lambda client: client.set_budget(**cast("BudgetOptions", limits)), tenant)
    if as_json:
        return output.print_json(found.as_json())
    held_back = f", and {found.held_back} held back" if found.held_back else ""
    rows = [
        ("today", _dollars(found.spent_today_usd), _dollars(found.usd_per_day)),
        ("this month", _dollars(found.spent_this_month_usd), _dollars(found.usd_per_month)),
        ("runs at once", f"{found.running}{held_back}", found.runs_at_once or "none"),
    ]
    return output.print_table([("", "USED", "LIMIT"), *rows])


def _dollars(usd: float | None) -> str:
    return "none" if usd is None else f"${usd:,.6f}".rstrip("0").rstrip(".")
