"""`jazz-workers approvals ...`"""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output
from jazz_workers.errors import ApprovalNotFound, InputError

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.core.api_models import Approval

app = Typer(help="Decide the calls that wait for a person, and manage what was granted for always.")

ApprovalId = Annotated[str, Argument(metavar="ID", help="From `approvals list`, or its first characters.")]
MIN_PREFIX_CHARS = 4
WHOLE_ID_CHARS = 16


@app.command("list")
def list_approvals(as_json: output.Json = False) -> None:
    """List the pending approvals."""
    from jazz_workers.client.narrator import call_of
    from jazz_workers.core.labels import for_whom

    found = with_client(lambda client: client.approvals())
    pending = [approval for approval in found if not approval.is_question]
    if as_json:
        return output.print_json([approval.as_json() for approval in pending])
    for question in found:
        if question.is_question:
            output.notice(f"run {question.run_id} has a question: see `jazz-workers runs show {question.run_id}`")
    if not pending:
        return output.notice("no approval is pending")
    rows = [
        (
            a.id,
            a.root_id,
            a.asked_by + for_whom(a),
            f"{a.expires_at.astimezone():%m-%d %H:%M}",
            call_of(a.tool, a.arguments),
        )
        for a in pending
    ]
    output.print_table([("ID", "RUN", "ASKED BY", "EXPIRES", "CALL"), *rows])


@app.command()
def show(approval_id: ApprovalId, as_json: output.Json = False) -> None:
    """Print an approval with its preview, and its decision if it has one."""

    async def read(client: "AsyncClient") -> tuple["Approval", list[str]]:
        approval = await client.approval(await _whole_id(client, approval_id))
        if approval.status != "pending":
            return approval, []
        return approval, (await (await client.get(approval.root_id)).info()).unseen_messages

    approval, unseen = with_client(read)
    if as_json:
        return output.print_json(approval.as_json())

    from rich.console import Console

    from jazz_workers.cli.ui.prompts import card

    console = Console(soft_wrap=True)
    console.print(card(approval, console))
    for message in unseen:
        output.print_text(f"\nSince this was asked for, the user has written: {message}")
    output.print_text(f"\n{_state_of(approval)}")


@app.command()
def approve(
    approval_id: ApprovalId,
    always: Annotated[bool, Option("--always", help="Also grant this tool or command for the conversation.")] = False,
    wider: Annotated[bool, Option("--wider", help="As --always, with every command that begins alike.")] = False,
    arguments: Annotated[str | None, Option(metavar="JSON", help="Run the call with these arguments instead.")] = None,
    as_json: output.Json = False,
) -> None:
    """Let a call run. A second decision fails, and names the first."""

    async def decide(client: "AsyncClient") -> None:
        corrected = None if arguments is None else flags.read_json("--arguments", arguments)
        if arguments is not None and not isinstance(corrected, dict):
            raise InputError("--arguments takes a JSON object with all the arguments of the call")
        approval = await client.approve(
            await _whole_id(client, approval_id), always=always, wider=wider, arguments=corrected
        )
        if (always or wider) and approval.grants:
            from jazz_workers.cli.ui.prompts import granted_by, offer_covered

            granted = granted_by(approval, is_wider=wider)
            output.notice(f"granted: {', '.join(granted)}")
            await offer_covered(client, approval, granted)
        elif always or wider:
            output.notice("this call can only be approved once, so nothing is granted")
        await _report(client, approval, as_json)

    with_client(decide)


@app.command()
def deny(
    approval_id: ApprovalId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="The model is told this.")] = None,
    as_json: output.Json = False,
) -> None:
    """Refuse a call."""

    async def decide(client: "AsyncClient") -> None:
        await _report(client, await client.deny(await _whole_id(client, approval_id), reason), as_json)

    with_client(decide)


@app.command()
def grants(as_json: output.Json = False) -> None:
    """List what was granted for always."""
    found = with_client(lambda client: client.grants())
    if as_json:
        output.print_json([grant.as_json() for grant in found])
    elif found:
        rows = [(grant.scope, grant.key, grant.principal, grant.granted_by) for grant in found]
        output.print_table([("SCOPE", "KEY", "FOR", "BY"), *rows])
    else:
        output.notice("nothing is granted")


@app.command()
def revoke(
    scope: Annotated[str, Argument(metavar="SCOPE", help="From `approvals grants`.")],
    key: Annotated[str | None, Argument(metavar="[KEY]", help="Default: all of that scope.")] = None,
    as_json: output.Json = False,
) -> None:
    """Take back what was granted."""

    revoked = with_client(lambda client: client.revoke(scope, key))
    if not revoked:
        raise ApprovalNotFound("there is no such grant: see `jazz-workers approvals grants`")
    if as_json:
        output.print_json([grant.as_json() for grant in revoked])
    output.notice(f"revoked: {', '.join(grant.key for grant in revoked)}")


async def _whole_id(client: "AsyncClient", given: str) -> str:
    """Return the id of the one pending approval that begins so, or else what was given."""
    start = given.strip().lower()
    if len(start) >= WHOLE_ID_CHARS:
        return given
    found = [approval.id for approval in await client.approvals() if approval.id.startswith(start)]
    if found and len(start) < MIN_PREFIX_CHARS:
        raise InputError(f"give at least the first {MIN_PREFIX_CHARS} characters of the id")
    if len(found) > 1:
        raise InputError(f"more than one pending approval begins with {start}: {', '.join(found)}")
    if not found and len(start) >= MIN_PREFIX_CHARS:
        raise ApprovalNotFound(f"no pending approval begins with {start!r}; one that is decided needs its whole id")
    return found[0] if found else given


def _state_of(approval: "Approval") -> str:
    if approval.decided_at is None:
        return f"pending until {approval.expires_at.astimezone():%Y-%m-%d %H:%M}"
    why = f": {approval.reason}" if approval.reason else ""
    if approval.corrected_arguments is not None:
        why = f", with the arguments {json.dumps(approval.corrected_arguments, ensure_ascii=False)}"
    return f"{approval.status} by {approval.decided_by} at {approval.decided_at.astimezone():%Y-%m-%d %H:%M:%S}{why}"


async def _report(client: "AsyncClient", approval: "Approval", as_json: bool) -> None:
    if as_json:
        output.print_json(approval.as_json())
    output.notice(f"{approval.tool}: {_state_of(approval)}")
    if client.embedded and any(run.run_id == approval.root_id for run in await client.unattended()):
        resume = f"jazz-workers runs resume {approval.root_id}"
        output.notice(f"no worker has that run. If a script began it, run that again. Otherwise, to go on: {resume}")
