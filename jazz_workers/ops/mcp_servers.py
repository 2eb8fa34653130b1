"""Looking at the MCP servers of the settings, and signing in to them."""

from collections.abc import Callable, Sequence

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import session_of
from jazz_workers.config.settings import Settings
from jazz_workers.core.text import suggestion
from jazz_workers.errors import InputError
from jazz_workers.tools.mcp.servers import McpServer, Tools


async def describe_servers(client: AsyncClient) -> list[dict[str, object]]:
    """Return each server with the number of tools that it had when it was last asked. None is started."""
    session = await session_of(client)
    rows: list[dict[str, object]] = []
    for name in session.settings.file.mcp:
        server = McpServer(name, session.settings, session.db)
        tools = await server.known_tools()
        rows.append(
            {
                "name": server.name,
                "transport": "http" if server.section.url else "stdio",
                "risk": server.section.risk,
                "tools": None if tools is None else len(tools),
            }
        )
    return rows


async def refresh_tools(client: AsyncClient, name: str) -> tuple[Tools, list[str]]:
    """Connect to a server, and store its list of tools for the fleet. Returns the tools, and any problems."""
    session = await session_of(client)
    server = McpServer(_known_name(session.settings, name), session.settings, session.db)
    try:
        await server.connected()
        return await server.tools_or_problems()
    finally:
        await server.close()


async def log_in(client: AsyncClient, name: str, show: Callable[[str], None], port: int, scopes: Sequence[str]) -> None:
    from jazz_workers.tools.mcp.login import sign_in

    session = await session_of(client)
    await sign_in(_name_with_url(session.settings, name), session.settings, session.db, show, port=port, scopes=scopes)


async def log_out(client: AsyncClient, name: str) -> bool:
    """Forget the fleet's tokens for a server. Returns whether there were any."""
    from jazz_workers.store.mcp_logins import StoredLogin
    from jazz_workers.tools.mcp.transports import url_of

    session = await session_of(client)
    settings = session.settings
    name = _name_with_url(settings, name)
    stored = StoredLogin(session.db, settings, name, url_of(settings.file.mcp[name], settings))
    async with stored.locked():
        return await stored.delete()


def _known_name(settings: Settings, name: str) -> str:
    if name.lower() not in settings.file.mcp:
        raise InputError(f"there is no [mcp.{name}] in {settings.config_path}{suggestion(name, settings.file.mcp)}")
    return name.lower()


def _name_with_url(settings: Settings, name: str) -> str:
    section = settings.file.mcp[_known_name(settings, name)]
    if not section.url:
        raise InputError(f"[mcp.{name}] is a program, and only a server with a url has a sign-in; give it a key in env")
    if "authorization" in map(str.lower, section.headers):
        raise InputError(f"[mcp.{name}] has an Authorization header, which would be sent instead; remove it first")
    return name.lower()
