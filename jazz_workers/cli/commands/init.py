"""`jazz-workers init`"""

import os

from typer import Abort, Exit

from jazz_workers.cli.ui import output


def init(as_json: output.Json = False) -> None:
    """Write a commented jazz.toml and a first agent into JAZZ_HOME. On a terminal, also set up a model and a bot."""
    from importlib import resources

    from jazz_workers.config.settings import locations

    home, config = locations(os.environ)
    written = []
    for template, path in {"jazz.toml": config, "assistant.md": home / "agents" / "assistant.md"}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write((resources.files("jazz_workers") / "templates" / template).read_bytes())
            written.append(str(path))
            output.notice(f"wrote {path}")
        except FileExistsError:
            output.notice(f"left {path} as it is")
    if as_json:
        output.print_json(written)
    elif output.can_ask():
        from jazz_workers.cli.ui.first_steps import take_first_steps

        try:
            has_bot = take_first_steps()
        except (Abort, EOFError, KeyboardInterrupt):
            output.notice("stopped; what has worked so far is kept. Run `jazz-workers init` again to go on")
            raise Exit(output.INTERRUPTED) from None
        if has_bot:
            output.notice("next: jazz-workers up, and then write to your bot")
            return
    output.notice('next: jazz-workers doctor, and then jazz-workers run --agent assistant "Hello"')
