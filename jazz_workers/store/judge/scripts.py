"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping, Sequence

from jazz_workers.store.redis.script import Ok, Script


class CloseTicket(Script[Ok], file="judge/close_ticket.lua"):
    run: str
    ticket: str
    amounts: Mapping[str, str] | None  # None if the request cost nothing
    answers: Mapping[str, str]  # by the digest of their question
    keep_ms: int


class AddToTally(Script[Ok], file="judge/tally.lua"):
    run: str
    id: str  # by which a resend is known
    use: str
    amounts: Mapping[str, str]  # by measure
    rulings: Sequence[str]
    dropped: Mapping[str, str]  # by call id and by resolved path
    forget: Sequence[str]  # what no longer counts as dropped
