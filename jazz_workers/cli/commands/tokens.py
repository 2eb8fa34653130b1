"""`jazz-workers tokens ...`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output

if TYPE_CHECKING:
    from jazz_workers.client.tenant_options import TokenOptions
    from jazz_workers.core.api_models import Token

app = Typer(help="Tokens with which tenants use the HTTP API.")


@app.command()
def create(
    tenant: Annotated[str, Option("--tenant", metavar="NAME", help="Whose things it reaches.")],
    principal: Annotated[str | None, Option(metavar="P", help="Only this principal's, and in that name.")] = None,
    can: Annotated[str, Option(metavar="A,B", help="Its rights, among run, read and approve.")] = "run,read",
    expires: Annotated[str, Option(metavar="D", help="How long it is good for, or `forever`.")] = "90d",
    context: Annotated[str | None, Option(metavar="JSON", help="The context of the runs that it starts.")] = None,
    requests_per_minute: Annotated[int | None, Option(metavar="N", help="Default: that of [serve].")] = None,
    as_json: output.Json = False,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    options: TokenOptions = {
        "principal": principal,
        "can": can,
        "expires": expires,
        "context": None if context is None else flags.read_json("--context", context),
        "requests_per_minute": requests_per_minute,
    }
    token = with_client(lambda client: client.create_token(**options), tenant)
    output.print_either(as_json, token.as_json(), str(token.secret))
    output.notice(f"its id is {token.id}; it can {', '.join(token.can)}; it expires {_expiry(token)}")


@app.command("list")
def list_tokens(tenant: flags.Tenant = None, as_json: output.Json = False) -> None:
    """List the tokens that are good, oldest first."""
    found = with_client(lambda client: client.tokens(), tenant)
    if as_json:
        output.print_json([token.as_json() for token in found])
    elif not found:
        output.notice("no tokens")
    else:
        rows = [(t.id, t.tenant, t.principal or "-", ",".join(t.can), _expiry(t)) for t in found]
        output.print_table([("ID", "TENANT", "PRINCIPAL", "CAN", "EXPIRES"), *rows])


@app.command()
def revoke(
    token_id: Annotated[str, Argument(metavar="ID", help="Its id, or the token itself.")], as_json: output.Json = False
) -> None:
    """Make a token worthless at once."""
    token = with_client(lambda client: client.revoke_token(token_id))
    if as_json:
        output.print_json(token.as_json())
    output.notice(f"revoked the token {token.id} of {token.tenant}")


def _expiry(token: "Token") -> str:
    return f"{token.expires_at.astimezone():%Y-%m-%d %H:%M}" if token.expires_at else "never"
