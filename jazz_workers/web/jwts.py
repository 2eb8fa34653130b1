"""Taking a JWT of the application's own issuer for a `Caller`."""

import asyncio
from collections.abc import Mapping
from typing import Any

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from jazz_workers.config.jazz_toml_serving import JwtSection
from jazz_workers.errors import ConfigError, InputError
from jazz_workers.web.caller import Caller
from jazz_workers.web.failures import Refusal
from jazz_workers.web.json_paths import text_at, value_at

MIN_SECRET_BYTES = 32
MAX_CLOCK_SKEW_S = 10
JWKS_TIMEOUT_S = 5
RIGHT_PREFIX = "jazz:"
#: The kind of key decides which algorithms count, so that a public key is never taken for a shared secret.
_WITH_A_SECRET = ["HS256", "HS384", "HS512"]
_WITH_A_PUBLIC_KEY = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class Jwts:
    def __init__(self, section: JwtSection, env: Mapping[str, str]) -> None:
        self._section = section
        self._jwks = jwt.PyJWKClient(section.jwks_url, timeout=JWKS_TIMEOUT_S) if section.jwks_url else None
        self._key = _key_in(section.key_env, env) if section.key_env else None
        self._one_fetch = asyncio.Lock()

    async def caller_of(self, token: str) -> Caller:
        """Raises `Refusal`, which says what is wrong with the token."""
        section = self._section
        try:
            key = await self._key_for(token)
            claims = jwt.decode(
                token,
                key,
                _WITH_A_SECRET if isinstance(key, bytes) else _WITH_A_PUBLIC_KEY,
                {"require": ["exp"], "verify_sub": False},
                audience=section.audience,
                issuer=section.issuer,
                leeway=MAX_CLOCK_SKEW_S,
            )
            return self._caller(claims)
        except jwt.PyJWKClientConnectionError as error:
            raise Refusal(503, "jwks_unavailable", "the issuer's keys cannot be fetched; try again") from error
        except (jwt.PyJWTError, TypeError, ValueError) as error:  # A key of another algorithm raises a TypeError.
            raise Refusal(401, "unauthorized", f"the JWT is refused: {error}") from None

    async def _key_for(self, token: str) -> Any:
        if not self._jwks:
            return self._key
        async with self._one_fetch:  # The library has a lock of its own, at which each waiter would hold a thread.
            return await asyncio.to_thread(self._jwks.get_signing_key_from_jwt, token)

    def _caller(self, claims: dict[str, Any]) -> Caller:
        section = self._section
        named = value_at(claims, section.rights_claim)
        words = named if isinstance(named, list) else str(named).split()
        rights = [str(word).removeprefix(RIGHT_PREFIX) for word in words if str(word).startswith(RIGHT_PREFIX)]
        return Caller(
            section.tenant or _claim(claims, section.tenant_claim),
            _claim(claims, section.principal_claim) if section.principal_claim else None,
            can=rights or section.can,
            context=value_at(claims, section.context_claim) if section.context_claim else None,
        )


def _claim(claims: dict[str, Any], name: str) -> str:
    if not (text := text_at(claims, name)):
        raise InputError(f"it has no claim {name}")
    return text


def _key_in(variable: str, env: Mapping[str, str]) -> object:
    text = env.get(variable, "").strip()
    if text.startswith("-----"):
        try:
            return load_pem_public_key(text.replace("\\n", "\n").encode())
        except ValueError:
            raise ConfigError(f"{variable} is not a public key in PEM, which begins -----BEGIN PUBLIC KEY") from None
    if len(text.encode()) < MIN_SECRET_BYTES:
        raise ConfigError(f"{variable} must hold a public key in PEM, or a secret of {MIN_SECRET_BYTES} bytes or more")
    return text.encode()
