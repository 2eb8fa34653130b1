"""Beginning an evaluation in a folder, or finding the one that was begun there."""

import secrets
from pathlib import Path

from pydantic import Field

from jazz_workers.config.agents import is_agent_path
from jazz_workers.core.api_models import Report
from jazz_workers.errors import InputError
from jazz_workers.evals.files import load, save
from jazz_workers.evals.suite import Suite

DEFAULT_TRIES = 3


class Plan(Report):
    """What must stay the same for an evaluation to go on."""

    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    suite: str
    digest: str
    tries: int
    agent: str | None
    model: str | None


def begin_or_continue(
    folder: Path, suite_path: Path, suite: Suite, *, tries: int | None, agent: str | None, model: str | None
) -> Plan:
    """Return the plan in a folder, or write a new one. The suite, and each flag that is given, must agree with it."""
    wanted = Plan(
        suite=str(suite_path),
        digest=suite.digest,
        tries=tries or DEFAULT_TRIES,
        agent=_resolve_agent(agent, Path.cwd()) or _resolve_agent(suite.agent, suite_path.parent),
        model=model or suite.model,
    )
    begun = load(Plan, folder / "plan.json")
    if begun is None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder, and holds no evaluation")
        folder.mkdir(parents=True, exist_ok=True)
        return save(wanted, folder / "plan.json")
    if begun.digest != wanted.digest:
        raise _conflict(folder, "a suite that has changed since")
    for flag, given in {"tries": tries, "agent": agent, "model": model}.items():
        if given and getattr(begun, flag) != getattr(wanted, flag):
            raise _conflict(folder, f"another --{flag}")
    return begun.model_copy(update={"suite": wanted.suite})


def _conflict(folder: Path, what: str) -> InputError:
    return InputError(f"the evaluation in {folder} was begun with {what}; choose a new --out")


def _resolve_agent(agent: str | None, folder: Path) -> str | None:
    """Take the path of an agent's file as relative to `folder`. A name stays as it is."""
    if agent and is_agent_path(agent):
        return str(folder / Path(agent).expanduser())
    return agent
