"""`jazz-workers erase`"""

from typing import Annotated

from typer import Option

from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output


def erase(
    principal: Annotated[str | None, Option(metavar="P", help="Whose data to delete, such as telegram:1001.")] = None,
    tenant: Annotated[
        str | None, Option("--tenant", metavar="NAME", help="That principal's tenant. Alone, the whole tenant.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Delete everything of one principal or tenant for good. Unfinished runs are cancelled first."""
    from jazz_workers.cli.ui.deleted import print_deleted

    print_deleted(with_client(lambda client: client.erase(principal=principal, tenant=tenant)), as_json)
