"""Putting an approval or a question to the person at this terminal."""

import contextlib
import string
import sys
import termios
from collections.abc import Sequence

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output
from rich.cells import chop_cells
from rich.console import Console
from rich.text import Text

from jazz_workers.cli.ui.output import inert
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.api_models import Approval
from jazz_workers.core.text import excerpt

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


class Interrupted(Exception):
    """Ctrl-C at a prompt, which arrives as a key and not as a signal."""


async def ask(client: AsyncClient, approval: Approval) -> None:
    """Show an approval or a question, read the person's reply, and store it."""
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
        await client.answer(approval.id, _labelled(approval.choices).get(reply.lower(), reply))
        return
    words = ["yes", "no", "always"] if approval.grants else ["yes", "no"]
    prompt = f"Approve? {' / '.join(f'[{word[0]}]{word[1:]}' for word in words)}: "
    rows = shown.plain.count("\n")
    if rows >= console.height - 1:
        prompt = f"({approval.tool}: {rows} lines; scroll up for the first) {prompt}"
    while not any(reply in (word, word[0]) for word in words):
        reply = (await read(prompt)).lower()
    if reply[0] == "n":
        await client.deny(approval.id, await read("Why not? (the model is told; Enter to skip): "))
    else:
        await client.approve(approval.id, always=reply[0] == "a")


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
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(session.input)
    return session


def diff_style(line: str) -> str:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), "")


def card(approval: Approval, console: Console) -> Text:
    """Draw an approval with its whole preview, or a question with its choices."""
    asker = excerpt(inert(approval.asked_by), 80)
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
    if approval.grants:
        shown.append(f'\n"always" grants, for this conversation: {inert(", ".join(approval.grants))}', "dim")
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
