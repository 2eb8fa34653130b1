"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping

from jazz_workers.store.redis.script import Ok, Script


class BookOverhead(Script[Ok], file="billing/book_overhead.lua"):
    agent: str
    model: str
    amounts: Mapping[str, str]
    principal: str | None
