"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping
from typing import Literal

from jazz_workers.store.redis.script import Ok, Reply, Script

Limit = Literal["day", "month", "runs"]


class BudgetReply(Reply[Literal["ok", "again"]]):
    limits: Mapping[Limit, str]
    spent_today: str
    spent_this_month: str
    running: int
    held_back: int


class SetBudget(Script[BudgetReply], file="tenants/set_budget.lua"):
    tenant: str
    limits: Mapping[Limit, str]  # An empty text removes one.


class ForgetSpend(Script[Ok], file="tenants/forget_spend.lua"):
    tenant: str
    kept_days: int


class RevokeToken(Script[Ok], file="tenants/revoke_token.lua"):
    id: str
    tenant: str


class PutToken(Script[Reply[Literal["ok", "too_many"]]], file="tenants/put_token.lua"):
    id: str
    tenant: str
    token: str
    expires_at: str | None
    max_tokens: int


class CountReply(Reply[Literal["ok", "too_many"]], total=False):
    wait_ms: int


class CountRequest(Script[CountReply], file="tenants/count_request.lua"):
    caller: str
    per_minute: int
