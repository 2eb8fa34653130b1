"""Which tool calls may run, which must be approved first, and which are declined."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from jazz_workers.core.choices import Risk as Risk
from jazz_workers.core.value import StoredValue, added_in_format_2

RISKS: tuple[Risk, ...] = get_args(Risk)
_PREFIX = "command_prefix:"


class Proposal(StoredValue):
    """What a call would do, worked out before anything is done."""

    risk: Risk
    #: `confirm` asks a person under any policy, but follows the policy where no one can be asked.
    #: `always` never runs without a person's consent.
    ask: Literal["confirm", "always"] | None = None
    blocked: bool = False  # it never runs, whoever would approve
    repeatable: bool | None = None  # where that depends on the call; else the tool says
    reason: str = ""
    #: What the call takes to be true of the world, such as a file's digest. A repeat after a crash gets the same.
    expects: dict[str, str] = Field(default_factory=dict)
    #: For the person who decides: a diff, a command, or a question.
    preview: str = ""
    choices: tuple[str, ...] = ()
    #: The grants that together cover this call, and that "always" gives. Empty if nothing can cover it.
    grants: tuple[str, ...] = ()
    #: What a person may grant beside those, to cover commands like this one too. Only such a command is covered so.
    wider_grants: tuple[str, ...] = added_in_format_2(())
    #: Whether it may run under any policy, as a change in a chat's scratch folder may. It is still a side effect.
    is_preapproved: bool = added_in_format_2(False)


class PolicyDecision(NamedTuple):
    action: Literal["run", "ask", "decline"]
    reason: str = ""


def command_grant(key: str) -> str:
    return f"execute_command:{key}"


def prefix_grant(beginning: str) -> str:
    return f"{_PREFIX}{beginning}"


def needs_grant(proposal: Proposal, policy: Risk) -> bool:
    return not proposal.is_preapproved and RISKS.index(proposal.risk) > RISKS.index(policy)


def is_covered(tool: str, proposal: Proposal, granted: Collection[str]) -> bool:
    """Return whether grants cover a call.

    A tool may be granted by a glob. A command's key must match exactly, since a command may itself hold a `*`.
    """
    whole_tool = any(fnmatchcase(tool.lower(), grant.lower()) for grant in granted if ":" not in grant)
    prefixes = (grant.removeprefix(_PREFIX) for grant in granted if grant.startswith(_PREFIX) and proposal.wider_grants)
    beginnings = tuple(command_grant(f"{prefix} ") for prefix in prefixes)
    covered = [key in granted or f"{key} ".startswith(beginnings) for key in proposal.grants]
    return whole_tool or (bool(covered) and all(covered))


def rule_on(tool: str, proposal: Proposal, policy: Risk, granted: Collection[str], *, can_ask: bool) -> PolicyDecision:
    """Decide what becomes of a call. No grant lifts a proposal's own demand for a person."""
    if proposal.blocked:
        return PolicyDecision("decline", f"this is never run, because {proposal.reason}. Do not work around that.")
    allowed = not needs_grant(proposal, policy) or (not proposal.ask and is_covered(tool, proposal, granted))
    if can_ask and (proposal.ask or not allowed):
        return PolicyDecision("ask")
    if proposal.ask == "always":
        return PolicyDecision(
            "decline", f"{proposal.reason}. That needs a person's approval, and this run has no one to ask."
        )
    if allowed:
        return PolicyDecision("run")
    return PolicyDecision(
        "decline",
        f"{tool} is {proposal.risk}, and this run's approval policy allows only {policy} calls. Nothing was done. "
        f"Do not work around this; the user can allow it with --approval-policy {proposal.risk}.",
    )
