"""Offering the names that look like one which is not there."""

import difflib
import json
import unicodedata
from itertools import islice
from pathlib import Path

from jazz_workers.errors import ToolError
from jazz_workers.tools.workspace import Workspace

MAX_COMPARED_NAMES = 5000
MAX_OFFERS = 3


def not_found(workspace: Workspace, target: Path, shown: str, otherwise: str = "") -> ToolError:
    """Make the error for a path in the workspace that does not exist."""
    folder = next(parent for parent in target.parents if parent.exists())
    name, *rest = target.relative_to(folder).parts
    can_list = folder.is_dir() and not workspace.is_protected(folder)
    by_look = (
        {_look(entry.name): entry.name for entry in islice(folder.iterdir(), MAX_COMPARED_NAMES)} if can_list else {}
    )
    close = [by_look[look] for look in difflib.get_close_matches(_look(name), by_look, MAX_OFFERS, cutoff=0.8)]
    offers = [_spelled_out(workspace.show(folder.joinpath(entry, *rest)), name) for entry in close]
    return ToolError(f"{shown} does not exist" + (f"; did you mean {' or '.join(offers)}?" if offers else otherwise))


def _look(name: str) -> str:
    """Return a name without its letter case, its accents and its unusual spaces."""
    return "".join(char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char))


def _spelled_out(offer: str, asked: str) -> str:
    """Quote a path, with JSON's escapes for the characters that a model could take for others."""
    unusual = {char for char in offer if not char.isascii() and char not in asked}
    escaped = "".join(json.dumps(char).strip('"') if char in unusual else char for char in offer)
    return f'"{escaped}"'
