"""`jazz-workers up`"""

import contextlib
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jazz_workers.cli.serving import FLOWER_PORT, PORT, UNDER_UP, Host, Port, console_link, listen
from jazz_workers.cli.ui import output
from jazz_workers.config.extras import require
from jazz_workers.errors import ConfigError

if TYPE_CHECKING:
    from jazz_workers.config.settings import Settings
    from jazz_workers.ops.settings_watch import Commands


def up(
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="How many worker processes.")] = 1,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    flower_port: Annotated[int, Option(metavar="P", min=1, max=65_535, help="Flower stays on loopback.")] = FLOWER_PORT,
) -> int:
    """Run everything on this machine, start again whatever dies, and take up changes to the settings."""
    import os
    import tempfile
    from functools import partial
    from pathlib import Path

    from jazz_workers.config.settings import load_settings
    from jazz_workers.logs import log_to_stderr
    from jazz_workers.ops.settings_watch import SettingsWatch
    from jazz_workers.ops.supervisor import Supervisor

    settings = load_settings()
    servers: dict[str, tuple[str, ...]] = {}
    links = []
    try:
        require("web", "the console")
    except ConfigError as error:
        output.notice(str(error))
    else:
        listen(host, port).close()  # A port that is taken is an error before anything starts.
        servers["serve"] = ("serve", "--host", host, "--port", str(port))
        links.append(f"console: {console_link(settings, host, port)}")
    listen("127.0.0.1", flower_port).close()
    servers["flower"] = ("flower", "--host", "127.0.0.1", "--port", str(flower_port))
    log_to_stderr(settings)
    with tempfile.TemporaryDirectory(prefix="up-", dir=settings.state_dir()) as folder:
        watch = SettingsWatch({**os.environ, UNDER_UP: "1"}, partial(_commands, workers, servers), Path(folder))
        plan = watch.plan()
        output.print_text("\n".join([*links, f"Flower:  http://127.0.0.1:{flower_port}/"]))
        return Supervisor(watch, plan).run()


def _commands(workers: int, servers: "Commands", settings: "Settings") -> "Commands":
    """Return the processes that these settings call for. Raises `ConfigError` for what a bridge would refuse."""
    from jazz_workers.core.chats import BRIDGES
    from jazz_workers.ops.bridges import options_of

    try:
        settings.default_model()
    except ConfigError:
        output.notice("no model is set, so a run fails unless it names one: run `jazz-workers init` to set one")
    services = [service for service in BRIDGES if service in settings.file.model_fields_set]
    for service in services:
        options_of(settings, service)
    queues = ",".join(_queues_in_use(settings))
    return {
        **{f"worker {number}": ("worker", "--queues", queues) for number in range(1, workers + 1)},
        **servers,
        **{service: ("bridge", service) for service in services},
    }


def _queues_in_use(settings: "Settings") -> list[str]:
    from pathlib import Path

    from jazz_workers.config.agents import agent_files, load_agent

    queues = {"default"}
    for name in agent_files(settings, Path.cwd()):
        with contextlib.suppress(ConfigError):  # Whoever names a broken agent gets its error.
            queues.add(load_agent(settings, Path.cwd(), name).options.queue or "default")
    if settings.file.plugins:
        from jazz_workers.tools.framework.registry import load_code_quietly

        with contextlib.suppress(ConfigError):  # The worker says what is wrong with a plugin.
            code = load_code_quietly(settings)
            defined = (*code.agents.values(), *code.flows.values())
            queues.update(each.definition.options.queue or "default" for each in defined)
    return sorted(queues)
