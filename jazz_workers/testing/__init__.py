"""Test your agents with a scripted model, on a real Redis and real workers.

Installing the package also gives pytest the fixtures `jazz_model`, `jazz_local` and `jazz_fleet`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jazz_workers.testing.fleet import Fleet
    from jazz_workers.testing.local_fleet import LocalFleet
    from jazz_workers.testing.model import ModelRequest, Reply, ScriptedModel, call
    from jazz_workers.testing.processes import Process, wait_until
    from jazz_workers.testing.replaying import replay

__all__ = ["Fleet", "LocalFleet", "ModelRequest", "Process", "Reply", "ScriptedModel", "call", "replay", "wait_until"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a name on its first use, because pytest imports this package wherever it is installed."""
        for home in ("processes", "model", "replaying", "fleet", "local_fleet") if name in __all__ else ():
            if value := getattr(import_module(f"{__name__}.{home}"), name, None):
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
