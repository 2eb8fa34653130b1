"""Signing in to an MCP server with OAuth, in a person's browser, for the whole fleet."""

import asyncio
import contextlib
import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata
from pydantic import AnyUrl

from jazz_workers.config.settings import Settings
from jazz_workers.errors import InputError, ToolError
from jazz_workers.store.mcp_logins import StoredLogin
from jazz_workers.store.redis.database import Database
from jazz_workers.tools.mcp.failures import reason_of
from jazz_workers.tools.mcp.tokens import Login
from jazz_workers.tools.mcp.transports import CLIENT_INFO, fill_variables, headers_of, url_of

MAX_WAIT_S = 600
Query = dict[str, str]


async def sign_in(
    name: str, settings: Settings, db: Database, show: Callable[[str], None], *, port: int, scopes: Sequence[str]
) -> None:
    """Store the tokens that a person grants at the address that is passed to `show`."""
    section = settings.file.mcp[name]
    url = url_of(section, settings)
    stored = StoredLogin(db, settings, name, url)
    stored.check_secret()
    login = Login()
    logging.getLogger("mcp.client.auth").setLevel(logging.CRITICAL)  # It would log what we report, with a traceback.
    with _callbacks(port) as (redirect, answers), warnings.catch_warnings(action="ignore"):
        provider = _provider(name, settings, login, redirect, show, answers, scopes)
        headers = headers_of(section, settings)
        try:
            async with (
                asyncio.timeout(MAX_WAIT_S),
                httpx2.AsyncClient(auth=provider, headers=headers, timeout=section.connect_timeout_ms / 1000) as http,
                Client(streamable_http_client(url, http_client=http), client_info=CLIENT_INFO) as client,
            ):
                if client.server_capabilities.tools:  # Some servers ask only now.
                    await client.list_tools()
        except Exception as error:
            raise ToolError(settings.redact(f"cannot sign in to {name}: {reason_of(error)}")) from error
    if not login.tokens:
        raise InputError(f"the MCP server {name} did not ask for a sign-in, so none was stored")
    found = provider.context
    login.token_url = str(found.oauth_metadata.token_endpoint) if found.oauth_metadata else urljoin(url, "/token")
    login.resource = found.get_resource_url() if found.should_include_resource_param(found.protocol_version) else None
    async with stored.locked():
        await stored.write(login.model_dump_json())


def _provider(
    name: str,
    settings: Settings,
    login: Login,
    redirect: AnyUrl,
    show: Callable[[str], None],
    answers: asyncio.Queue[Query],
    scopes: Sequence[str],
) -> OAuthClientProvider:
    section = settings.file.mcp[name]
    client_id = fill_variables(section.client_id or "", settings)
    is_a_document = client_id.startswith("https://")
    if client_id and not is_a_document:
        secret = fill_variables(section.client_secret or "", settings) or None
        login.client = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            redirect_uris=[redirect],
            token_endpoint_auth_method="client_secret_basic" if secret else "none",
        )

    async def send_to_browser(address: str) -> None:
        if urlsplit(address).scheme not in ("http", "https"):
            raise ToolError("its sign-in page is not a web address")
        show(address)

    async def wait_for_browser() -> AuthorizationCodeResult:
        answer = await answers.get()
        if "code" not in answer:
            raise ToolError(f"the sign-in was refused: {answer.get('error_description') or answer.get('error')}")
        return AuthorizationCodeResult(code=answer["code"], state=answer.get("state"), iss=answer.get("iss"))

    async def select_scopes(asked: list[str]) -> list[str]:
        return [*asked, *scopes]

    metadata = OAuthClientMetadata(client_name="Jazz Workers", redirect_uris=[redirect])
    document = client_id if is_a_document else None
    url = url_of(section, settings)
    return OAuthClientProvider(
        url, metadata, login, send_to_browser, wait_for_browser, document, select_scopes=select_scopes
    )


@contextlib.contextmanager
def _callbacks(port: int) -> Iterator[tuple[AnyUrl, asyncio.Queue[Query]]]:
    """Listen on loopback for the browser to come back. Yields that address, and the queries that arrive at it."""
    loop = asyncio.get_running_loop()
    answers: asyncio.Queue[Query] = asyncio.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            is_an_answer = "code" in query or "error" in query
            self.send_response(200 if is_an_answer else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            if is_an_answer:
                self.wfile.write(b"You can close this page, and go back to the terminal.")
                loop.call_soon_threadsafe(answers.put_nowait, query)

        def log_message(self, *_: object) -> None:
            """The request line holds the code, so it is not printed."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield AnyUrl(f"http://127.0.0.1:{server.server_port}/callback"), answers
        finally:
            server.shutdown()
