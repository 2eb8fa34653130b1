"""What "always" has granted, in a conversation or a lone run. A grant goes to the archive with its scope."""

from collections.abc import Mapping, Sequence

from jazz_workers.core.api_models import Grant
from jazz_workers.core.tenants import qualified, tenant_of, unqualified
from jazz_workers.store.archive.access import Archive
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key


async def grants_in_redis(db: Database, scope: str) -> list[Grant]:
    """Return the grants of a scope that has a run under way, all of which are in Redis by then."""
    [table] = await db.hashes([db.key(Key.grants, scope)])
    return _listed({scope: table})


class Grants:
    def __init__(self, db: Database, archive: Archive) -> None:
        self._db = db
        self._archive = archive

    async def of(self, scope: str | None = None) -> list[Grant]:
        """Return the grants of one conversation or lone run, or of all of them."""
        scopes = [scope] if scope else await self._scopes_in_redis()
        tables = dict(
            zip(scopes, await self._db.hashes([self._db.key(Key.grants, name) for name in scopes]), strict=True)
        )
        if "\0" not in (scope or "") and (cold := await self._archive.open()):
            for name, table in (await cold.grants.of_scopes(scope)).items():
                tables[name] = table | tables.get(name, {})
        return _listed(tables)

    async def revoke(self, grants: Sequence[Grant]) -> None:
        await self._revoke_in_redis(grants)
        if grants and (cold := await self._archive.open()):
            async with cold.writing() as writer:
                for grant in grants:
                    await writer.delete_grant(grant.scope, _field_of(grant))
                await self._revoke_in_redis(grants)  # A new turn may have brought them back before we had the lock.

    async def _revoke_in_redis(self, grants: Sequence[Grant]) -> None:
        for grant in grants:
            await self._db.ask(lambda redis: redis.hdel(self._db.key(Key.grants, grant.scope), _field_of(grant)))  # noqa: B023

    async def _scopes_in_redis(self) -> list[str]:
        return [scope.decode() for scope in await self._db.ask(lambda redis: redis.smembers(self._db.key(Key.granted)))]


def _field_of(grant: Grant) -> str:
    return f"{qualified(grant.tenant, grant.principal)}\n{grant.key}"


def _listed(tables: Mapping[str, Mapping[str, str]]) -> list[Grant]:
    return [
        _grant(scope, field, granted_by)
        for scope, table in sorted(tables.items())
        for field, granted_by in sorted(table.items())
    ]


def _grant(scope: str, field: str, granted_by: str) -> Grant:
    owner, _, key = field.partition("\n")
    return Grant(scope=scope, principal=unqualified(owner), tenant=tenant_of(owner), key=key, granted_by=granted_by)
