"""What a server asks of the store about those who call it."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import scoped_connection_of, session_of
from jazz_workers.core.api_models import Token
from jazz_workers.core.journal.entries import OPERATOR
from jazz_workers.store.tenants.tokens import Tokens


async def token_with_secret(client: AsyncClient, secret: str) -> Token | None:
    return await Tokens((await session_of(client)).db).with_secret(secret)


async def count_request(client: AsyncClient, caller: str, per_minute: int) -> int | None:
    """Count a request. If it is one too many, return the milliseconds until there is room for another."""
    return await Tokens((await session_of(client)).db).count_request(caller, per_minute)


def own_principal(client: AsyncClient) -> str:
    """Return the principal of a run that this client starts without naming one."""
    return scoped_connection_of(client)[0].actor(OPERATOR)
