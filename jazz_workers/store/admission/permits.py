"""Permits and reservations, which are taken before a step starts. The commit that records its end gives them back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jazz_workers.config.jazz_toml import BudgetsSection
from jazz_workers.core.billing.accounts import Account, AccountKind
from jazz_workers.core.billing.budget import MIN_USEFUL_OUTPUT_TOKENS, Quote
from jazz_workers.core.billing.money import MTOK, Spend, to_nanousd
from jazz_workers.store.admission.scripts import (
    AcquirePermit,
    AdmitModelCall,
    OpenTicket,
    OutputTerms,
    ReturnPermit,
    TicketStatus,
    Unit,
)
from jazz_workers.store.billing.ledger import amounts_of
from jazz_workers.store.redis.database import Database
from jazz_workers.store.runs.journal_store import Fence, Fenced


@dataclass(frozen=True)
class Admitted:
    #: The tokens that are reserved for the reply, or None if no budget applies.
    output_tokens: int | None = None
    #: The largest share of its own or an ancestor's budget that is gone once this call's input is paid for.
    used: Mapping[Unit, float] = field(default_factory=dict)


@dataclass(frozen=True)
class MustWait:
    #: When the model's pause ends. Without a time, the run waits in line until it gets an offer.
    until_ms: int | None = None
    #: Whether few enough stand before it that its turn may come in a moment.
    is_soon: bool = True


@dataclass(frozen=True)
class OverBudget:
    account: Account
    unit: Unit
    limit: int


@dataclass(frozen=True)
class Unpriced:
    """A budget in dollars applies, and the model has no price."""


class Admission:
    def __init__(self, db: Database, budgets: BudgetsSection) -> None:
        self._db = db
        self._daily = {account.key: to_nanousd(usd) for account, usd in _daily_budgets(budgets).items() if usd}
        each: dict[AccountKind, float | None] = {"user": budgets.each_user, "tenant": budgets.each_tenant}
        self._each = {kind: to_nanousd(usd) for kind, usd in each.items() if usd}

    async def admit(
        self, fence: Fence, quote: Quote, concurrency: int | None
    ) -> Admitted | MustWait | OverBudget | Unpriced:
        """Take a model attempt's permit and reserve its cost, or say why it cannot start."""
        ample, share = quote.appetite
        output = OutputTerms(
            max=quote.max_output_tokens,
            ample=ample,
            min=MIN_USEFUL_OUTPUT_TOKENS,
            share=share,
        )
        if prices := quote.profile.prices:
            output["price"] = prices.at(quote.max_input_tokens).output / MTOK
        reply = await self._db.script(
            AdmitModelCall(
                run=fence.run_id,
                token=fence.token,
                model=quote.profile.name.lower(),
                size=concurrency,
                daily=self._daily,
                each=self._each,
                input={"cost": quote.input_nanousd, "tokens": quote.max_input_tokens},
                output=output,
            )
        )
        match reply["status"]:
            case "admitted":
                return Admitted(reply.get("output_tokens"), reply.get("used", {}))
            case "wait":
                return MustWait(reply.get("until_ms"), _is_soon(reply.get("ahead", 0), concurrency or 1))
            case "exceeded":
                budget = reply["budget"]
                return OverBudget(Account(budget["kind"], budget["name"]), budget["unit"], int(budget["limit"]))
            case "unpriced":
                return Unpriced()
            case "fenced":
                raise Fenced(fence.run_id)

    async def acquire(self, fence: Fence, call_id: str, tool: str, size: int) -> MustWait | None:
        """Take a permit for a tool call. Returns None if it has one, and else the call stands in the tool's line."""
        reply = await self._db.script(
            AcquirePermit(run=fence.run_id, token=fence.token, call=call_id, limit=f"tool:{tool}", size=size)
        )
        if reply["status"] == "fenced":
            raise Fenced(fence.run_id)
        return None if reply["status"] == "taken" else MustWait(is_soon=_is_soon(reply["ahead"], size))

    async def open_ticket(
        self, run_id: str, ticket: str, estimate: Spend, limit: str | None, size: int | None
    ) -> TicketStatus:
        """Take the permit and reserve the cost for one request to the judge."""
        reply = await self._db.script(
            OpenTicket(
                run=run_id,
                ticket=ticket,
                model=estimate.model,
                amounts=amounts_of(estimate),
                limit=limit,
                size=size,
                daily=self._daily,
                each=self._each,
            )
        )
        return reply["status"]

    async def give_back(self, lease: str, run_id: str, call_id: str) -> None:
        """Return the permit that an abandoned call kept while it went on running."""
        await self._db.script(ReturnPermit(worker=lease, run=run_id, holder=f"{run_id}/{call_id}"))


def _is_soon(ahead: int, permits: int) -> bool:
    """Return whether a turn comes within two rounds of a limit's permits."""
    return ahead < 2 * permits


def _daily_budgets(budgets: BudgetsSection) -> dict[Account, float | None]:
    return {
        Account("fleet"): budgets.fleet,
        **{Account("agent", name): usd for name, usd in budgets.agents.items()},
        **{Account("user", name): usd for name, usd in budgets.users.items()},
    }
