"""Where an MCP server's settings lead: to a program, or to an address."""

import os
from importlib import metadata

from mcp import StdioServerParameters, types

from jazz_workers.config import variables
from jazz_workers.config.jazz_toml_tools import McpSection
from jazz_workers.config.proxies import PROXY_VARIABLES
from jazz_workers.config.settings import Settings
from jazz_workers.tools.builtin.shell import watchdog
from jazz_workers.tools.builtin.shell.environment import command_environment
from jazz_workers.tools.mcp.failures import Refused

CLIENT_INFO = types.Implementation(name="jazz-workers", version=metadata.version("jazz-workers"))


def program_of(section: McpSection, settings: Settings) -> StdioServerParameters:
    words = [fill_variables(word, settings) for word in (section.command or "", *section.args)]
    proxies = {name: value for name, value in settings.env.items() if name in PROXY_VARIABLES}
    own = {name: fill_variables(value, settings) for name, value in section.env.items()}
    folder = os.path.expanduser(fill_variables(section.cwd or "", settings))  # noqa: PTH111
    command, *arguments = watchdog.command_line(words, ends_with_us=True)
    return StdioServerParameters(
        command=command,
        args=arguments,
        env=command_environment(settings) | proxies | own,
        cwd=settings.config_path.parent / folder,
    )


def url_of(section: McpSection, settings: Settings) -> str:
    url = fill_variables(section.url or "", settings)
    if not url.lower().startswith(("http://", "https://")):
        raise Refused(f"{section.url} does not give an address that begins with https:// or http://")
    return url


def headers_of(section: McpSection, settings: Settings) -> dict[str, str]:
    return {name: fill_variables(value, settings) for name, value in section.headers.items()}


def fill_variables(text: str, settings: Settings) -> str:
    try:
        return variables.fill_variables(text, settings.env)
    except variables.UnsetVariable as unset:
        raise Refused(f"{unset} is not set where the worker runs") from None
