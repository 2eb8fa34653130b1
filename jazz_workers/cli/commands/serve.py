"""`jazz-workers serve`"""

from jazz_workers.cli.serving import PORT, UNDER_UP, Host, Port, console_link, listen
from jazz_workers.cli.ui import output
from jazz_workers.config.extras import require


def serve(port: Port = PORT, host: Host = "127.0.0.1") -> None:
    """Serve the HTTP API, the console, metrics and peers."""
    require("web", "`serve`")
    import asyncio

    from jazz_workers.config.settings import load_settings
    from jazz_workers.logs import log_to_stderr
    from jazz_workers.web import app, auth

    settings = load_settings()
    token = auth.token_in(settings, "JAZZ_API_TOKEN") or auth.own_token(settings)
    with listen(host, port) as listener:
        if not settings.env.get(UNDER_UP):
            output.notice(f"console: {console_link(settings, host, port)}")
        log_to_stderr(settings)
        asyncio.run(app.serve(listener, token))
