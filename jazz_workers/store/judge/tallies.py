"""Counting how the judge works out: what it was asked, what that saved, and where it was wrong.

These figures are no part of a run's journal, and nothing in a run depends on them. A step that a crash makes a worker
repeat is counted again.
"""

import json
import os
import secrets
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jazz_workers.core.journal import entries as e
from jazz_workers.store.judge.scripts import AddToTally
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key


class _Dropped(NamedTuple):
    """Something that the judge has dropped, or in shadow would have. If the model reads it, that is a miss."""

    use: str
    shadow: bool
    tokens: int  # that were counted as saved
    names: list[str]  # its call's id, its resolved path, or both


class Tallies:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def count_advice(self, run_id: str, advice: e.Advice) -> None:
        if not advice.rulings:
            return
        amounts = {
            "calls": 1,
            "questions": len(advice.rulings),
            "cache_hits": advice.cached,
            "requests": advice.requests,
            "failures": int(advice.error is not None),
            "elapsed_ms": advice.elapsed_ms,
            "cost_nanousd": sum(spend.cost_nanousd or 0 for spend in advice.spends),
            "unpriced": sum(spend.cost_nanousd is None for spend in advice.spends),
            _saving(advice.shadow): sum(ruling.tokens for ruling in advice.drops),
        }
        answered = (ruling for ruling in advice.rulings if ruling.probability is not None)
        logged = [json.dumps([advice.use, advice.shadow, r.subject, r.verdict, r.yes, r.probability]) for r in answered]
        # Another hit in a file, or a second opinion, keeps that file.
        kept = [ruling.path for ruling in advice.rulings if ruling.path and ruling.verdict != e.DROP]
        await self._add(run_id, advice.use, amounts, rulings=logged, dropped=_dropped_by(advice), forget=kept)

    async def count_invitation(self, run_id: str, use: e.AdviceUse) -> None:
        await self._add(run_id, use, {"invited": 1})

    async def count_misses(self, run_id: str, read: Sequence[str]) -> None:
        """Count those of these call ids and resolved paths that the judge had dropped, each only once."""
        names = list(map(os.fsencode, read))
        found = await self._db.ask(lambda redis: redis.hmget(self._db.key(Key.dropped, run_id), names))
        for missed in (_Dropped(*json.loads(text)) for text in set(found) if text):
            amounts = {"misses": 1, _saving(missed.shadow): -missed.tokens}
            await self._add(run_id, missed.use, amounts, forget=missed.names)

    async def _add(
        self,
        run_id: str,
        use: str,
        amounts: Mapping[str, int],
        *,
        rulings: Sequence[str] = (),
        dropped: Mapping[str, str] | None = None,
        forget: Sequence[str] = (),
    ) -> None:
        as_text = {measure: str(amount) for measure, amount in amounts.items()}
        await self._db.script(
            AddToTally(
                run=run_id,
                id=secrets.token_hex(8),
                use=use,
                amounts=as_text,
                rulings=rulings,
                dropped=dropped or {},
                forget=forget,
            )
        )


def _dropped_by(advice: e.Advice) -> dict[str, str]:
    """Return what the advice drops, under each of its names. The blocks of a trimmed output are read again as one."""
    whole = sum(ruling.tokens for ruling in advice.drops)
    dropped: dict[str, str] = {}
    for ruling in advice.drops:
        names = [name for name in (ruling.call_id, ruling.path) if name]
        tokens = whole if advice.use == "trim" else ruling.tokens
        dropped |= dict.fromkeys(names, json.dumps(_Dropped(advice.use, advice.shadow, tokens, names)))
    return dropped


def _saving(shadow: bool) -> str:
    return "would_save" if shadow else "saved"
