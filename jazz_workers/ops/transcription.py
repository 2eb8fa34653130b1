"""Turning a chat's voice notes into text, and booking what that costs."""

import asyncio
import logging

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.settings import Settings
from jazz_workers.core.billing.accounts import Account
from jazz_workers.core.billing.money import Spend, Usage, to_nanousd
from jazz_workers.errors import TryLater, Undeliverable
from jazz_workers.models.catalog.litellm_table import litellm_row
from jazz_workers.models.interface import ModelError, Transcript
from jazz_workers.models.providers import Providers
from jazz_workers.store.billing import ledger
from jazz_workers.store.redis.database import Database

log = logging.getLogger(__name__)

TIMEOUT_S = 300  # The chat's later messages wait for it.


async def transcribe(
    db: Database, settings: Settings, model: str, *, name: str, audio: bytes, seconds: float, principal: str
) -> str:
    """Raises `TryLater` or `Undeliverable`, with words for the chat. `seconds` is the length that the chat gave."""
    await _check_budgets(db, settings, principal)
    section = settings.model(model)
    try:
        async with asyncio.timeout(TIMEOUT_S):
            transcript = await Providers(settings).transcribe(section, name, audio)
    except TimeoutError:
        raise Undeliverable("transcribing it took too long") from None
    except ModelError as error:
        log.warning("a recording could not be transcribed: model=%s %s", model, settings.redact(error.message))
        if error.code == "model_unavailable":
            raise TryLater("the transcription service does not answer") from error
        if error.code == "model_unknown":
            raise Undeliverable("my settings name a transcriber that does not exist; tell this bot's owner") from error
        raise Undeliverable("the transcription service refused it, and the bridge's log tells its owner why") from error
    cost_usd = await asyncio.to_thread(_cost_usd, section, transcript, seconds)
    spend = Spend(usage=Usage(), cost_nanousd=None if cost_usd is None else to_nanousd(cost_usd), model=section.model)
    await ledger.book_overhead(db, "transcriber", spend, principal)
    return transcript.text.strip()


async def _check_budgets(db: Database, settings: Settings, principal: str) -> None:
    budgets = settings.file.budgets
    daily = {
        Account("fleet"): budgets.fleet,
        Account("user", principal): budgets.users.get(principal, budgets.each_user),
    }
    for account, usd in daily.items():
        if usd and await ledger.spent_today(db, account.key) >= to_nanousd(usd):
            raise Undeliverable("today's budget is used up, until midnight UTC")


def _cost_usd(section: ModelSection, transcript: Transcript, seconds_by_chat: float) -> float | None:
    """The settings' own price comes first. With no price, or no length to apply it to, the cost is unknown."""
    seconds = transcript.seconds or seconds_by_chat
    if section.input_usd_per_minute is not None:
        return section.input_usd_per_minute * seconds / 60 if seconds or not section.input_usd_per_minute else None
    listed_usd = litellm_row(section.known_as).get("input_cost_per_second", 0) * seconds
    return transcript.cost_usd or listed_usd or None
