"""The tools with which an agent keeps notes between conversations. Only an agent that opts in has them."""

from typing import Any

from jazz_workers.config.settings import Settings
from jazz_workers.core.journal.entries import Agent
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import InputError, ToolError
from jazz_workers.store.memory.memory_store import Action, note_name
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

PROMPT = "You have a memory that outlasts this conversation. Look at it with view_memory before you begin."


def _has_memory(settings: Settings, agent: Agent) -> bool:
    return agent.memory or bool({"view_memory", "manage_memory"} & {name.lower() for name in agent.tools or ()})


@builtin(is_offered=_has_memory)
async def view_memory(ctx: BuiltinContext, name: str | None = None) -> str:
    """Read one of your notes, or with no name, list them."""
    notes = await ctx.memory.notes()
    if not name:
        return "\n".join(f"{title}: {excerpt(text, 100)}" for title, text in notes.items()) or "You have no notes yet."
    wanted = name.strip().lower().removesuffix(".md")
    if wanted not in notes:
        raise ToolError(f"there is no note {excerpt(name, 80)!r}{suggestion(wanted, notes)}")
    return notes[wanted]


def _propose_edit(given: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    note_name(given["name"])
    if given["action"] == "replace" and not given["old_text"]:
        raise ToolError("replace needs old_text")
    if given["action"] in ("create", "append") and not given["text"].strip():
        raise ToolError(f"{given['action']} needs text")
    return Proposal(risk="low-risk", grants=("manage_memory",))


@builtin("low-risk", repeatable=True, is_offered=_has_memory, propose=_propose_edit)
async def manage_memory(ctx: BuiltinContext, action: Action, name: str, text: str = "", old_text: str = "") -> str:
    """Keep what will matter in later conversations, in short named notes. `replace` puts text in place of old_text."""
    try:
        await ctx.memory.edit(ctx.idempotency_key, action, name, text, old_text)
    except InputError as error:
        raise ToolError(str(error)) from error
    return f"{'Deleted' if action == 'delete' else 'Saved'} {note_name(name)}."
