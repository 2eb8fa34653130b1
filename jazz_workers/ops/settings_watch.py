"""Noticing that `jazz.toml` or `secrets.env` has changed, and checking the change before any process gets it."""

import contextlib
import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from jazz_workers.config import secrets_file
from jazz_workers.config.jazz_toml_bridges import SlackSection, TelegramSection
from jazz_workers.config.settings import CHECKED_CONFIG, Settings, load_settings, locations
from jazz_workers.core.chats import BRIDGES
from jazz_workers.errors import ConfigError

log = logging.getLogger(__name__)

SETTLE_S = 0.5  # An editor may empty a file before it writes it.
_ONLY_FOR_BRIDGES = {*TelegramSection.model_fields, *SlackSection.model_fields} - {"workspaces", "transcriber"}

#: The arguments of each process, by its name.
Commands = Mapping[str, tuple[str, ...]]


class Launch(NamedTuple):
    """How one process is started. It is replaced when its `digest` changes."""

    arguments: tuple[str, ...]
    env: Mapping[str, str]
    digest: str


class Plan(NamedTuple):
    settings: Settings
    launches: Mapping[str, Launch]


class SettingsWatch:
    """Children read a copy of the file, so one that restarts while the file is broken still gets what was checked."""

    def __init__(self, env: Mapping[str, str], commands_for: Callable[[Settings], Commands], folder: Path) -> None:
        self._env = env
        self._commands_for = commands_for
        self._folder = folder
        self._taken = self._seen = self._read()
        self._seen_at = time.monotonic()

    def plan(self) -> Plan:
        """Check the settings, and say which processes they call for. Raises `ConfigError`."""
        content, _ = self._taken
        settings = load_settings(self._env)
        copy = self._folder / f"{hashlib.sha256(content).hexdigest()[:16]}.toml"
        copy.write_bytes(content)
        env = {**settings.env, CHECKED_CONFIG: str(copy)}
        commands = self._commands_for(settings)
        return Plan(settings, {name: Launch(args, env, _digest(settings, args)) for name, args in commands.items()})

    def changed_plan(self) -> Plan | None:
        """Return a new plan once for each change. A change that is broken is logged instead."""
        now = self._read()
        if now != self._seen:
            self._seen = now
            self._seen_at = time.monotonic()
        if now == self._taken or time.monotonic() - self._seen_at < SETTLE_S:
            return None
        self._taken = now
        try:
            plan = self.plan()
        except (ConfigError, OSError) as error:
            log.error("the changed settings are not used, and the old ones stay: %s", error)
            return None
        return plan if self._read() == self._taken else None  # If it has been saved again meanwhile, that comes next.

    def _read(self) -> tuple[bytes, bytes]:
        home, config = locations(self._env)
        return _content(config), _content(home / secrets_file.NAME)


def _content(path: Path) -> bytes:
    with contextlib.suppress(OSError):  # If it exists and cannot be read, `load_settings` says so.
        return path.read_bytes()
    return b""


def _digest(settings: Settings, arguments: tuple[str, ...]) -> str:
    """Sum up what a process depends on. Admitting a user, for instance, must not cut a worker's commands short."""
    unread = {service: _ONLY_FOR_BRIDGES for service in BRIDGES if arguments[:2] != ("bridge", service)}
    read = repr((arguments, settings.file.model_dump(exclude=unread), sorted(settings.env.items())))
    return hashlib.sha256(read.encode(errors="replace")).hexdigest()
