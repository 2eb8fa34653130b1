"""Loading a chat bridge, and handing it what it cannot import, since it uses only our public names."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from jazz_workers.config.agents import check_agent
from jazz_workers.config.extras import require
from jazz_workers.config.settings import Settings
from jazz_workers.core import labels

if TYPE_CHECKING:
    from jazz_bridges.options import Options


def load_bridge(service: str) -> ModuleType:
    require(service, f"the {service} bridge")
    return importlib.import_module(f"jazz_bridges.{service}.bridge")


def options_of(settings: Settings, service: str) -> "Options":
    """Return a bridge's options. An agent that does not load is an error now, and not at the first message."""
    from jazz_bridges.options import Options

    section = settings.bridge(service)
    assert section
    folder = settings.chats_dir(service)
    for agent in filter(None, (section.agent, *section.agents)):
        check_agent(settings, folder, agent)
    models = tuple(settings.file.models) if section.models is None else section.models
    unchanged = section.model_dump(exclude={"webhook_url", "workspaces", "models"})
    return Options(**unchanged, workspaces=folder, models=models, labels=labels)
