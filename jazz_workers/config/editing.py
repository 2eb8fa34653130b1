"""Changing a value in `jazz.toml`, and leaving the rest of the file as its owner wrote it."""

from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from jazz_workers.config.jazz_toml import parse_config
from jazz_workers.config.sections import normalize_key
from jazz_workers.config.text_files import read_text, replace_file

Table = MutableMapping[str, Any]


def set_model(path: Path, model: str) -> None:
    def change(document: Table) -> None:
        document[_as_spelled(document, "model")] = model

    _edit(path, change)


def set_allowed(path: Path, service: str, users: list[str]) -> None:
    def change(document: Table) -> None:
        table = document.setdefault(_as_spelled(document, service), tomlkit.table())
        table[_as_spelled(table, "allow")] = [int(user) if user.isdigit() else user for user in users]

    _edit(path, change)


def _edit(path: Path, change: Callable[[Table], None]) -> None:
    document = tomlkit.parse(read_text(path))
    change(document)
    text = document.as_string()
    parse_config(text, path)  # It raises before anything is written.
    replace_file(path, text, mode=path.stat().st_mode)


def _as_spelled(table: Table, key: str) -> str:
    return next((own for own in table if normalize_key(own) == key), key)
