"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

from jazz_workers.core.billing.accounts import AccountKind
from jazz_workers.store.redis.script import Ok, Reply, Script

Unit = Literal["cost", "tokens"]


class OutputTerms(TypedDict):
    """How many tokens the reply may have at most, would be content with, and needs at least."""

    max: int
    ample: int
    min: int
    share: float  # of what a budget has left, which a call reserves at most once it has `ample`
    price: NotRequired[float]  # in nanousd for a token


class ExceededBudget(TypedDict):
    kind: AccountKind
    name: str
    unit: Unit
    limit: str


class AdmitReply(Reply[Literal["admitted", "wait", "exceeded", "unpriced", "fenced"]], total=False):
    output_tokens: int
    used: dict[Unit, float]
    until_ms: int
    ahead: int  # how many stand before it in line
    budget: ExceededBudget


class AdmitModelCall(Script[AdmitReply], file="admission/admit_model_call.lua"):
    run: str
    token: str | None
    model: str
    size: int | None  # of the model's concurrency limit
    daily: Mapping[str, int]  # account → nanousd
    each: Mapping[AccountKind, int]
    input: Mapping[Unit, int]
    output: OutputTerms


class AcquireReply(Reply[Literal["taken", "wait", "fenced"]], total=False):
    ahead: int  # how many stand before it in line


class AcquirePermit(Script[AcquireReply], file="admission/acquire_permit.lua"):
    run: str
    token: str | None
    call: str
    limit: str
    size: int


class ReturnPermit(Script[Ok], file="admission/return_permit.lua"):
    worker: str
    run: str
    holder: str


TicketStatus = Literal["open", "busy", "exceeded", "unpriced", "unowned"]


class OpenTicket(Script[Reply[TicketStatus]], file="admission/open_ticket.lua"):
    run: str
    ticket: str
    model: str
    amounts: Mapping[str, str]  # the estimate
    limit: str | None
    size: int | None
    daily: Mapping[str, int]
    each: Mapping[AccountKind, int]
