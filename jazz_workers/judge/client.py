"""Asking the judge: first the fleet's cache, and then each provider in turn, within the run's budgets.

A provider's failure never raises. A question that got no answer is simply missing from the answers.
"""

import asyncio
import hashlib
import json
import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jazz_workers.config.jazz_toml_models import JudgeProviderSection
from jazz_workers.config.settings import Settings
from jazz_workers.core.billing.money import Spend
from jazz_workers.core.journal import entries as e
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import excerpt
from jazz_workers.judge.questions import MAX_STATE_CHARS, Answer, Part, Provider, Question, as_text
from jazz_workers.models.catalog.lookup import Catalog
from jazz_workers.models.interface import ModelError
from jazz_workers.models.providers import Providers
from jazz_workers.store.admission.permits import Admission
from jazz_workers.store.billing import ledger
from jazz_workers.store.judge.judge_store import JudgeStore
from jazz_workers.store.judge.tallies import Tallies
from jazz_workers.store.redis.database import Database

log = logging.getLogger(__name__)

SKIP_FOR_S = 30
MAX_PARTS_AT_ONCE = 4
WARM_UP_S = 300  # a local server may have to load its model
TRIAL = Part("The build failed with three errors.", {"q": Question(text="Did the build fail?")})
_REFUSALS = {
    "exceeded": "the run's budget has no room for it",
    "unpriced": "it has no price, and the run has a dollar budget",
    "unowned": "this worker no longer holds the run",
    "busy": "its limit or a budget was taken up by others",
}


@dataclass
class Consultation:
    """The answers that one call of `Judge.ask` got, and what they cost."""

    run_id: str
    tenant: str | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    spends: list[Spend] = field(default_factory=list)
    requests: int = 0
    cached: int = 0
    elapsed_ms: int = 0
    error: str | None = None  # why some part got no answer at all

    def probability(self, question: str) -> float | None:
        return answer.probability if (answer := self.answers.get(question)) else None

    def entry(self, use: e.AdviceUse, rulings: Sequence[e.Ruling], **more: Any) -> e.Advice:
        """Return the journal entry that records these rulings, with the figures of this consultation."""
        counts = {name: getattr(self, name) for name in ("spends", "requests", "cached", "elapsed_ms", "error")}
        return e.Advice(use=use, rulings=tuple(rulings), **counts, **more)


def connect(section: JudgeProviderSection, settings: Settings, providers: Providers, catalog: Catalog) -> Provider:
    """Return the provider that one table of the settings describes."""
    from jazz_workers.judge.chat_model import ModelJudge
    from jazz_workers.judge.jev import Jev

    if section.kind == "jev":
        return Jev(section, settings)
    return ModelJudge(section.model or "", settings, providers, catalog)


