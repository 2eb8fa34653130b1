"""A run's system prompt. Nothing in it changes from one run to the next by itself, so a provider's cache holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jazz_workers.config.agents import persona_prompt
from jazz_workers.config.settings import Settings
from jazz_workers.config.skills import find_skills
from jazz_workers.config.text_files import decode_text, find_in_any_case
from jazz_workers.core.chats import origin_of
from jazz_workers.core.journal.entries import Created
from jazz_workers.core.run.needs import needs_folder
from jazz_workers.errors import ToolError
from jazz_workers.runtime.advisor import Advisor
from jazz_workers.tools.builtin import memory, skills, tool_search
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.workspace import Workspace

MAX_AGENTS_MD_BYTES = 32 * 1024
MAX_WARNINGS = 10
_ABOUT_CALLS = (
    "The calls of one reply run at the same time, except that changes to the same file run in the order given. Make a "
    "call that depends on another in a later reply. An older long result may be replaced by a pointer in square "
    "brackets, which says how to read it again: do that instead of guessing or repeating the call."
)
Tools = Sequence[Tool[..., Any]]


def system_prompt(
    settings: Settings, advisor: Advisor, created: Created, sent: Tools, deferred: Tools
) -> tuple[str, list[str]]:
    """Build the system prompt. Also returns warnings for the operator."""
    if created.agent.tier == "public":  # It learns nothing of this machine, not even the name of a folder.
        return created.agent.instructions, []
    root = Path(created.workspace)
    names = {tool.name for tool in sent}
    has_folder = needs_folder(created)
    guide, warnings = _agents_md(Workspace.at(root, settings)) if has_folder else ("", [])
    if skills.find_skills.name in names:
        warnings += find_skills(settings, root)[1][:MAX_WARNINGS]
    sections = [
        created.agent.instructions,
        f"Your workspace is {root}. Paths are relative to it." if has_folder else "",
        persona_prompt("chat") if origin_of(created) and not created.parent_id else "",
        _ABOUT_CALLS if sent else "",
        memory.PROMPT if memory.view_memory.name in names else "",
        advisor.prompt_section([tool.name for tool in (*sent, *deferred)]),
        tool_search.listing(deferred) if deferred else "",
        guide and f"The workspace's AGENTS.md:\n\n{guide}",
    ]
    return settings.redact("\n\n".join(filter(None, sections))), warnings


def _agents_md(workspace: Workspace) -> tuple[str, list[str]]:
    """Read the workspace's AGENTS.md. Returns its text, and warnings for the operator."""
    try:
        if not (path := find_in_any_case(workspace.root, "AGENTS.md")).is_file():
            return "", []
        if workspace.propose_read(path.name).ask:
            raise ToolError("it leads to a protected file")
        with path.open("rb") as file:
            data = file.read(MAX_AGENTS_MD_BYTES + 1)
    except (OSError, ToolError) as error:
        return "", [f"AGENTS.md is left out: {error}"]
    text = decode_text(data[:MAX_AGENTS_MD_BYTES], "replace").strip()
    if len(data) > MAX_AGENTS_MD_BYTES:
        warning = f"only the first {MAX_AGENTS_MD_BYTES >> 10} KB of AGENTS.md is used"
        return f"{text}\n[The rest is cut off.]", [warning]
    return text, []
