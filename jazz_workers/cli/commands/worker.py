"""`jazz-workers worker`"""

import os
import socket
from typing import Annotated

from typer import Option

from jazz_workers.cli.serving import listen
from jazz_workers.config.extras import require
from jazz_workers.errors import InputError

MAX_NAME_CHARS = 100


def worker(
    concurrency: Annotated[int | None, Option(metavar="N", help="How many runs at once. Default: 32.")] = None,
    queues: Annotated[str, Option(metavar="A,B", help="The queues to take runs from.")] = "default",
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the host and process id.")] = None,
    health_port: Annotated[int | None, Option(metavar="P", min=1, max=65_535, help="Answer /healthz there.")] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where --health-port listens.")] = "127.0.0.1",
) -> int:
    """Drive runs until SIGTERM, which hands them over to other workers."""
    from jazz_workers.config.agent_file import queue_name
    from jazz_workers.config.jazz_toml import MAX_CONCURRENCY
    from jazz_workers.config.settings import load_settings

    settings = load_settings()
    names = list(dict.fromkeys(map(queue_name, queues.split(","))))
    slots = settings.file.worker.concurrency if concurrency is None else concurrency
    if not 1 <= slots <= MAX_CONCURRENCY:
        raise InputError(f"--concurrency must be from 1 to {MAX_CONCURRENCY}")
    if name is not None and not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise InputError(f"--name must be 1 to {MAX_NAME_CHARS} printable characters")

    if settings.traces:
        require("tracing", "sending traces")

    from jazz_workers.worker.process import run_worker

    listener = listen(host, health_port) if health_port else None
    return run_worker(settings, name or f"{socket.gethostname()}-{os.getpid()}", names, slots, health=listener)
