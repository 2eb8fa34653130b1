"""Whether a model call may start. One script (`store/admission/admit_model_call.lua`) decides it, by these rules:

1. Every budget counts: the run's own, each ancestor's, the daily ones of the fleet, the agents and the principal,
   and the tenant's daily and monthly ones.
2. A call that one of them could not pay for, even with nothing else in flight, ends the run as `budget_exceeded`.
3. A call that is short of money only because other calls have reserved it waits in line until they settle.
4. A call waits while its model is paused for the whole fleet, or is at its concurrency limit.
5. Otherwise it gets its permit and all its reservations together, and its reply is limited to what was reserved,
   unless that is all that the model can write.

Where no budget or limit applies, only the first call under a claim asks. Later ones skip that round trip, and their
commit is refused if a pause, an allowance or a tenant's budget has appeared since.
"""

from typing import assert_never

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.billing.budget import Quote
from jazz_workers.core.billing.budget_pressure import pressure_on
from jazz_workers.core.billing.money import to_usd
from jazz_workers.core.journal.entries import ModelFailed
from jazz_workers.core.model.profile import ModelProfile
from jazz_workers.core.run.endings import end_between_steps, failure
from jazz_workers.core.tenants import unqualified
from jazz_workers.models.interface import ModelError
from jazz_workers.runtime.journal_writer import JournalWriter
from jazz_workers.runtime.services import Services
from jazz_workers.runtime.steps import Plan, Throttled
from jazz_workers.store.admission.permits import Admitted, MustWait, OverBudget, Unpriced


async def plan_attempt(services: Services, journal: JournalWriter, run: AgentState, quote: Quote) -> Plan | Throttled:
    profile = quote.profile
    if run.prepared and run.prepared.advice_uses:
        await journal.flush()
    if not quote.for_summary and (advice := await services.advisor.before_request(run, quote.tokens)):
        return Plan(tuple(advice))  # The driver then builds the request again, without what the advice took out.
    if journal.unrestricted_model == profile.name:
        return _start(run, quote, Admitted())._replace(unadmitted=profile.name)

    await journal.flush()
    concurrency = services.settings.model(profile.name).concurrency
    answer = await services.admission.admit(journal.fence, quote, concurrency)
    match answer:
        case Admitted(output_tokens):
            journal.unrestricted_model = None if concurrency or output_tokens else profile.name
            return _start(run, quote, answer)
        case MustWait(until_ms, is_soon):
            return Throttled(until_ms, is_soon)
        case Unpriced():
            return Plan((await _why_unpriced(services, profile),))
        case OverBudget(account):
            error = f"the next model call would pass {_describe_budget(answer, run)}"
            return Plan(end_between_steps(run, failure(run, "budget_exceeded", error, budget_of=account.key)))
        case _:
            assert_never(answer)


async def _why_unpriced(services: Services, profile: ModelProfile) -> ModelFailed:
    """Return the failure for a model with no price. A mistyped alias has none either, and gets its own failure."""
    try:
        await services.providers.get(services.settings.model(profile.name), brings_key=True)
    except ModelError as error:
        if error.code == "model_unknown":
            return ModelFailed(code=error.code, message=f"{profile.model}: {error.message}")
    fix = "set input_usd_per_mtok and output_usd_per_mtok for it in jazz.toml"
    return ModelFailed(code="model_unpriced", message=f"a dollar budget needs a price for {profile.model}: {fix}")


def _start(run: AgentState, quote: Quote, admitted: Admitted) -> Plan:
    pressure = None if quote.for_summary else pressure_on(run, admitted.used)
    return Plan((quote.start(admitted.output_tokens, pressure),))


def _describe_budget(budget: OverBudget, run: AgentState) -> str:
    amount = f"{budget.limit:,} tokens" if budget.unit == "tokens" else f"${to_usd(budget.limit):g}"
    kind, name = budget.account
    if kind == "run" and name == run.created.run_id:
        return f"the budget of {amount}"
    if kind == "run":
        return f"the budget of {amount} of run {name}"
    if kind == "allowance":
        return f"the {amount} allowed to {name}"
    if kind == "month":
        return f"the monthly budget of {amount} for the tenant {name}, which starts afresh on the 1st, in UTC"
    owner = "the fleet" if kind == "fleet" else f"the {kind} {unqualified(name)}"
    return f"the daily budget of {amount} for {owner}, which starts afresh at midnight UTC"
