"""`jazz-workers chat`"""

from typing import Annotated

from typer import Option

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client
from jazz_workers.cli.ui import output
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.errors import InputError


@flags.run_options(SubmitOptions, only=("agent", "model", "reasoning", "workspace", "conversation", "approval_policy"))
def chat(
    *,
    options: SubmitOptions,
    go_on: Annotated[bool, Option("--continue", help="Go on with your last conversation in this folder.")] = False,
    max_cost_usd: Annotated[float | None, Option(metavar="X", help="The budget for each message.")] = None,
) -> None:
    """A conversation in the terminal."""
    if not output.can_ask():
        raise InputError("chat needs a terminal; from a script, use `jazz-workers run --conversation ID`")

    if go_on and "conversation" in options:
        raise InputError("--continue chooses the conversation itself; leave out --conversation")

    from jazz_workers.cli.ui.chat import converse

    options |= {
        "max_cost_usd": max_cost_usd,
        "max_conversations": flags.MAX_CONVERSATIONS,
        "on_approval": "ask",
        "stream": True,
        "urgent": True,
    }

    with_client(lambda client: converse(client, options, go_on=go_on))
