"""Translating the front matter of an agent file that was written for Claude Code."""

import difflib
import logging
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from jazz_workers.config.sections import normalize_key

log = logging.getLogger(__name__)

#: These name no provider. One that is not an alias in the settings means the default model.
MODEL_WORDS = ("inherit", "sonnet", "opus", "haiku")
_TOOLS = {
    "Read": ["read_file"],
    "NotebookRead": ["read_file"],
    "Write": ["write_file"],
    **{name: ["edit_file"] for name in ("Edit", "MultiEdit", "NotebookEdit")},
    **{name: ["execute_command"] for name in ("Bash", "BashOutput", "KillBash", "KillShell")},
    "Glob": ["find"],
    "Grep": ["grep"],
    "LS": ["ls"],
    "WebFetch": ["web_fetch"],
    "WebSearch": ["web_search"],
    **{name: ["spawn_subagent"] for name in ("Task", "Agent")},
    **{name: ["manage_todos"] for name in ("TodoWrite", "TodoRead", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet")},
    "AskUserQuestion": ["ask_user_question"],
    "Skill": ["find_skills", "load_skill", "load_skill_section"],
}
_TOOLS_IN_LOWER_CASE = {name.lower(): ours for name, ours in _TOOLS.items()}
_RENAMED = {"maxturns": "max_iterations", "allowedtools": "tools"}
#: These only describe an agent, so leaving them out changes nothing.
_LABELS = {"color", "emoji", "icon", "category", "tags", "version", "author", "license", "displayname"}
_OWN_TO_CLAUDE_CODE = {"permissionmode", "disallowedtools", "mcpservers", "skills", "effort", "isolation", *_RENAMED}


def translated(path: Path, data: dict[Any, Any], our_keys: Collection[str]) -> dict[Any, Any]:
    """Return the keys as ours. A file with no sign of Claude Code is left as it is, so that a slip is an error."""
    given = {normalize_key(str(key)): value for key, value in data.items()}
    tools = _names_in(given.get("tools", given.get("allowedtools")))
    has_their_tools = any(map(_is_their_tool, tools))
    has_their_model = str(given.get("model")).lower() in MODEL_WORDS
    if not (has_their_tools or has_their_model or given.keys() & (_LABELS | _OWN_TO_CLAUDE_CODE)):
        return data
    ours = set(map(normalize_key, our_keys))
    kept = {}
    ignored = []
    for key, value in data.items():
        plain = normalize_key(str(key))
        if _has_no_meaning_here(plain, value, ours):
            ignored.append(str(key))
        elif plain not in (*_LABELS, "disallowedtools"):
            kept["tools" if plain == "tools" else _RENAMED.get(plain, key)] = value
    if has_their_tools or tools == ["*"]:
        kept["tools"] = _as_ours(tools)
        ignored += [f"the rule in {name}" for name in tools if "(" in name]
    if denied := _as_ours(_names_in(given.get("disallowedtools"))):
        allowed = _as_ours(list(_TOOLS) if "tools" not in kept or tools == ["*"] else tools)
        kept["tools"] = [name for name in allowed if not any(_overlap(name, other) for other in denied)]
    if ignored:
        log.warning("%s: ignoring %s, which we have no setting for", path, ", ".join(ignored))
    return kept


def _has_no_meaning_here(key: str, value: Any, ours: set[str]) -> bool:
    """A key that is nearly one of ours is kept, to be refused as a slip."""
    if key == "hooks":
        return isinstance(value, dict)
    if key == "memory":
        return value in ("user", "project", "local")
    is_read = key in (*ours, *_LABELS, *_RENAMED, "disallowedtools")
    return not is_read and (key in _OWN_TO_CLAUDE_CODE or not difflib.get_close_matches(key, ours, cutoff=0.8))


def _names_in(value: Any) -> list[str]:
    """Split `Read, Bash(git diff:*)` into its entries."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    if text.strip().lower() in ("all", "all tools"):
        return ["*"]
    return re.findall(r"[^\s,()]+(?:\([^()]*\))?", text)


def _is_their_tool(entry: str) -> bool:
    """In lower case, only `bash` counts, since `read` or `task` may be a plugin's tool."""
    name = entry.partition("(")[0]
    return name in _TOOLS or name.lower() == "bash" or name.startswith("mcp__")


def _as_ours(entries: list[str]) -> list[str]:
    return list(dict.fromkeys(name for entry in entries for name in _our_names(entry.partition("(")[0])))


def _our_names(name: str) -> Iterator[str]:
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        yield f"mcp_{re.sub(r'[^a-z0-9*]+', '-', server.lower())}_{tool or '*'}"
    else:
        yield from _TOOLS_IN_LOWER_CASE.get(name.lower(), [name])


def _overlap(one: str, other: str) -> bool:
    """A glob that may include a denied tool is dropped whole, since a list of tools has no way to except one."""
    return fnmatchcase(one.lower(), other.lower()) or fnmatchcase(other.lower(), one.lower())
