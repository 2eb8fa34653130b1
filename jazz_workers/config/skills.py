"""Finding skills: folders with a `SKILL.md`, in the Agent Skills format."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from jazz_workers.config.agent_file import AGENT_KEYS
from jazz_workers.config.front_matter import split_front_matter
from jazz_workers.config.sections import normalize_key
from jazz_workers.config.settings import Settings
from jazz_workers.config.text_files import find_in_any_case, read_text
from jazz_workers.config.trust import is_trusted
from jazz_workers.errors import ConfigError

#: Of two skills with the same name, the one in the earlier folder is used.
WORKSPACE_FOLDERS = (".jazz/skills", ".agents/skills", "skills")
BUILT_IN = Path(__file__).parent.parent / "skills"
MAX_SKILLS = 1000  # in one folder
MAX_FOLDERS = 5000
MAX_CATEGORIES = 4  # one inside the other
MAX_DESCRIPTION_CHARS = 1024
_NAME = re.compile(r"[\w-]{1,64}")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str
    is_only_for_people: bool = False


def find_skills(settings: Settings, workspace: Path) -> tuple[dict[str, Skill], list[str]]:
    """Return the skills by name, and a warning for each one that is broken.

    Only a trusted workspace's skills take the place of other skills of the same name.
    """
    # Each folder comes with the one that links in it may not leave, if there is such a one.
    own: list[tuple[Path, Path | None]] = [(BUILT_IN, None), (find_in_any_case(settings.home, "skills"), None)]
    local = [(workspace / name, workspace) for name in reversed(WORKSPACE_FOLDERS)]
    folders = [*own, *local] if is_trusted(settings, workspace) else [*local, *own]
    skills: dict[str, Skill] = {}
    warnings: list[str] = []
    for folder, boundary in folders:
        skills |= _by_name(list(_skills_in(folder, boundary, warnings)), warnings)
    return dict(sorted(skills.items())), warnings


def skills_for_the_model(settings: Settings, workspace: Path) -> dict[str, Skill]:
    skills, _ = find_skills(settings, workspace)
    return {name: skill for name, skill in skills.items() if not skill.is_only_for_people}


def _skills_in(folder: Path, boundary: Path | None, warnings: list[str]) -> Iterator[Skill]:
    for path in _files_in(folder, boundary, warnings):
        try:
            if boundary and not path.resolve().is_relative_to(boundary):
                raise ConfigError(f"{path} leads out of the workspace")
            yield _read(path, path.stat().st_mtime_ns)
        except (ConfigError, OSError, RecursionError) as error:
            warnings.append(f"a skill is left out: {error}")


def _by_name(skills: list[Skill], warnings: list[str]) -> dict[str, Skill]:
    """Of twins, one keeps the name: that in a folder of that name, or else the last. Others take their folders'."""
    named = {skill.name: skill for skill in sorted(skills, key=lambda skill: skill.folder.name.lower() == skill.name)}
    for twin in (skill for skill in skills if named[skill.name].folder != skill.folder):
        clash = f"{twin.folder} and {named[twin.name].folder} are both the skill {twin.name}"
        others = map(_plain_name, (twin.folder.name, f"{twin.folder.parent.name}-{twin.folder.name}"))
        if name := next((name for name in others if name not in named and _NAME.fullmatch(name)), None):
            named[name] = replace(twin, name=name)
        warnings.append(f"{clash}, so the first is {f'called {name}' if name else 'left out'}")
    return named


def _files_in(top: Path, boundary: Path | None, warnings: list[str]) -> list[Path]:
    """Return the `SKILL.md` of each folder below one. A folder that has none is a category, and is looked into."""
    found: list[Path] = []
    waiting = deque([(top, 0)])
    for _ in range(MAX_FOLDERS):
        if not waiting or len(found) == MAX_SKILLS:
            break
        folder, depth = waiting.popleft()
        try:
            if depth and (path := find_in_any_case(folder, "SKILL.md")).is_file():
                found.append(path)
            elif depth <= MAX_CATEGORIES and not (depth and _is_no_category(folder, boundary)):
                waiting += [(entry, depth + 1) for entry in sorted(folder.iterdir()) if entry.is_dir()]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            warnings.append(f"the skills in {folder} are left out: {error.strerror}")
    if waiting:
        warnings.append(f"some of {top} is left out: it may have {MAX_SKILLS:,} skills in {MAX_FOLDERS:,} folders")
    return found


def _is_no_category(folder: Path, boundary: Path | None) -> bool:
    leads_out = boundary is not None and not folder.resolve().is_relative_to(boundary)
    return leads_out or folder.name in (".git", ".venv", "node_modules", "__pycache__")


def _plain_name(name: str) -> str:
    return "-".join(unicodedata.normalize("NFC", name).lower().replace(":", " ").split())


@lru_cache(maxsize=2 * MAX_SKILLS)
def _read(path: Path, changed_ns: int) -> Skill:
    """Read a skill. `changed_ns` is only part of the cache's key, so that an edited file is read again."""
    data, body = split_front_matter(path, read_text(path), AGENT_KEYS)
    keys = {normalize_key(str(key)): value for key, value in data.items()}
    name = _plain_name(str(keys.get("name") or path.parent.name))
    description = keys.get("description")
    if not _NAME.fullmatch(name):
        raise ConfigError(f"{path}: a skill's name is up to 64 letters, digits or dashes")
    if not (isinstance(description, str) and description.strip()):
        raise ConfigError(f"{path}: its front matter needs a description, by which the model finds it")
    is_only_for_people = str(keys.get("disablemodelinvocation", False)).lower() not in ("false", "no")
    description = " ".join(description.split())[:MAX_DESCRIPTION_CHARS]
    return Skill(name, description, path.parent.resolve(), body.strip(), is_only_for_people)
