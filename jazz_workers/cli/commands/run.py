"""`jazz-workers run`"""

import fcntl
import sys
import termios
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from jazz_workers.cli import flags
from jazz_workers.cli.connect import with_client, within
from jazz_workers.cli.ui import output
from jazz_workers.client import prewarm
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.errors import InputError

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun

MAX_UNFINISHED_SHOWN = 5


@flags.run_options(SubmitOptions)
def run(
    prompt: Annotated[str | None, Argument(metavar="[PROMPT]", help="The task. Or give it on standard input.")] = None,
    *,
    options: SubmitOptions,
    attach: Annotated[
        list[str] | None, Option(metavar="FILE", help="Send a text, a document or an image too; - is standard input.")
    ] = None,
    tenant: flags.Tenant = None,
    detach: flags.Detach = False,
    stream: flags.Stream = False,
    events: flags.Events = None,
    as_json: output.Json = False,
) -> int:
    """Submit a run, follow it, and print its answer."""
    if not detach:
        prewarm.start_early()

    from jazz_workers.cli.ui.follow import print_detached, start_and_follow, who_answers
    from jazz_workers.cli.ui.progress import Progress

    answerer = who_answers(options.get("on_approval"), detach=detach, delivered="deliver" in options)
    progress = Progress(events, stream=stream, asks=answerer == "ask")
    attaches_input = "-" in (attach or ())
    if prompt in (None, "-") and attaches_input:
        raise InputError("with --attach -, give the prompt as an argument")
    task = _read_prompt() if prompt in (None, "-") else str(prompt)
    if prompt not in (None, "-") and not attaches_input and _input_is_waiting():
        output.notice(
            "standard input is ignored, because the prompt was given as an argument; add --attach - to send it"
        )
    if attach:
        from jazz_workers.cli.ui.attachments import with_attachments

        task, options["images"] = with_attachments(task, [Path(name) for name in attach])
    options |= {
        "max_conversations": flags.MAX_CONVERSATIONS,
        "on_approval": answerer,
        "stream": stream if detach else progress.streams,
        "detach": detach,
        "urgent": not detach,
    }

    async def submit(client: "AsyncClient") -> "AsyncRun":
        submitted = await within(client, tenant).submit(task, **options)
        if client.embedded:
            await _name_unfinished(client, submitted.id)
        return await client.get(submitted.id) if tenant else submitted  # It is followed under its stored names.

    async def act(client: "AsyncClient") -> int:
        if detach:
            return await print_detached(await submit(client), as_json)
        return await start_and_follow(client, lambda: submit(client), progress, as_json)

    return with_client(act)


def _input_is_waiting() -> bool:
    """Whether something has been piped to standard input. This never blocks."""
    try:
        return not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    except (OSError, AttributeError):
        return False


def _read_prompt() -> str:
    from jazz_workers.config.text_files import decode_text
    from jazz_workers.core.text import MAX_PROMPT_BYTES

    if sys.stdin is None or sys.stdin.isatty():
        raise InputError('there is no prompt: give one, as in jazz-workers run "What is in this folder?"')
    enough = 4 * MAX_PROMPT_BYTES + 8  # more than the longest prompt, even as UTF-16 with CRLF
    data = sys.stdin.buffer.read(enough)
    try:
        return decode_text(data, "strict" if len(data) < enough else "replace")
    except UnicodeDecodeError:
        raise InputError("the prompt on standard input is not UTF-8 text") from None


async def _name_unfinished(client: "AsyncClient", besides: str) -> None:
    """Tell of runs that no worker drives. None is restarted unasked: its side effects may no longer be wanted."""
    left = [summary for summary in await client.unattended() if summary.run_id != besides]
    for summary in left[:MAX_UNFINISHED_SHOWN]:
        output.notice(f'unfinished: "{summary.title}". To go on: jazz-workers runs resume {summary.run_id} (or cancel)')
    if len(left) > MAX_UNFINISHED_SHOWN:
        output.notice(f"and {len(left) - MAX_UNFINISHED_SHOWN} more: see jazz-workers runs list")
