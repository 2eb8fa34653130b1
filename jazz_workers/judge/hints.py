"""Suggesting the judge to the model, and counting how that works out. Nothing here asks the judge anything."""

import json
import os
import re
from collections.abc import Collection

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.context.offload import RETRIEVE_TOOL
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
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


def prompt_section(tools: Collection[str]) -> str:
    """Return the part of the system prompt that recommends the judge's tools, if the run has any."""
    lines = [line for tool, line in _PROMPT_LINES.items() if tool in tools]
    return " ".join(["A small, fast judge can save you reading and check your work.", *lines]) if lines else ""


def invitation(uses: Collection[e.AdviceUse], call: e.Call, hits: int) -> e.AdviceUse | None:
    """Return the use of the judge that a finished call invites: a triage of many hits, or a check of an edit."""
    if "triage" in uses and hits >= LARGE_SEARCH_HITS:
        return "triage"
    if "verify" in uses and call.name in _EDITS:
        return "verify"
    return None


def ready_made_triage(run: AgentState, call: e.Call) -> str:
    """Return the line that is added to a large search's result, with a `jev_triage` call ready to be made."""
    arguments = json.dumps({"question": excerpt(task_of(run)["task"], 200), "hits_of": call.id}, ensure_ascii=False)
    return f"\n[To read only what matters, call jev_triage with {arguments}]"


def read_by(run: RunState, state: CallState) -> list[str]:
    """Return the call ids and the resolved paths that a call may have read."""
    workspace = run.created.workspace
    expects = state.started.proposal.expects if state.started else {}
    if state.call.name == RETRIEVE_TOOL:
        return [state.parsed_arguments["tool_call_id"]]
    if state.call.name in ("read_file", "read_pdf"):
        return [f"{workspace}/{expects['path']}"]
    if expects.get("verdict") != "read-only":
        return []
    words = re.findall(r""""([^"]*)"|'([^']*)'|([^\s;&|<>'"]+)""", state.parsed_arguments["command"])
    return [os.path.realpath(os.path.join(workspace, "".join(word))) for word in words[:200]]  # noqa: PTH118
