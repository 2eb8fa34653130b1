"""Adding the servers in another program's settings to `jazz.toml`, as `[mcp.NAME]` tables."""

import re
import unicodedata
from pathlib import Path

import tomli_w

from jazz_workers.config.jazz_toml import parse_config
from jazz_workers.config.mcp_formats import as_our_table, servers_in
from jazz_workers.config.sections import SectionError
from jazz_workers.config.settings import Settings
from jazz_workers.config.text_files import read_text, replace_file
from jazz_workers.errors import ConfigError

#: Editors fill these in, and we cannot.
_FOREIGN_VARIABLE = re.compile(r"\$\{(?:workspace[A-Z]\w*|\w+:(?!-)[^{}]*)\}")


def import_into_settings(settings: Settings, source: Path) -> tuple[list[str], list[str]]:
    """Append a table for each server in `source`. Returns the names that were added, and notices for the user.

    A server is added only if the file is still valid with it, so the settings are never left unreadable.
    """
    path = settings.config_path
    text = read_text(path) if path.exists() else ""
    added: list[str] = []
    servers, notices = servers_in(source)
    for given, server in servers.items():
        without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", given))
        name = re.sub(r"[^a-z0-9]+", "-", without_accents.lower()).strip("-")[:30]
        try:
            if not name:
                raise ConfigError("its name needs a letter from a to z, or a digit")
            if name in settings.file.mcp or given.lower() in settings.file.mcp or name in added:
                raise ConfigError("the settings already have a server of that name")
            keys, left_out = as_our_table(server)
            table = tomli_w.dumps({"mcp": {name: keys}})
            extended = f"{text.rstrip()}\n\n{table}".lstrip()
            parse_config(extended, path)
        except SectionError as error:  # Its line is not worth naming, because that line is never written.
            notices.append(f"{given} is left out: {error.problem}")
        except ConfigError as error:
            notices.append(f"{given} is left out: {error}")
        else:
            text = extended
            added.append(name)
            if left_out:
                notices.append(f"{given} is added without {', '.join(left_out)}, which we have no such setting for")
            if not keys.get("cwd", "/").startswith(("/", "~", "$")):
                notices.append(f"{given} has a relative cwd, which now begins at {path.parent}")
            if keys.get("url", "").rstrip("/").endswith("/sse"):
                notices.append(f"{given} seems to use the old SSE transport; most servers also have an address in /mcp")
            if foreign := sorted(set(_FOREIGN_VARIABLE.findall(table))):
                notices.append(f"{given} uses {', '.join(foreign)}: put a value there, or ${{NAME}} for a variable")
    if added:
        replace_file(path, text, mode=0o600)  # The imported tables may hold keys.
    return added, notices
