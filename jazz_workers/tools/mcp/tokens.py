"""Sending the fleet's OAuth token to an MCP server, and refreshing it.

The SDK's provider is used only to sign in. It would hold a lock through each request, so that calls could not overlap,
and it knows nothing of other workers that share its refresh token.
"""

import asyncio
import time
from collections.abc import AsyncGenerator

import httpx2
from mcp.client.auth.oauth2 import OAuthContext
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from pydantic import BaseModel, ValidationError

from jazz_workers.errors import ConfigError, JazzError
from jazz_workers.store.mcp_logins import StoredLogin

REFRESH_TIMEOUT_S = 30
REFRESH_AT = 0.9  # of a token's lifetime


class Login(BaseModel):
    """What a sign-in has given. It also serves the SDK as its `TokenStorage`."""

    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None
    issued_at: float = 0
    token_url: str = ""
    resource: str | None = None

    @property
    def access_token(self) -> str | None:
        return self.tokens.access_token if self.tokens else None

    @property
    def is_due(self) -> bool:
        lifetime_s = self.tokens and self.tokens.expires_in
        return bool(lifetime_s and time.time() > self.issued_at + REFRESH_AT * lifetime_s)

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens
        self.issued_at = time.time()

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info


class FleetAuth(httpx2.Auth):
    """A failure here must not close the connection. So the request goes as it can, and `problem` explains its 401."""

    def __init__(self, stored: StoredLogin) -> None:
        self._stored = stored
        self._login: Login | None = None
        self._renewal: asyncio.Task[None] | None = None
        self.problem = ""

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if self._login is None or self._login.is_due:
            await self._renew(refused=None)
        sent = self._authorize(request)
        response = yield request
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            await self._renew(refused=sent)
            if self._authorize(request) != sent:
                yield request

    def _authorize(self, request: httpx2.Request) -> str | None:
        if token := self._login.access_token if self._login else None:
            request.headers["Authorization"] = f"Bearer {token}"
        return token

    async def _renew(self, refused: str | None) -> None:
        """A cancelled call must not stop a refresh between spending the old token and storing the new one."""
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._take_or_refresh(refused))
        await asyncio.shield(self._renewal)

    async def _take_or_refresh(self, refused: str | None) -> None:
        self.problem = ""
        try:
            if _needs_refresh(await self._load(), refused):
                async with self._stored.locked():
                    if _needs_refresh(login := await self._load(), refused):  # Another worker may have been first.
                        await _refresh(login)
                        await self._stored.write(login.model_dump_json())
        except JazzError as error:
            self.problem = str(error)

    async def _load(self) -> Login:
        self._login = Login.model_validate_json(await self._stored.read() or "{}")
        return self._login


def _needs_refresh(login: Login, refused: str | None) -> bool:
    return bool(login.tokens and login.tokens.refresh_token) and (login.is_due or login.access_token == refused)


async def _refresh(login: Login) -> None:
    """Put new tokens in a login. If the server has ended the sign-in, take the refresh token out."""
    assert login.tokens and login.tokens.refresh_token and login.client
    old = login.tokens
    form = {"grant_type": "refresh_token", "refresh_token": str(old.refresh_token), "client_id": login.client.client_id}
    if login.resource:
        form["resource"] = login.resource
    context = OAuthContext("", OAuthClientMetadata(redirect_uris=None), login, None, None, client_info=login.client)
    form, headers = context.prepare_token_auth(form, {"Accept": "application/json"})
    try:
        async with asyncio.timeout(REFRESH_TIMEOUT_S), httpx2.AsyncClient(timeout=None) as http:
            response = await http.post(login.token_url, data=form, headers=headers)
        if response.is_client_error and "invalid_grant" in response.text:
            old.refresh_token = None
            return
        new = OAuthToken.model_validate_json(response.raise_for_status().content)
    except (httpx2.HTTPError, TimeoutError, ValidationError) as error:
        why = (
            f"HTTP {error.response.status_code}" if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
        )
        raise ConfigError(f"its token could not be refreshed ({why}); if that lasts, sign in again") from None
    new.refresh_token = new.refresh_token or old.refresh_token
    new.scope = new.scope or old.scope
    await login.set_tokens(new)
