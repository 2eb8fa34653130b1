"""The agents and flows that workers' plugins define, so that a client can name one without importing it.

A worker that starts replaces what was there. One that is running only keeps its names alive, so that in a rolling
deploy the old code does not come back. A name that no worker has had for a week is forgotten.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache

from jazz_workers.config.agents import AgentDefinition, PublishedAgent
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.workers.scripts import Publish

KEEP_MS = 7 * 86_400_000


async def publish(db: Database, agents: Collection[PublishedAgent], *, replace: bool) -> None:
    flows = {each.name: each.model_dump_json() for each in agents if each.input_schema is not None}
    others = {each.name: each.model_dump_json() for each in agents if each.input_schema is None}
    await db.script(Publish(are_flows=False, agents=others, replace=replace, keep_ms=KEEP_MS))
    await db.script(Publish(are_flows=True, agents=flows, replace=replace, keep_ms=KEEP_MS))


async def find(db: Database, name: str | None = None, *, flows: bool = False) -> dict[str, AgentDefinition]:
    """Return the agent or the flow with this name. Without a name, or if there is none such, return all of them."""
    table = db.key(Key.published_flows if flows else Key.published)
    named = await db.read("HGET", table, name.encode(errors="replace")) if name else None
    texts: Sequence[bytes] = [named] if named else await db.read("HVALS", table)
    return {agent.name: agent for agent in sorted(map(_definition, texts), key=lambda agent: agent.name)}


@lru_cache(maxsize=256)
def _definition(text: bytes) -> AgentDefinition:
    return PublishedAgent.model_validate_json(text).definition()
