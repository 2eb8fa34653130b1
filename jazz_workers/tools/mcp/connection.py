"""One connection to an MCP server, shared by a worker's runs. No call's failure ends another call."""

import asyncio
import contextlib
import json
import logging
import os
import tempfile
import time
import warnings
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import IO, Any, Literal

import httpx2
from mcp import Client, MCPError, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from jazz_workers.config.settings import Settings
from jazz_workers.errors import ToolError
from jazz_workers.store.mcp_logins import StoredLogin
from jazz_workers.store.redis.database import Database
from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.mcp import catalog
from jazz_workers.tools.mcp.failures import ConnectionFailed, Refused, SessionExpired, explain_status, reason_of
from jazz_workers.tools.mcp.tokens import FleetAuth
from jazz_workers.tools.mcp.transports import CLIENT_INFO, headers_of, program_of, url_of

log = logging.getLogger(__name__)

PING_TIMEOUT_S = 5
CLOSE_TIMEOUT_S = 3
LISTEN_AGAIN_AFTER_S = 30
#: With these errors the server says that it has not acted.
_REFUSAL_CODES = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)
#: The HTTP responses to what this task has posted. The SDK sends each message in a copy of its sender's context.
_responses: ContextVar[list[httpx2.Response]] = ContextVar("mcp_responses")


