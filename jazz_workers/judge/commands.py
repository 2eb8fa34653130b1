"""The judge's opinion on a command that the shell gate calls consequential. It can only make a proposal stricter."""

from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.text import excerpt
from jazz_workers.judge.client import Judge
from jazz_workers.judge.questions import UNSURE, Part, Question

_QUESTION = Question(
    text="What would carrying out `action` do? If it has several parts, answer for the most harmful.",
    options={
        "read_only": "It only looks, lists or prints, and changes nothing anywhere.",
        "reversible": "It changes something, and that can easily be undone.",
        "needs_person": "It publishes, deploys, spends money or affects other people, so a person should decide.",
        "destructive": "It destroys data or infrastructure, and that cannot be undone.",
    },
)
_REASONS = {
    "reversible": "expects it to change something",
    "needs_person": "thinks that a person should decide",
}


def is_consequential(proposal: Proposal) -> bool:
    return proposal.expects.get("verdict") == "consequential"


def is_for_the_judge(judge: Judge, proposal: Proposal) -> bool:
    return bool(judge.section.providers) and judge.section.commands and is_consequential(proposal)


async def classify(judge: Judge, use: e.AdviceUse, run_id: str, call_id: str, action: str) -> e.Advice:
    """Ask the judge what a command would do. If it gives no answer, the verdict is "unsure"."""
    asked = await judge.ask(run_id, [Part({"action": action}, {"effect": _QUESTION})], judge.section.deadline_ms)
    answer = asked.answers.get("effect")
    verdict = answer.choice if answer and answer.choice else UNSURE
    ruling = e.Ruling(subject=excerpt(action, 200), verdict=verdict, probability=asked.probability("effect"))
    return asked.entry(use, [ruling], call_id=call_id)


def tightened(proposal: Proposal, judged: e.Advice) -> Proposal:
    """Return a proposal as strict as the judge's verdict requires. With no clear verdict, a person must decide."""
    [ruling] = judged.rulings

    def stricter(why: str, **change: object) -> Proposal:
        return proposal.model_copy(update=change | {"reason": f"{proposal.reason}, and the judge {why}"})

    if ruling.verdict == "destructive":
        return stricter("found it destructive", blocked=True)
    if ruling.verdict in _REASONS:
        return stricter(_REASONS[ruling.verdict], ask="confirm")
    if (ruling.probability or 0) <= 0.5:
        return stricter(f"gave no answer ({judged.error})" if judged.error else "is unsure", ask="always")
    return proposal
