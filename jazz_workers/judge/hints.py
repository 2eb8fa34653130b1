"""Suggesting the judge to the model, and counting how that works out. Nothing here asks the judge anything."""

import json
import os
import re
from collections.abc import Collection, Iterator

from jazz_workers.config.jazz_toml_models import JudgeSection
from jazz_workers.core.context.offload import RETRIEVE_TOOL
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import excerpt
from jazz_workers.judge.relevance import task_of

LARGE_SEARCH_HITS = 20
_EDITS = ("write_file", "edit_file")
_PROMPT_LINES = {
    "jev_triage": "Before you read many files or hits, let jev_triage pick those that matter.",
    "jev_verify": "Before you say that a change works or a fact holds, check the evidence with jev_verify.",
    "jev_decide": "For many small classifications, use jev_decide.",
    "jev_gate": "Before a risky action, ask jev_gate.",
}


def uses_for(section: JudgeSection, agent: e.Agent, tools: Collection[str]) -> tuple[e.JudgeUse, ...]:
    """Return the uses of the judge that are on for a run with this agent and these tools."""
    uses: dict[e.JudgeUse, bool] = {
        "triage": "jev_triage" in tools,
        "verify": "jev_verify" in tools,
        "trim": section.trim,
        "prune": section.prune and agent.offload == "relevance",
    }
    return tuple(use for use, is_on in uses.items() if is_on and section.providers)


def prompt_section(section: JudgeSection, tools: Collection[str]) -> str:
    """Return the part of the system prompt that recommends the judge's tools, if the run has any."""
    lines = [line for tool, line in _PROMPT_LINES.items() if tool in tools and section.providers and section.prompt]
    return " ".join(["A small, fast judge can save you reading and check your work.", *lines]) if lines else ""


def invitation(run: RunState, call: e.Call, hits: int) -> e.JudgeUse | None:
    """Return the use of the judge that a finished call invites: a triage of many hits, or a check of an edit."""
    uses = run.prepared.judging if run.prepared else ()
    if "triage" in uses and hits >= LARGE_SEARCH_HITS:
        return "triage"
    if "verify" in uses and call.name in _EDITS:
        return "verify"
    return None


def ready_made_triage(run: RunState, call: e.Call) -> str:
    """Return the line that is added to a large search's result, with a `jev_triage` call ready to be made."""
    arguments = json.dumps({"question": excerpt(task_of(run)["task"], 200), "hits_of": call.id}, ensure_ascii=False)
    return f"\n[To read only what matters, call jev_triage with {arguments}]"


def misses(run: RunState, call: e.Call, intent: e.ToolStarted) -> tuple[e.Miss, ...]:
    """Return what a call has read although the judge had dropped it. Each is a sign that the judge was wrong."""
    dropped = run.judging.dropped
    if not dropped:
        return ()
    return tuple(dict.fromkeys(dropped[name] for name in _read_by(run, call, intent) if name in dropped))


def _read_by(run: RunState, call: e.Call, intent: e.ToolStarted) -> Iterator[str]:
    """Yield the call ids and the resolved paths that a call may have read."""
    workspace = run.created.workspace
    expects = intent.proposal.expects
    if call.name == RETRIEVE_TOOL:
        yield call.parsed_arguments["tool_call_id"]
    elif call.name in ("read_file", "read_pdf"):
        yield f"{workspace}/{expects['path']}"
    elif expects.get("verdict") == "read-only":
        words = re.findall(r""""([^"]*)"|'([^']*)'|([^\s;&|<>'"]+)""", call.parsed_arguments["command"])
        yield from (os.path.realpath(os.path.join(workspace, "".join(word))) for word in words[:200])  # noqa: PTH118
