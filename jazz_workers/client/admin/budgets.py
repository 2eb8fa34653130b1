"""The budgets of a principal that are not in the settings, and which budget stopped a run."""

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import scoped_connection_of, session_of
from jazz_workers.core.billing.money import to_nanousd
from jazz_workers.core.journal.entries import RunLimits
from jazz_workers.store.billing import ledger


async def set_allowance(client: AsyncClient, principal: str, limit_usd: float | None, *, spent_usd: float) -> None:
    """Cap what a principal's runs may cost in all, counting `spent_usd` as gone. No limit removes the cap."""
    session = await session_of(client)
    limit_nanousd = to_nanousd(limit_usd) if limit_usd else None
    await ledger.set_total_budget(session.db, principal, limit_nanousd, to_nanousd(spent_usd))


async def set_daily_budget(client: AsyncClient, principal: str, usd: float) -> None:
    """Cap what a principal of this client's tenant may spend in a day."""
    scope, connection = scoped_connection_of(client)
    await ledger.set_daily_budget((await connection.session()).db, scope.stored_principal(principal), to_nanousd(usd))


async def own_budget_that_stopped(client: AsyncClient, run_id: str) -> RunLimits | None:
    """Return a run's limits if its own budget stopped it, and None if nothing did or one that it shares did."""
    session = await session_of(client)
    state = (await session.journals.load(run_id)).state
    return state.limits if state.ended and state.ended.passed_own_budget(run_id) else None
