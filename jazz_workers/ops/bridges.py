"""Loading a chat bridge, and handing it what it cannot import, since it uses only our public names."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from jazz_workers.config.agents import check_agent
from jazz_workers.config.extras import require
from jazz_workers.config.settings import Settings
from jazz_workers.core import labels
from jazz_workers.errors import ConfigError

if TYPE_CHECKING:
    from jazz_bridges.options import Options


def load_bridge(service: str) -> ModuleType:
    require(service, f"the {service} bridge")
    return importlib.import_module(f"jazz_bridges.{service}.bridge")


def options_of(settings: Settings, service: str) -> "Options":
    """Return a bridge's options. An agent that does not load is an error now, and not at the first message."""
    from jazz_bridges.options import ChatOptions, Options
    from jazz_workers.ops.bridge_engine import BridgeEngine

    section = settings.bridge(service)
    assert section
    scratch = settings.chats_dir(service)
    workspace = _folder(settings, service, section.workspace)
    chats = {
        chat: ChatOptions(own.agent, _folder(settings, f"{service}.chats.{chat}", own.workspace))
        for chat, own in section.chats.items()
    }
    for agent in filter(None, (section.agent, *section.agents)):
        check_agent(settings, workspace or scratch, agent)
    for own in chats.values():
        check_agent(settings, own.workspace or workspace or scratch, own.agent)
    return Options(
        **section.model_dump(exclude={"webhook_url", "workspaces", "workspace", "chats", "models"}),
        workspaces=scratch,
        workspace=workspace,
        chats=chats,
        models=settings.file.chat_models if section.models is None else section.models,
        labels=labels,
        engine_for=BridgeEngine,
    )


def _folder(settings: Settings, table: str, given: str | None) -> Path | None:
    """A folder of the operator's is never made, since a missing one is more likely a slip or a lost mount."""
    folder = settings.beside_config(given) if given else None
    if folder and not folder.is_dir():
        raise ConfigError(f"[{table}] workspace: {folder} is not a folder; make it, or correct the path")
    return folder
