"""Skills. The model finds one, loads it, and then reads its other files, so it pays only for what it opens."""

from functools import partial
from typing import Annotated

from pydantic import Field

from jazz_workers.config import skills
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import run_bounded
from jazz_workers.tools.builtin.files.contents import read_text_file
from jazz_workers.tools.builtin.files.matching import FileSearch
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin
from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.framework.ranking import best_matches
from jazz_workers.tools.workspace import Workspace

MAX_FOUND = 8
MAX_LISTED_FILES = 50
MAX_LISTING_CPU_S = 10


@builtin()
def find_skills(ctx: BuiltinContext, query: Annotated[str, Field(max_length=500)]) -> str:
    """Search for a skill: written know-how for a kind of task. Do this before a task that may have a set way."""
    known = skills.skills_for_the_model(ctx.settings, ctx.workspace)
    found = best_matches(query, {name: skill.description for name, skill in known.items()}, MAX_FOUND)
    lines = [f"{name}: {known[name].description}" for name in found]
    return "\n".join(lines) or f"None matches. There are: {excerpt(', '.join(known), 1000)}"


@builtin()
def load_skill(ctx: BuiltinContext, name: str) -> Returned:
    """Open a skill that find_skills named, and follow it."""
    skill, files = _open(ctx, name)
    listing = partial(FileSearch(files, skill.folder).names, MAX_LISTED_FILES + 1)
    cure = f"the ignore files in {skill.folder} need mending"
    names = run_bounded(listing, ctx, cpu_s=MAX_LISTING_CPU_S, what="listing the skill's files", cure=cure)
    others = [name for name in names if name.lower() != "skill.md"]
    text = skill.body
    if others:
        text += f"\n\n[Its other files, for load_skill_section, in {skill.folder}: {', '.join(others)}]"
    loads = (load_skill_section.spec,) if others and not ctx.tools.is_loaded(load_skill_section.name) else ()
    return Returned("ok", text, loads, pinned_as=f"the skill {skill.name}")


@builtin(deferred=True)
def load_skill_section(ctx: BuiltinContext, name: str, path: str) -> str:
    """Read another file of a skill, by its path in the skill's folder."""
    _, files = _open(ctx, name)
    if files.propose_read(path).ask:
        raise ToolError(f"{path} may hold credentials")
    return read_text_file(files.resolve(path), path)


def _open(ctx: BuiltinContext, name: str) -> tuple[skills.Skill, Workspace]:
    """Return a skill, and its folder as a `Workspace`, so that no path leads out of it."""
    known = skills.skills_for_the_model(ctx.settings, ctx.workspace)
    wanted = name.strip().lower()
    if wanted not in known:
        raise ToolError(f"there is no skill {excerpt(name, 80)!r}{suggestion(wanted, known)}")
    skill = known[wanted]
    return skill, Workspace(skill.folder, own_paths=(ctx.settings.config_path, ctx.settings.home / "workers"))
