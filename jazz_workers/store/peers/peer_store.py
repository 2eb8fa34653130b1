"""Other installations. A guest may ask us, and a host may be asked by us. A secret or a token is NAME.RANDOM."""

import hashlib
import hmac
import json
import re
import secrets
from typing import Any

from jazz_workers.core.journal.entries import Tier
from jazz_workers.core.text import excerpt
from jazz_workers.core.value import StoredValue
from jazz_workers.errors import InputError
from jazz_workers.store.peers.scripts import LogPeer, RedeemInvitation, RevokePeer
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key

PEER_NAME = r"[a-z0-9][a-z0-9_-]{0,39}"


class Guest(StoredValue):
    name: str
    tier: Tier
    daily_nanousd: str  # as text, which Lua passes on exactly
    agent: str
    workspace: str
    digest: str = ""  # of its link's secret, and then of its token


class Host(StoredValue):
    name: str
    url: str
    token: str


def peer_name(given: str) -> str:
    if not re.fullmatch(PEER_NAME, name := given.strip().lower()):
        raise InputError(f"a peer's name is up to 40 letters, digits, _ or -, not {excerpt(repr(given), 60)}")
    return name


class Peers:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def invite(self, guest: Guest, for_ms: int) -> str:
        """Store an invitation in place of any earlier one of that name, and return its secret."""
        secret = _new_secret(guest.name)
        key = self._db.key(Key.invite, guest.name)
        waiting = guest.model_copy(update={"digest": _digest(secret)}).model_dump_json()
        await self._db.ask(lambda redis: redis.set(key, waiting, px=for_ms))
        await self.log(guest.name, "invited", guest.tier)
        return secret

    async def redeem(self, secret: str) -> str | None:
        """Exchange an invitation's secret for a token, of which only a digest is kept. A wrong secret gets None."""
        if not (name := _name_in(secret)):
            return None
        token = _new_secret(name)
        reply = await self._db.script(
            RedeemInvitation(name=name, secret_digest=_digest(secret), token_digest=_digest(token))
        )
        if reply["status"] != "redeemed":
            return None
        await self.log(name, "redeemed")
        return token

    async def guest_with(self, token: str) -> Guest | None:
        """Return the guest to whom this token belongs, if there is one."""
        name = _name_in(token)
        stored = name and await self._db.ask(lambda redis: redis.hget(self._db.key(Key.guests), name))
        guest = Guest.model_validate_json(stored) if stored else None
        return guest if guest and hmac.compare_digest(guest.digest, _digest(token)) else None

    async def keep_host(self, host: Host, in_place_of: str | None) -> None:
        await self._db.ask(lambda redis: redis.hset(self._db.key(Key.hosts), host.name, host.model_dump_json()))
        if in_place_of and in_place_of != host.name:
            await self._db.ask(lambda redis: redis.hdel(self._db.key(Key.hosts), in_place_of))
        await self.log(host.name, "accepted", host.url)

    async def guests(self) -> dict[str, Guest]:
        [found] = await self._db.hashes([self._db.key(Key.guests)])
        return {name: Guest.model_validate_json(stored) for name, stored in found.items()}

    async def hosts(self) -> dict[str, Host]:
        [found] = await self._db.hashes([self._db.key(Key.hosts)])
        return {name: Host.model_validate_json(stored) for name, stored in found.items()}

    async def revoke(self, name: str) -> bool:
        """Forget a peer in both directions. Returns whether it was known."""
        was_known = (await self._db.durable_script(RevokePeer(name=name)))["status"] == "revoked"
        if was_known:
            await self.log(name, "revoked")
        return was_known

    async def log(self, peer: str, event: str, detail: str = "", run_id: str = "") -> None:
        await self._db.script(
            LogPeer(row={"peer": peer, "event": event, "detail": excerpt(detail, 200), "runId": run_id})
        )

    async def read_log(self) -> list[dict[str, Any]]:
        """Return the log of what peers have done, newest first."""
        return list(map(json.loads, await self._db.ask(lambda redis: redis.lrange(self._db.key(Key.peer_log), 0, -1))))


def _new_secret(name: str) -> str:
    return f"{name}.{secrets.token_urlsafe(32)}"


def _name_in(secret: str) -> str | None:
    return found[1] if (found := re.fullmatch(rf"({PEER_NAME})\.[A-Za-z0-9_-]{{43}}", secret)) else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
