"""`jazz-workers usage`"""

from typing import Annotated

from typer import Option

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output


def usage(
    days: Annotated[int, Option(metavar="N", help="How many days back, in UTC.")] = 30,
    tenant: flags.Tenant = None,
    as_json: output.Json = False,
) -> None:
    """Show the fleet's spend by day, tenant, agent and model."""
    from jazz_workers.core.labels import total_cost

    found = with_client(lambda client: client.usage(days), tenant)
    if as_json:
        output.print_json([row.as_json() for row in found])
    elif not found:
        output.notice("nothing was spent")
    else:
        rows = [
            (r.day, r.agent, r.model, r.calls, f"{r.prompt_tokens:,}", f"{r.completion_tokens:,}", total_cost([r]))
            for r in found
        ]
        total = ("total", "", "", "", "", "", total_cost(found))
        table: list[tuple[object, ...]] = [("DAY", "AGENT", "MODEL", "CALLS", "IN", "OUT", "COST"), *rows, total]
        if any(row.tenant for row in found):
            tenants = ["TENANT", *(row.tenant or "-" for row in found), ""]
            table = [(day, name, *rest) for name, (day, *rest) in zip(tenants, table, strict=True)]
        output.print_table(table)
