"""The keys of `jazz.toml`, with their defaults and bounds. The larger tables are in `jazz_toml_*.py`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from jazz_workers.config.field_types import (
    Count,
    Dollars,
    DurationMs,
    KeepMs,
    Lowercase,
    LowercaseKeys,
    Name,
    Names,
    Number,
    Zone,
)
from jazz_workers.config.jazz_toml_bridges import People, SlackSection, TelegramSection
from jazz_workers.config.jazz_toml_models import JudgeSection, ModelSection
from jazz_workers.config.jazz_toml_serving import Endpoints, ServeSection, TenantsSection, Webhooks
from jazz_workers.config.jazz_toml_tools import McpSection, ShellSection, UndoSection, WebSection
from jazz_workers.config.sections import Section, parse_toml
from jazz_workers.config.text_files import read_text
from jazz_workers.core.journal.entries import OnMessage

MAX_CONCURRENCY = 2000


class RunsSection(Section):
    keep_ms: KeepMs = Field(30 * 86_400_000, alias="keep")
    no_worker_after_ms: DurationMs = Field(300_000, alias="no_worker_after")


class ArchiveSection(Section):
    #: With None, only the embedded Redis has an archive. With false, none has.
    url: str | Literal[False] | None = Field(None, repr=False)
    after_ms: DurationMs = Field(3_600_000, alias="after")


class ApprovalsSection(Section):
    expire_after_ms: DurationMs = Field(86_400_000, alias="expire_after")


class SubagentsSection(Section):
    max_iterations: Count = 30
    timeout_ms: DurationMs = Field(1_800_000, alias="timeout")
    max_depth: Annotated[int, Number, Field(ge=0, le=10)] = 3
    max_children: Annotated[int, Number, Field(ge=0, le=1000)] = 50


class ConversationsSection(Section):
    keep_ms: KeepMs = Field(90 * 86_400_000, alias="keep")
    on_message: Annotated[OnMessage, Lowercase] = "steer"


class TimeSection(Section):
    timezone: Zone | None = None
    max_sleep_ms: DurationMs = Field(30 * 86_400_000, alias="max_sleep")
    max_ahead_ms: DurationMs = Field(366 * 86_400_000, alias="max_ahead")
    max_reminders: Annotated[int, Number, Field(ge=0, le=1000)] = 50
    max_wake_triggers: Annotated[int, Number, Field(ge=0, le=1000)] = 10
    max_routines: Annotated[int, Number, Field(ge=0, le=1000)] = 20
    max_wakes_in_a_row: Count = 10


class PeersSection(Section):
    name: Name | None = None
    wait_ms: DurationMs = Field(3_600_000, alias="wait")


class BudgetsSection(Section):
    """Each budget is in dollars for one day, which begins at midnight UTC."""

    fleet: Dollars | None = None
    each_user: Dollars | None = None
    each_tenant: Dollars | None = None  # that has no daily budget of its own
    users: dict[str, Dollars] = Field(default_factory=dict)
    agents: Annotated[dict[str, Dollars], LowercaseKeys] = Field(default_factory=dict)


class WorkerSection(Section):
    concurrency: Annotated[int, Number, Field(gt=0, le=MAX_CONCURRENCY)] = 32
    grace_ms: DurationMs = Field(25_000, alias="grace")
    lease_ms: DurationMs = Field(10_000, alias="lease", ge=1000)
    presence: bool = True
    time_slice_ms: DurationMs = Field(30_000, alias="time_slice")
    max_abandoned_calls: Annotated[int, Number, Field(gt=0, le=10_000)] = 32


class EmbeddedSection(Section):
    idle_ms: DurationMs = Field(300_000, alias="idle")


class ConfigFile(Section):
    """The whole of `jazz.toml`. Every part is optional."""

    model: Name | None = None
    plugins: Names = ()
    durability: Annotated[Literal["default", "strict"], Lowercase] = "default"
    models: Annotated[dict[str, ModelSection], LowercaseKeys] = Field(default_factory=dict)
    limits: Annotated[dict[str, Count], LowercaseKeys] = Field(default_factory=dict)
    budgets: BudgetsSection = Field(default_factory=BudgetsSection)
    approvals: ApprovalsSection = Field(default_factory=ApprovalsSection)
    subagents: SubagentsSection = Field(default_factory=SubagentsSection)
    conversations: ConversationsSection = Field(default_factory=ConversationsSection)
    runs: RunsSection = Field(default_factory=RunsSection)
    archive: ArchiveSection = Field(default_factory=ArchiveSection)
    worker: WorkerSection = Field(default_factory=WorkerSection)
    embedded: EmbeddedSection = Field(default_factory=EmbeddedSection)
    shell: ShellSection = Field(default_factory=ShellSection)
    undo: UndoSection = Field(default_factory=UndoSection)
    web: WebSection = Field(default_factory=WebSection)
    mcp: Annotated[dict[str, McpSection], LowercaseKeys, Field(max_length=100)] = Field(default_factory=dict)
    time: TimeSection = Field(default_factory=TimeSection)
    peers: PeersSection = Field(default_factory=PeersSection)
    serve: ServeSection = Field(default_factory=ServeSection)
    tenants: TenantsSection = Field(default_factory=TenantsSection)
    webhooks: Webhooks = Field(default_factory=dict)
    deliver: Endpoints = Field(default_factory=dict)
    judge: JudgeSection = Field(default_factory=JudgeSection)
    telegram: TelegramSection = Field(default_factory=TelegramSection)
    slack: SlackSection = Field(default_factory=SlackSection)
    people: People = Field(default_factory=dict)

    @property
    def transcribers(self) -> set[str]:
        return {section.transcriber.lower() for section in (self.telegram, self.slack) if section.transcriber}

    @property
    def chat_models(self) -> list[str]:
        """The aliases that a run can use."""
        return [alias for alias in self.models if alias not in self.transcribers]

    @field_validator("mcp")
    @classmethod
    def _check_server_names(cls, servers: dict[str, McpSection]) -> dict[str, McpSection]:
        for name in servers:
            if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,29}", name):
                raise ValueError(f"a server's name is up to 30 letters, digits, _ or -, and {name!r} is not")
            if longer := [other for other in servers if other.startswith(f"{name}_")]:
                raise ValueError(f"the tools of {name} and {longer[0]} could get the same names: use - in place of _")
        return servers


def read_config(path: Path) -> ConfigFile:
    return parse_config(read_text(path), path)


def parse_config(text: str, path: Path) -> ConfigFile:
    return parse_toml(ConfigFile, text, path)
