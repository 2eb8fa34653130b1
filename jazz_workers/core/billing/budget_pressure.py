"""Telling the model that a limit is near, while it can still finish well."""

from collections.abc import Mapping
from typing import Literal

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.journal.entries import Pressure
from jazz_workers.core.model.request import Message

CONSOLIDATE_AT = 0.7
FINISH_AT = 0.9
NUDGE_TOKENS = 50  # at most

_NAMES = {"iterations": "steps", "cost": "budget", "tokens": "token budget", "time": "time"}


def pressure_on(run: AgentState, budgets_used: Mapping[Literal["cost", "tokens"], float]) -> Pressure | None:
    """Return the limit that the run is nearest to, if it is near enough for the model to be told.

    `budgets_used` has shares from 0 to 1. Budgets are shared with the run's family, so only the store knows them.
    """
    limits = run.limits
    used = {
        "iterations": (run.iterations + 1) / limits.max_iterations,
        "time": run.worked_ms / limits.timeout_ms if limits.timeout_ms else 0,
    }
    limit, share = max([*used.items(), *budgets_used.items()], key=lambda pair: pair[1])
    return Pressure.model_validate({"limit": limit, "final": share >= FINISH_AT}) if share >= CONSOLIDATE_AT else None


def with_nudge(messages: list[Message], pressure: Pressure | None) -> list[Message]:
    return [*messages, {"role": "user", "content": nudge(pressure)}] if pressure else messages


def nudge(pressure: Pressure) -> str:
    """Write the message that tells the model so. It holds no counter, so a request that is sent again is the same."""
    what = _NAMES[pressure.limit]
    if pressure.final:
        return f"[You have used nearly all your {what}. Write your final answer now, and say what is left undone.]"
    return f"[You have used most of your {what}. Consolidate: finish what matters most, and begin nothing new.]"
