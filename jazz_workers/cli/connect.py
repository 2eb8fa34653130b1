"""Giving a command a client, and an event loop to use it on."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from jazz_workers.client.async_client import AsyncClient
    from jazz_workers.client.async_run import AsyncRun

T = TypeVar("T")


def with_client(action: Callable[["AsyncClient"], Awaitable[T]], tenant: str | None = None) -> T:
    """Run an action, and return its result. On the embedded Redis, a run that it starts gets a private worker."""
    import asyncio

    from jazz_workers.client.async_client import AsyncClient

    async def main() -> T:
        async with AsyncClient(own_worker=True) as client:
            return await action(within(client, tenant))

    return asyncio.run(main())


def within(client: "AsyncClient", tenant: str | None) -> "AsyncClient":
    return client if tenant is None else client.tenant(tenant)


def with_run(run_id: str, action: Callable[["AsyncClient", "AsyncRun"], Awaitable[T]]) -> T:
    """Find a run by its id or a prefix of it, and run an action on it."""

    async def find(client: "AsyncClient") -> T:
        return await action(client, await client.get(run_id))

    return with_client(find)
