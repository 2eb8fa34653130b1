"""Loading the code of one worker: the built-in tools, and its plugins."""

import contextlib
import importlib
import logging
import sys
import traceback
from types import ModuleType

from jazz_workers.config.settings import Settings
from jazz_workers.core.text import suggestion
from jazz_workers.errors import ConfigError
from jazz_workers.tools.framework.code import Code

log = logging.getLogger(__name__)

#: The modules of `tools.builtin`, in the order in which the model is told of their tools.
BUILT_IN_MODULES = (
    "files.read",
    "files.listing",
    "files.search",
    "files.metadata",
    "files.pdf",
    "files.write",
    "files.manage",
    "shell.command",
    "shell.background",
    "web.fetch",
    "web.api_request",
    "web.search",
    "subagents",
    "questions",
    "summary",
    "clock",
    "context_info",
    "todos",
    "memory",
    "skills",
    "sleep",
    "signals",
    "timers",
    "routines",
    "send_file",
    "jobs",
    "peers.ask_peer",
    "judge.triage",
    "judge.verify",
    "judge.decide",
    "judge.gate",
    "tool_results",
    "tool_search",
)


def load_code(settings: Settings) -> Code:
    """Import the built-in tools and the configured plugins, and return all that they define."""
    code = Code()
    built_in = [importlib.import_module(f"jazz_workers.tools.builtin.{name}") for name in BUILT_IN_MODULES]
    plugins = [import_plugin(settings, name) for name in settings.file.plugins]
    for module in built_in + plugins:
        if not code.add_plugin(vars(module)):
            nothing = "no @tool function, and no Agent, @flow, @hook, @lifespan or @model_key"
            raise ConfigError(f"the plugin {module.__name__} ({module.__file__}) has {nothing}")
    _warn_of_unused_limits(settings, code)
    return code


def _warn_of_unused_limits(settings: Settings, code: Code) -> None:
    registry = {name: tool for agent in code.agents.values() for name, tool in agent.tools.items()} | code.tools
    take_permits = {tool.name.lower() for tool in registry.values() if not tool.parks}
    for name in settings.file.limits.keys() - take_permits:
        if not name.startswith("mcp_"):
            log.warning(
                "[limits] %s has no effect: this worker has no such tool to limit%s", name, suggestion(name, registry)
            )


def import_plugin(settings: Settings, name: str) -> ModuleType:
    """Import a plugin from among the installed packages, from `PYTHONPATH`, or from `$JAZZ_HOME/plugins`."""
    folder = str(settings.home / "plugins")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            fix = f"name a module, without .py, that is installed, on PYTHONPATH or in {folder}"
            raise ConfigError(f"cannot find the plugin {name!r}: {fix}") from error
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
        reason = str(error) if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
        raise ConfigError(f"the plugin {name} failed to load{place}: {reason}") from error


def load_code_quietly(settings: Settings) -> Code:
    """Do as `load_code` does, for a command whose standard output is its payload. A plugin may print."""
    with contextlib.redirect_stdout(sys.stderr):
        return load_code(settings)
