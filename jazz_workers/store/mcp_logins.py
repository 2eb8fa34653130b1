"""The fleet's sign-in to an MCP server. It is encrypted under a secret that Redis never sees."""

import asyncio
import base64
import contextlib
import hashlib
import hmac
from collections.abc import AsyncIterator

from cryptography.fernet import Fernet, InvalidToken
from redis.exceptions import LockError

from jazz_workers.config.own_secrets import own_secret
from jazz_workers.config.settings import Settings
from jazz_workers.errors import ConfigError
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

KEEP_S = 366 * 86_400
LOCK_S = 60
SECRET_VARIABLE = "JAZZ_ENCRYPTION_SECRET"
MIN_SECRET_CHARS = 32


class StoredLogin:
    """The sign-in for one name and address, so that a changed address is never sent the old one's token."""

    def __init__(self, db: Database, settings: Settings, name: str, url: str) -> None:
        self._db = db
        self._settings = settings
        self._id = f"{name}:{hashlib.sha256(url.encode()).hexdigest()[:16]}"
        self._key = db.key(Key.mcp_login, self._id)

    async def read(self) -> str | None:
        if not (sealed := await self._db.ask(lambda redis: redis.get(self._key))):
            return None
        try:
            return self._cipher().decrypt(sealed).decode()
        except InvalidToken:
            raise ConfigError(
                f"its sign-in cannot be decrypted: give `mcp login` and every worker the same {SECRET_VARIABLE}"
            ) from None

    async def write(self, login: str) -> None:
        sealed = self._cipher().encrypt(login.encode())
        await self._db.ask(lambda redis: redis.set(self._key, sealed, ex=KEEP_S))

    async def delete(self) -> bool:
        return bool(await self._db.ask(lambda redis: redis.delete(self._key)))

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Be the only writer in the fleet. A refresh token that is used twice may end the whole sign-in."""
        lock = self._db.redis.lock(self._db.key(Key.mcp_refresh, self._id), timeout=LOCK_S, thread_local=False)
        while not await self._db.ask(lambda _: lock.acquire(blocking=False)):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        try:
            yield
        finally:
            with contextlib.suppress(LockError):  # It has expired.
                await self._db.ask(lambda _: lock.release())

    def check_secret(self) -> None:
        self._cipher()

    def _cipher(self) -> Fernet:
        """Key a cipher with the secret and this sign-in's id, so that no other server's entry can be copied over it."""
        given = self._settings.env.get(SECRET_VARIABLE, "").strip()
        secret = given or own_secret(self._settings.state_dir() / "encryption-secret")
        if len(secret) < MIN_SECRET_CHARS:
            raise ConfigError(
                f"{SECRET_VARIABLE} needs {MIN_SECRET_CHARS} characters; `openssl rand -hex 32` makes one"
            )
        return Fernet(base64.urlsafe_b64encode(hmac.digest(secret.encode(), self._id.encode(), "sha256")))
