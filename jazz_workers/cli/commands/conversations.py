"""`jazz-workers conversations ...`"""

from typing import Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output
from jazz_workers.errors import JazzError

app = Typer(help="List, read and delete conversations.")

ConversationId = Annotated[str, Argument(metavar="ID", help="A conversation's whole id.")]


@app.command("list")
def list_conversations(
    limit: Annotated[int, Option(metavar="N", help="At most this many, up to 1000.")] = 50,
    until: Annotated[str | None, Option(metavar="WHEN", help=f"Last used before then: {flags.WHEN}.")] = None,
    tenant: flags.Tenant = None,
    as_json: output.Json = False,
) -> None:
    """List conversations, the most recently used first."""
    found = with_client(lambda client: client.conversations(limit=limit, until=until), tenant)
    if as_json:
        output.print_json([each.as_json() for each in found])
    elif not found:
        output.notice("no conversations")
    else:
        rows = [
            (c.id, f"{c.updated_at.astimezone():%Y-%m-%d %H:%M}", c.agent, c.principal, c.title[:50]) for c in found
        ]
        output.print_table([("ID", "USED", "AGENT", "PRINCIPAL", "LATEST"), *rows])


@app.command()
def show(conversation: ConversationId, tenant: flags.Tenant = None, as_json: output.Json = False) -> None:
    """Print all that was written and answered in a conversation."""
    messages = with_client(lambda client: client.messages(conversation), tenant)
    if not messages:
        raise JazzError(f"there is no conversation {conversation}; `conversations list` has their ids")
    if as_json:
        return output.print_json([message.as_json() for message in messages])
    for message in messages:
        text = message.text.replace("\n", "\n  ")  # It is indented, so that no line of it passes for a heading.
        output.print_text(f"{message.at.astimezone():%Y-%m-%d %H:%M} {message.principal or 'the agent'}\n  {text}\n")


@app.command()
def delete(conversation: ConversationId, tenant: flags.Tenant = None, as_json: output.Json = False) -> None:
    """Delete a conversation for good, with its runs and grants. Unfinished runs are cancelled first."""
    from jazz_workers.cli.ui.deleted import print_deleted

    print_deleted(with_client(lambda client: client.delete_conversation(conversation), tenant), as_json)
