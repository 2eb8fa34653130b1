"""Putting an approval or a question to the person at this terminal."""

import contextlib
import string
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output
from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text

from jazz_workers.cli.ui import typeahead
from jazz_workers.cli.ui.output import can_ask, inert, notice
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.api_models import Approval
from jazz_workers.core.labels import count, for_whom
from jazz_workers.core.run.approval_policy import Proposal, is_covered
from jazz_workers.core.text import excerpt
from jazz_workers.errors import AlreadyDecided

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


class Interrupted(Exception):
    """Ctrl-C at a prompt, which arrives as a key and not as a signal."""


async def ask(client: AsyncClient, approval: Approval) -> Callable[[], Awaitable[object]]:
    """Show an approval or a question, and read the person's reply. Returns the function that carries it out."""
    console = Console(stderr=True)
    shown = card(approval, console)
    console.print(shown)
    session = _new_session()

    async def read(prompt: str) -> str:
        return (await session.prompt_async(prompt, handle_sigint=False)).strip()

    reply = ""
    if approval.is_question:
        while not reply:
            reply = await read("answer> ")
        return partial(client.answer, approval.id, _labelled(approval.choices).get(reply.lower(), reply))
    words = ["yes", "no"]
    if approval.grants:
        words += ["always", "wider"] if approval.wider_grants else ["always"]
    prompt = f"Approve? {' / '.join(f'[{word[0]}]{word[1:]}' for word in words)}: "
    rows = shown.plain.count("\n")
    if rows >= console.height - 1:
        prompt = f"({approval.tool}: {rows} lines; scroll up for the first) {prompt}"
    while not any(reply in (word, word[0]) for word in words):
        reply = (await read(prompt)).lower()
    if reply[0] == "n":
        return partial(client.deny, approval.id, await read("Why not? (the model is told; Enter to skip): "))
    if reply[0] == "y":
        return partial(client.approve, approval.id)
    return partial(_grant, client, approval, is_wider=reply[0] == "w")


async def _grant(client: AsyncClient, approval: Approval, *, is_wider: bool) -> None:
    await client.approve(approval.id, always=True, wider=is_wider)
    await offer_covered(client, approval, granted_by(approval, is_wider=is_wider))


def granted_by(approval: Approval, *, is_wider: bool) -> list[str]:
    return [*approval.grants, *approval.wider_grants] if is_wider else approval.grants


async def offer_covered(client: AsyncClient, approved: Approval, granted: Sequence[str]) -> None:
    """List the pending calls of the same run that a new grant covers, and approve them if the person says so."""
    covered = [
        other
        for other in await (await client.get(approved.root_id)).approvals()
        if other.grants and is_covered(other.tool, _proposal_of(other), granted)
    ]
    if not covered:
        return
    console = Console(stderr=True)
    for other in covered:
        console.print(card(other, console, with_grants=False))
    if not can_ask():
        notice(f"the new grant covers these too, but they still wait: {', '.join(other.id for other in covered)}")
    elif await confirm(f"The new grant covers the {count(len(covered), 'waiting call')} above. Approve now?"):
        for other in covered:
            with contextlib.suppress(AlreadyDecided):
                await client.approve(other.id)


def _proposal_of(approval: Approval) -> Proposal:
    return Proposal(risk=approval.risk, grants=tuple(approval.grants), wider_grants=tuple(approval.wider_grants))


async def confirm(question: str) -> bool:
    """Ask a question that only a yes, typed after it was shown, affirms."""
    session = _new_session()
    with contextlib.suppress(Interrupted):
        return (await session.prompt_async(f"{question} [y/N] ", handle_sigint=False)).strip().lower() in ("y", "yes")
    return False


def _new_session() -> PromptSession[str]:
    """What was typed before the question was on the screen must not answer it."""
    session: PromptSession[str] = PromptSession(
        output=create_output(sys.stderr), interrupt_exception=Interrupted, eof_exception=Interrupted
    )
    typeahead.set_aside(session.input)
    return session


def diff_style(line: str) -> str:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")


def card(approval: Approval, console: Console, *, with_grants: bool = True) -> Text:
    """Draw an approval with its whole preview, or a question with its choices."""
    asker = excerpt(inert(approval.asked_by), 80) + for_whom(approval)
    preview = inert(approval.preview)
    if approval.is_question:
        labels = {choice: f"{label}." for label, choice in _labelled(approval.choices).items()}
        choices = (f"\n  {labels.get(choice, '-')} {inert(choice)}" for choice in approval.choices)
        return Text.assemble((f"\n{asker} asks: ", "bold yellow"), preview, *choices)
    why = f": {excerpt(inert(approval.why_asked), 300)}" if approval.why_asked else ""
    shown = Text.assemble((f"\n{asker} wants to call {approval.tool} ({approval.risk})", "bold yellow"), why)
    is_diff = preview.startswith("--- ")
    for line in preview.expandtabs().split("\n"):
        style = diff_style(line) if is_diff else ""
        # Every row has our bar, so none can pass for our own words. A dotted one goes on from the row above.
        for number, row in enumerate(chop_cells(line, max(10, console.width - 2)) or [""]):
            shown.append("\n┆ " if number else "\n│ ", "dim").append(row, style)
    if with_grants and approval.grants:
        shown.append(f'\n"always" grants, for this conversation: {inert(", ".join(approval.grants))}', "dim")
    if with_grants and approval.wider_grants:
        beginnings = ", ".join(grant.partition(":")[2] for grant in approval.wider_grants)
        shown.append(f'\n"wider" also grants every command that begins with: {inert(beginnings)}', "dim")
    return shown


def _labelled(choices: Sequence[str]) -> dict[str, str]:
    """Give the choices short labels that cannot be taken for a choice.

    With the choices 2, 4 and 8, "2" must not mean the second, so those get letters.
    If letters would clash too, there are no labels.
    """
    if not any(choice.strip().isdigit() for choice in choices):
        return {str(number): choice for number, choice in enumerate(choices, 1)}
    if not any(len(choice.strip()) == 1 and choice.strip().isalpha() for choice in choices):
        return dict(zip(string.ascii_lowercase, choices, strict=False))
    return {}
