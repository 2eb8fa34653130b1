"""Triage: the judge says which files or search hits matter for a question, before any of them is read."""

from collections.abc import Sequence
from typing import NamedTuple

from jazz_workers.core.journal import entries as e
from jazz_workers.core.journal.entries import DROP
from jazz_workers.core.text import excerpt
from jazz_workers.judge.batching import about_each, item_id
from jazz_workers.judge.client import Judge
from jazz_workers.judge.questions import KEEP, UNSURE

MAX_KEPT = 8
MIN_PROBABILITY_TO_KEEP = 0.5


class Candidate(NamedTuple):
    name: str
    about: str = ""  # its hits, or the beginning of its file
    path: str | None = None  # resolved, if it is a file
    tokens: int = 0  # what reading it would cost


async def triage(judge: Judge, run_id: str, call_id: str, question: str, candidates: Sequence[Candidate]) -> e.Advice:
    """Ask about each candidate. The likeliest few are kept, and one that got no answer is ruled unsure."""
    items = [f"{candidate.name}\n{candidate.about}".strip() for candidate in candidates]
    asked = await judge.ask(run_id, about_each({"question": question}, items, "Is {} worth reading for `question`?"))
    probabilities = [asked.probability(item_id(number)) for number in range(len(candidates))]
    verdicts = _verdicts(probabilities)
    # Dropping saves the reading of a file only once, however many hits it has, and only if none of them stays.
    counted = {candidate.path for candidate, verdict in zip(candidates, verdicts, strict=True) if verdict != DROP}
    rulings = []
    for candidate, verdict, probability in zip(candidates, verdicts, probabilities, strict=True):
        rulings.append(
            e.Ruling(
                subject=excerpt(candidate.name, 200),
                verdict=verdict,
                yes=verdict == KEEP,
                probability=probability,
                path=candidate.path,
                tokens=0 if candidate.path in counted else candidate.tokens,
            )
        )
        counted.add(candidate.path)
    return asked.entry("triage", rulings, call_id=call_id, shadow=await judge.store.is_in_shadow("triage"))


def report(judged: e.Advice, candidates: Sequence[Candidate]) -> str:
    """Return the rulings for the model, the likeliest first. Dropped candidates are left out, except in shadow."""
    ranked = sorted(zip(judged.rulings, candidates, strict=True), key=lambda pair: -(pair[0].probability or 0))
    lines = []
    for ruling, candidate in ranked:
        if judged.shadow or ruling.verdict != DROP:
            probability = "-" if ruling.probability is None else f"{ruling.probability:.2f}"
            lines.append(f"{ruling.verdict} {probability} {candidate.name}")
    if left_out := len(ranked) - len(lines):
        lines.append(f"[{left_out} of {len(ranked)} were dropped as less likely to matter.]")
    return "\n".join(lines)


def _verdicts(probabilities: Sequence[float | None]) -> list[str]:
    verdicts = [UNSURE if probability is None else DROP for probability in probabilities]
    likely = {number: p for number, p in enumerate(probabilities) if p is not None and p >= MIN_PROBABILITY_TO_KEEP}
    for number in sorted(likely, key=lambda number: -likely[number])[:MAX_KEPT]:
        verdicts[number] = KEEP
    return verdicts