class Judge:
    def __init__(self, settings: Settings, db: Database, providers: Providers, catalog: Catalog) -> None:
        self.section = settings.file.judge
        self.store = JudgeStore(db)
        self.tallies = Tallies(db)
        self._settings = settings
        self._db = db
        self._admission = Admission(db, settings.file.budgets)
        self._providers = [connect(section, settings, providers, catalog) for section in self.section.providers]
        self._failed: dict[Provider, tuple[float, str]] = {}  # until when it is skipped, and why

    async def ask(self, run_id: str, parts: Sequence[Part], timeout_ms: int | None = None) -> Consultation:
        """Ask the parts side by side. The timeout applies to each part, and is shared among the providers it tries."""
        consultation = Consultation(run_id, await self.store.tenant_of(run_id))
        began = time.monotonic()
        slots = asyncio.Semaphore(MAX_PARTS_AT_ONCE)

        async def ask_part(part: Part) -> None:
            async with slots:
                await self._ask_part(consultation, part, (timeout_ms or self.section.timeout_ms) / 1000)

        await asyncio.gather(*map(ask_part, parts))
        consultation.elapsed_ms = round((time.monotonic() - began) * 1000)
        return consultation

    async def warm_up(self) -> None:
        """Send the first provider a trial question, so that it loads its model. A failure does not get it skipped."""
        for provider in self._providers[:1]:
            try:
                async with asyncio.timeout(WARM_UP_S):
                    spend = (await provider.answer(TRIAL)).spend or await provider.estimate(TRIAL)
            except (ModelError, TimeoutError) as error:
                log.warning("the judge %s is not ready: %s", provider.name, getattr(error, "message", "no reply"))
            else:
                await ledger.book_overhead(self._db, "judge warm-up", spend)

    async def close(self) -> None:
        await asyncio.gather(*(provider.close() for provider in self._providers))

    async def _ask_part(self, consultation: Consultation, part: Part, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        state = as_text(part.state)
        if len(state) > MAX_STATE_CHARS:
            consultation.error = f"the judge reads up to {MAX_STATE_CHARS:,} characters"
            return None
        digests = _digests(consultation.tenant, state, part.questions)
        found = zip(digests, await self.store.cached(list(digests.values())), strict=True)
        known = {id_: Answer(*json.loads(answer)) for id_, answer in found if answer}
        consultation.answers |= known
        consultation.cached += len(known)
        left = {id_: question for id_, question in part.questions.items() if id_ not in known}
        if not left:
            return None
        reasons = []
        for place, provider in enumerate(self._providers):
            still_to_try = sum(not self._is_skipped(later) for later in self._providers[place + 1 :])
            share_s = (deadline - time.monotonic()) / (1 + still_to_try)
            try:
                return await self._ask_provider(provider, consultation, part._replace(questions=left), digests, share_s)
            except ModelError as error:
                reasons.append(f"{provider.name}: {error.message}")
        consultation.error = excerpt(self._settings.redact("; ".join(reasons)), 400) or "this worker has no judge"

    def _is_skipped(self, provider: Provider) -> bool:
        return provider in self._failed and time.monotonic() < self._failed[provider][0]

    async def _ask_provider(
        self, provider: Provider, consultation: Consultation, part: Part, digests: Mapping[str, str], share_s: float
    ) -> None:
        """Reserve the cost, ask one provider, and book what was spent. Raises `ModelError` if no answer came."""
        if self._is_skipped(provider):
            raise ModelError("judge_skipped", f"skipped, because a moment ago {self._failed[provider][1]}")
        run_id = consultation.run_id
        deadline = asyncio.get_running_loop().time() + share_s
        ticket = f"{run_id}/judge-{secrets.token_hex(6)}"
        late = ModelError("judge_late", f"it did not answer in {format_duration(share_s * 1000)}", maybe_billed=True)
        try:
            estimate = await asyncio.wait_for(provider.estimate(part), share_s)
        except TimeoutError:
            raise self._skip_for_a_while(provider, late) from None
        await self._open_ticket(ticket, run_id, provider, estimate, deadline)
        consultation.requests += 1
        answers: dict[str, Answer] = {}
        try:
            async with asyncio.timeout_at(deadline):
                answers, spend = await provider.answer(part)
            spend = spend or estimate
            failure = None if answers else ModelError("judge_garbled", "its reply could not be read")
        except (ModelError, TimeoutError) as error:
            failure = error if isinstance(error, ModelError) else late
            spend = estimate if failure.maybe_billed else None
        await self.store.close_ticket(run_id, ticket, spend, {digests[n]: json.dumps(a) for n, a in answers.items()})
        consultation.answers |= answers
        if spend:
            consultation.spends.append(spend)
        if answers and len(answers) < len(part.questions):
            log.info("the judge %s answered only %d of %d questions", provider.name, len(answers), len(part.questions))
        if failure:
            raise self._skip_for_a_while(provider, failure)

    async def _open_ticket(
        self, ticket: str, run_id: str, provider: Provider, estimate: Spend, deadline: float
    ) -> None:
        """Take a permit and reserve the estimate. If others hold them, wait until shortly before the deadline."""
        size = self._settings.model(provider.alias).concurrency if provider.alias else None
        while (status := await self._admission.open_ticket(run_id, ticket, estimate, provider.alias, size)) != "open":
            if status != "busy" or asyncio.get_running_loop().time() > deadline - 0.5:
                raise ModelError(f"judge_{status}", _REFUSALS[status])
            await asyncio.sleep(0.05)

    def _skip_for_a_while(self, provider: Provider, error: ModelError) -> ModelError:
        log.warning("the judge %s failed, and is skipped for %ds: %s", provider.name, SKIP_FOR_S, error.message)
        self._failed[provider] = (time.monotonic() + SKIP_FOR_S, error.message)
        return error


def _digests(tenant: str | None, state: str, questions: Mapping[str, Question]) -> dict[str, str]:
    """Return the key under which the answer to each question is cached.

    Tenants share no answers: a quick and free one would tell a tenant what another has asked.
    """
    of_state = hashlib.sha256(state.encode()).digest() + hashlib.sha256((tenant or "").encode()).digest()
    return {id_: hashlib.sha256(of_state + as_text(q).encode()).hexdigest() for id_, q in questions.items()}
