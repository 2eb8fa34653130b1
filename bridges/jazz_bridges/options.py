"""The settings that `jazz-workers bridge` hands to a bridge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from jazz_bridges.engine import Engine
from jazz_workers import AsyncClient, RunSummary


class Labels(Protocol):
    """The words that every surface of Jazz Workers uses for a run's state and its cost."""

    def wait_label(self, run: RunSummary) -> str | None:
        """Say what a run is waiting for. Returns None if it is running or has finished."""

    def cost_of(self, run: RunSummary) -> str: ...

    def total_cost(self, parts: Sequence[RunSummary]) -> str: ...


class ChatOptions(NamedTuple):
    agent: str | None = None
    workspace: Path | None = None


@dataclass(frozen=True)
class Options:
    """A bridge's table in `jazz.toml`, with its defaults filled in."""

    workspaces: Path  # where each chat has a scratch folder
    workspace: Path | None
    chats: Mapping[str, ChatOptions]
    transcriber: str | None
    allow: Sequence[str]
    approvers: Sequence[str] | None
    agent: str | None
    agents: Sequence[str]
    models: Sequence[str]
    messages_per_minute: int
    max_file_mb: int
    api_base: str | None
    labels: Labels
    engine_for: Callable[[AsyncClient], Engine]
