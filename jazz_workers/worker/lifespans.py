"""A worker's `@lifespan` functions, open from before its first run until after its last."""

import asyncio
import logging
from collections.abc import Iterable
from typing import Any, NoReturn

from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.worker_functions import Lifespan

log = logging.getLogger(__name__)

CLOSE_TIMEOUT_S = 5


class _Resources(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"no @lifespan has yielded {name!r}; it must be defined in a plugin, or imported there by name")


class Lifespans:
    def __init__(self) -> None:
        #: All that they have yielded.
        self.resources: dict[str, Any] = _Resources()
        self._held: dict[Lifespan, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._opening = asyncio.Lock()

    @property
    def max_closing_s(self) -> float:
        return CLOSE_TIMEOUT_S * len(self._held)

    async def open(self, lifespans: Iterable[Lifespan]) -> None:
        """Open those that are not open yet. If one fails, this raises `ConfigError`."""
        async with self._opening:
            for lifespan in [each for each in lifespans if each not in self._held]:
                opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
                closing = asyncio.Event()
                task = asyncio.create_task(self._hold(lifespan, opened, closing))
                await opened
                self._held[lifespan] = (task, closing)

    async def close(self) -> None:
        """Close them, the latest first."""
        for lifespan, (task, closing) in reversed(self._held.items()):
            closing.set()
            await asyncio.wait([task], timeout=CLOSE_TIMEOUT_S)
            if not task.done():
                log.error("the lifespan %s did not close within %ds", lifespan.name, CLOSE_TIMEOUT_S)

    async def _hold(self, lifespan: Lifespan, opened: asyncio.Future[None], closing: asyncio.Event) -> None:
        """One task both opens and closes it, as task groups and many pools demand."""
        try:
            async with lifespan() as resources:
                self.resources |= resources
                opened.set_result(None)
                await closing.wait()
        except Exception as error:
            log.exception("the lifespan %s raised", lifespan.name)
            if not opened.done():
                reason = str(error) if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
                opened.set_exception(ConfigError(f"the lifespan {lifespan.name} did not start: {reason}"))
