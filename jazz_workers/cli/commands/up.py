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


def up(
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="How many worker processes.")] = 1,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    flower_port: Annotated[int, Option(metavar="P", min=1, max=65_535, help="Flower stays on loopback.")] = FLOWER_PORT,
) -> int:
    """Run everything on this machine, and start again whatever dies."""
    from jazz_workers.config.settings import BRIDGES, load_settings
    from jazz_workers.ops.supervisor import Supervisor

    settings = load_settings()
    queues = ",".join(_queues_of_agents(settings))
    commands = {f"worker {number}": ["worker", "--queues", queues] for number in range(1, workers + 1)}
    links = []
    try:
        require("web", "the console")
    except ConfigError as error:
        output.notice(str(error))
    else:
        listen(host, port).close()  # A port that is taken is an error before anything starts.
        commands["serve"] = ["serve", "--host", host, "--port", str(port)]
        links.append(f"console: {console_link(settings, host, port)}")
    listen("127.0.0.1", flower_port).close()
    commands["flower"] = ["flower", "--host", "127.0.0.1", "--port", str(flower_port)]
    commands |= {service: ["bridge", service] for service in BRIDGES if service in settings.file.model_fields_set}
    output.print_text("\n".join([*links, f"Flower:  http://127.0.0.1:{flower_port}/"]))
    return Supervisor(settings, commands, {UNDER_UP: "1"}).run()


def _queues_of_agents(settings: "Settings") -> list[str]:
    from pathlib import Path

    from jazz_workers.config.agents import agent_files, load_agent

    queues = {"default"}
    for name in agent_files(settings, Path.cwd()):
        with contextlib.suppress(ConfigError):  # Whoever names a broken agent gets its error.
            queues.add(load_agent(settings, Path.cwd(), name).options.queue or "default")
    if settings.file.plugins:
        from jazz_workers.tools.framework.registry import load_code

        with contextlib.suppress(ConfigError):  # The worker says what is wrong with a plugin.
            queues.update(agent.definition.options.queue or "default" for agent in load_code(settings).agents.values())
    return sorted(queues)
