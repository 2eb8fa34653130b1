"""What a run needs of a worker: a folder, and code. A worker that lacks either leaves the run to others."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from jazz_workers.core.journal import entries as e

#: The built-in tools that read or change the workspace.
FOLDER_TOOLS = frozenset(
    {"read_file", "ls", "find", "grep", "stat", "read_pdf", "write_file", "edit_file", "mkdir", "mv", "cp", "rm"}
    | {"execute_command", "find_skills", "load_skill", "load_skill_section", "jev_triage", "jev_gate", "send_file"}
)


class Need(NamedTuple):
    kind: Literal["tool", "hook", "agent", "flow"]
    name: str
    agent: str  # whose `Agent` object may bring it


def code_needed_by(agent: e.Agent) -> list[Need]:
    return [
        *(Need("tool", name, agent.name) for name in agent.tool_objects),
        *(Need("hook", hook.name, hook.agent) for hook in agent.hooks),
        *(Need("agent", name, name) for name in agent.agent_objects),
        *([Need("flow", agent.name, agent.name)] if agent.is_flow else []),
    ]


def needs_folder(created: e.Created) -> bool:
    agent = created.agent
    if not created.workspace_is_implied or agent.tools is None:
        return True
    globs = [glob.lower() for glob in agent.tools if glob not in agent.tool_objects]
    return any(fnmatchcase(name, glob) for glob in globs for name in FOLDER_TOOLS)
