"""`jazz-workers flower`"""

from typing import Annotated

from typer import Option

from jazz_workers.cli.serving import FLOWER_PORT, until_told_to_stop


def flower(
    port: Annotated[int | None, Option(metavar="P", min=1, max=65_535, help=f"Default: {FLOWER_PORT}.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Beyond loopback it needs FLOWER_BASIC_AUTH.")] = None,
) -> None:
    """Show runs and workers in Flower, which keeps its own FLOWER_* variables."""
    import asyncio

    from jazz_workers.client.admin.server import connect, settings_of
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.logs import log_to_stderr
    from jazz_workers.web.flower.server import serve

    async def main() -> None:
        async with AsyncClient(own_worker=False) as client:
            await connect(client)
            log_to_stderr(settings_of(client))
            await serve(client, host, port)

    asyncio.run(until_told_to_stop(main))
