"""A tenant's budgets and its cap on runs at once. They are in Redis, so a change holds for the next step."""

from collections.abc import Mapping

from jazz_workers.core.api_models import Budget
from jazz_workers.core.billing.money import to_usd
from jazz_workers.store.billing.ledger import KEPT_DAYS
from jazz_workers.store.redis.database import Database
from jazz_workers.store.tenants.scripts import ForgetSpend, Limit, SetBudget


async def set_budget(db: Database, tenant: str, changes: Mapping[Limit, int | None]) -> Budget:
    """Change the limits that are named, of which None removes one. Returns the budget as it then is."""
    call = SetBudget(tenant=tenant, limits={name: str(limit or "") for name, limit in changes.items()})
    send = db.durable_script if changes else db.script
    while (reply := await send(call))["status"] == "again":
        pass
    limits = {name: int(limit) for name, limit in reply["limits"].items()}
    return Budget(
        tenant=tenant,
        usd_per_day=to_usd(limits["day"]) if "day" in limits else None,
        usd_per_month=to_usd(limits["month"]) if "month" in limits else None,
        runs_at_once=limits.get("runs"),
        spent_today_usd=to_usd(int(reply["spent_today"])),
        spent_this_month_usd=to_usd(int(reply["spent_this_month"])),
        running=reply["running"],
        held_back=reply["held_back"],
    )


async def forget_spend(db: Database, tenant: str) -> None:
    await db.script(ForgetSpend(tenant=tenant, kept_days=KEPT_DAYS))