class Connection:
    """A connection that closes by itself once it has been idle for the configured time.

    The SDK's client must be entered and left in one task, so a task of its own holds it.
    """

    def __init__(self, name: str, settings: Settings, db: Database | None, on_new_tools: Callable[[], None]) -> None:
        self._name = name
        self._section = settings.file.mcp[name]
        self._settings = settings
        self._db = db
        self._on_new_tools = on_new_tools
        self._auth: FleetAuth | None = None
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._is_retired = False
        self._closing = asyncio.Event()
        self._users = 0
        self._used_at = time.monotonic()
        self._holder = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        """Whether it takes new calls."""
        return not (self.has_ended or self._is_retired or self._closing.is_set())

    @property
    def has_ended(self) -> bool:
        return self._holder.done()

    @property
    def is_busy(self) -> bool:
        return self._users > 0

    async def is_responsive(self) -> bool:
        """Ping the server. Without that, a call to a server that died while idle would end as "outcome unknown"."""
        try:
            async with self._using(PING_TIMEOUT_S) as client:
                with warnings.catch_warnings(action="ignore"):
                    await client.session.send_ping()
        except (ConnectionFailed, SessionExpired) as error:
            log.info("the MCP server %s failed a ping, and is connected anew: %s", self._name, error)
            return False
        except Refused:  # It is there, even if it does not know pings.
            pass
        return True

    async def list_tools(self) -> list[dict[str, Any]]:
        await asyncio.shield(self._client)
        try:
            async with self._using(self._section.connect_timeout_ms / 1000) as client:
                return await catalog.list_tools(client)
        except ToolError as error:
            raise ConnectionFailed(f"it did not list its tools: {error}") from error

    async def call(self, tool: str, arguments: dict[str, Any]) -> Returned:
        """Raises `Refused` if the server has not acted, and `ConnectionFailed` if there is no telling."""
        async with self._using(None) as client:
            return await catalog.call(client, tool, arguments)

    def retire(self) -> None:
        """Take no new calls, and close once those that are under way have ended."""
        self._is_retired = True
        if not self._users:
            self._closing.set()

    async def close(self) -> None:
        self._closing.set()
        closed, _ = await asyncio.wait([self._holder], timeout=CLOSE_TIMEOUT_S if self._client.done() else 0)
        if not closed:
            self._holder.cancel()

    @contextlib.asynccontextmanager
    async def _using(self, timeout_s: float | None) -> AsyncIterator[Client]:
        """Wait for the client, and keep the connection from counting as idle while it is in use."""
        client = await asyncio.shield(self._client)
        responses: list[httpx2.Response] = []
        _responses.set(responses)
        self._users += 1
        try:
            async with asyncio.timeout(timeout_s):
                yield client
        except Exception as error:
            failure = self._failure_of(error, responses[-1] if responses else None)
            is_broken = isinstance(error, ConnectionClosedError) or not isinstance(error, MCPError | TimeoutError)
            self._is_retired |= is_broken or isinstance(failure, SessionExpired)
            raise failure from error
        finally:
            self._users -= 1
            self._used_at = time.monotonic()
            if self._is_retired:
                self.retire()

    def _failure_of(self, error: Exception, response: httpx2.Response | None) -> ToolError:
        why = f"{reason_of(error)}{self._status_of(response)}"
        if response is not None and response.is_client_error and response.status_code != httpx2.codes.REQUEST_TIMEOUT:
            had_a_session = "Mcp-Session-Id" in response.request.headers
            is_forgotten = response.status_code == httpx2.codes.NOT_FOUND or "session" in reason_of(error).lower()
            return SessionExpired(why) if had_a_session and is_forgotten else Refused(why)
        if response is None and isinstance(error.__cause__, httpx2.ConnectError):
            return SessionExpired(why)
        return Refused(why) if isinstance(error, MCPError) and error.code in _REFUSAL_CODES else ConnectionFailed(why)

    def _status_of(self, response: httpx2.Response | None) -> str:
        if response is None or not response.is_error:
            return ""
        return f" ({explain_status(response, self._name, self._auth.problem if self._auth else '')})"

    async def _hold(self) -> None:
        responses: list[httpx2.Response] = []
        _responses.set(responses)
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                try:
                    await self._serve("auto", errors)
                except* ConnectionClosedError:
                    if self._client.done() or self._section.url:
                        raise
                    # A program that is built on an older SDK exits unless `initialize` is the first request.
                    await self._serve("legacy", errors)
            except (Exception, asyncio.CancelledError) as error:
                if not self._client.done():
                    status = self._status_of(responses[-1] if responses else None)
                    why = f"{reason_of(error)}{status}{_end_of_stderr(errors)}"
                    self._client.set_exception(ConnectionFailed(f"cannot connect: {why}"))
                    self._client.exception()  # If no one waits any more, asyncio would log it as never retrieved.
                elif isinstance(error, Exception):
                    log.warning("the connection to the MCP server %s broke: %s", self._name, reason_of(error))

    async def _serve(self, mode: Literal["auto", "legacy"], errors: Any) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with asyncio.timeout(self._section.connect_timeout_ms / 1000):
                client = Client(
                    await self._transport(stack, errors),
                    mode=mode,
                    client_info=CLIENT_INFO,
                    message_handler=self._on_message,
                    cache=None,
                    validate_tool_results=False,
                )
                self._client.set_result(await stack.enter_async_context(client))
            stack.callback(asyncio.create_task(self._listen(client)).cancel)
            await self._until_idle()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_new_tools()

    async def _listen(self, client: Client) -> None:
        """Ask for news of the tool list. Before the protocol of 2026, a server sends it unasked."""
        tools = client.server_capabilities.tools
        while tools and tools.list_changed and client.session.discover_result:
            _responses.set([])
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_new_tools()
            except Exception as error:
                log.info("the MCP server %s stopped telling of changes: %s", self._name, reason_of(error))
            await asyncio.sleep(LISTEN_AGAIN_AFTER_S)

    async def _until_idle(self) -> None:
        idle_s = self._section.idle_ms / 1000
        while not self._closing.is_set() and (self._users or time.monotonic() - self._used_at < idle_s):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), idle_s / 4)
        self._closing.set()

    async def _transport(self, stack: contextlib.AsyncExitStack, errors: Any) -> Any:
        if not self._section.url:
            return stdio_client(program_of(self._section, self._settings), errlog=errors)
        url = url_of(self._section, self._settings)
        headers = headers_of(self._section, self._settings)
        if self._db and "authorization" not in map(str.lower, headers) and not httpx2.URL(url).userinfo:
            self._auth = FleetAuth(StoredLogin(self._db, self._settings, self._name, url))
        http = httpx2.AsyncClient(headers=headers, auth=self._auth, timeout=None, event_hooks={"response": [_note]})
        await stack.enter_async_context(http)
        return streamable_http_client(url, http_client=http, keep_open_on_network_error=True)


async def _note(response: httpx2.Response) -> None:
    """Keep the answer to a request of ours. One to a GET or to a notification does not say what the server did."""
    if response.request.method == "POST" and {"id", "method"} <= json.loads(response.request.content).keys():
        _responses.get([]).append(response)


def _end_of_stderr(errors: IO[str]) -> str:
    size = os.fstat(errors.fileno()).st_size
    text = os.pread(errors.fileno(), 400, max(0, size - 400)).decode(errors="replace").strip()
    return f"; it wrote: {' '.join(text.split())}" if text else ""
