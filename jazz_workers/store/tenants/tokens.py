"""Tenants' tokens. One reads `jazz_ID_SECRET`. It is found by its id, and only its digest is stored."""

import asyncio
import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from jazz_workers.core.api_models import Token, moment
from jazz_workers.core.choices import Right
from jazz_workers.core.tenants import Owner, qualified
from jazz_workers.errors import InputError
from jazz_workers.store.redis import server
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.tenants.scripts import CountRequest, PutToken, RevokeToken

MAX_TOKENS = 100_000
_FORM = re.compile(r"jazz_([0-9a-f]{16})_[0-9a-f]{48}")


class Tokens:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def create(
        self, owner: Owner, can: Sequence[Right], context: Any, requests_per_minute: int | None, for_ms: int | None
    ) -> Token:
        """Store a new token, and return it with its secret."""
        assert owner.tenant
        now_ms = await server.now_ms(self._db)
        token = Token(
            id=secrets.token_hex(8),
            tenant=owner.tenant,
            principal=owner.principal,
            can=list(can),
            context=context,
            requests_per_minute=requests_per_minute,
            created_at=moment(now_ms),
            expires_at=moment(now_ms + for_ms) if for_ms else None,
        )
        secret = f"jazz_{token.id}_{secrets.token_hex(24)}"
        call = PutToken(
            id=token.id,
            tenant=token.tenant,
            token=json.dumps({"token": token.as_json(), "digest": _digest(secret)}),
            expires_at=str(now_ms + for_ms) if for_ms else None,
            max_tokens=MAX_TOKENS,
        )
        if (await self._db.durable_script(call))["status"] == "too_many":
            raise InputError(f"a tenant may have {MAX_TOKENS:,} tokens: revoke some, or let them expire sooner")
        return token.model_copy(update={"secret": secret})

    async def with_secret(self, secret: str) -> Token | None:
        """Return the token that someone has shown, unless it is wrong, expired or revoked."""
        found = _FORM.fullmatch(secret)
        stored = await self._read(found[1]) if found else None
        if stored and hmac.compare_digest(stored["digest"], _digest(secret)):
            return Token.model_validate(stored["token"])
        return None

    async def get(self, owner: Owner, id_or_secret: str) -> Token | None:
        found = _FORM.fullmatch(id_or_secret)
        stored = await self._read(found[1] if found else id_or_secret)
        token = Token.model_validate(stored["token"]) if stored else None
        return token if token and owner.owns(qualified(token.tenant, token.principal or "")) else None

    async def of(self, owner: Owner) -> list[Token]:
        """List an owner's tokens, oldest first."""
        index = self._db.key(Key.tenant_tokens, owner.tenant) if owner.tenant else self._db.key(Key.tokens)
        found = await asyncio.gather(
            *(self.get(owner, id_.decode()) for id_ in await self._db.read("ZRANGE", index, 0, -1))
        )
        return sorted(filter(None, found), key=lambda token: token.created_at)

    async def revoke(self, token: Token) -> None:
        await self._db.durable_script(RevokeToken(id=token.id, tenant=token.tenant))

    async def count_request(self, caller: str, per_minute: int) -> int | None:
        """Count a request. If it is one too many, return the milliseconds until there is room for another."""
        return (await self._db.script(CountRequest(caller=_digest(caller), per_minute=per_minute))).get("wait_ms")

    async def _read(self, token_id: str) -> dict[str, Any] | None:
        if not re.fullmatch(r"[0-9a-f]{16}", token_id):
            return None
        stored: dict[str, Any] | None = json.loads(
            await self._db.read("GET", self._db.key(Key.token, token_id)) or "null"
        )
        return stored


def _digest(text: str) -> str:
    """A secret has 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(text.encode()).hexdigest()
