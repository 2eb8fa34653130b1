"""`@lifespan` and `@model_key`: the functions of a plugin that serve a whole worker."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.user_functions import NamedArguments

Resources = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Lifespan:
    """Calling it gives an async context manager, so that a test or a web application can open the same resources."""

    function: Callable[[], Any]

    @property
    def name(self) -> str:
        return f"{self.function.__module__}.{self.function.__qualname__}"

    @contextlib.asynccontextmanager
    async def __call__(self) -> AsyncIterator[Mapping[str, Any]]:
        async with contextlib.AsyncExitStack() as stack:
            if inspect.isasyncgenfunction(self.function):
                resources = await stack.enter_async_context(contextlib.asynccontextmanager(self.function)())
            else:
                resources = stack.enter_context(contextlib.contextmanager(self.function)())
            if not isinstance(resources, Mapping | None):
                raise ConfigError(f'it must yield a dict, as in {{"db": pool}}, and not {type(resources).__name__}')
            yield resources or {}


@dataclass(frozen=True, eq=False)
class ModelKey:
    function: NamedArguments


def lifespan(function: Callable[[], AsyncIterator[Resources] | Iterator[Resources]], /) -> Lifespan:
    """Have each worker run a generator up to its `yield` before it takes a run, and to its end when it has drained.

    The dict that it yields is `ctx.resources`.
    """
    generator = inspect.unwrap(function)  # It may be a context manager already.
    if not (inspect.isasyncgenfunction(generator) or inspect.isgeneratorfunction(generator)):
        raise ConfigError('a @lifespan function must yield once, as in yield {"db": pool}')
    return Lifespan(generator)


def model_key(function: Callable[..., str | Awaitable[str | None] | None], /) -> ModelKey:
    """Have a function supply the API key for each request to a model. The key is never stored.

    It can take `model`, which is the name that the run uses, and `ctx`. If it returns None, the worker's key is used.
    """
    return ModelKey(NamedArguments("the @model_key function", function, ["model"]))
