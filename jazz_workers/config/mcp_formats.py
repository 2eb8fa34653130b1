"""The forms in which editors and other agents write down their MCP servers."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import json5

from jazz_workers.config.text_files import read_text
from jazz_workers.errors import ConfigError

#: The keys under which programs keep their servers, in lower case and with only their letters.
_WRAPPERS = ("mcpservers", "servers", "contextservers", "mcp")
#: A server's keys, written the same way, and ours for each.
_KEYS = {
    **{key: key for key in ("command", "args", "env", "cwd", "headers", "url")},
    **dict.fromkeys(("serverurl", "httpurl"), "url"),
    "environment": "env",
    "httpheaders": "headers",
    "workingdirectory": "cwd",
}
_SAY_NOTHING_MORE = {"type", "transport", "transporttype", "enabled", "disabled", "source"}
_OTHER_VARIABLE = re.compile(r"\$?\{env:(\w+)\}")
#: A `$` elsewhere in a value may be part of a password.
_BARE_VARIABLE = re.compile(r"^(Bearer |)\$([A-Z][A-Z0-9_]*)$")


def servers_in(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the servers of a file by their names, and notices of any others that it holds."""
    document = _parse(path)
    if not isinstance(document, dict):
        raise ConfigError(f'{path} should be an object with "mcpServers" in it')
    projects = document.get("projects")
    notices = [
        f"the servers of the project {name} are left out: put its mcpServers in a file of their own"
        for name, project in (projects.items() if isinstance(projects, dict) else ())
        if isinstance(project, dict) and project.get("mcpServers")
    ]
    servers = _unwrapped(document)
    if servers is None:
        servers = document if any(map(_is_a_server, document.values())) else None
    if servers is None and not notices:
        raise ConfigError(f'{path} has no servers: it should be an object with "mcpServers" in it, each under its name')
    return servers or {}, notices


def as_our_table(server: Any) -> tuple[dict[str, Any], list[str]]:
    """Return a server with our keys, and those of its keys that we have no place for."""
    if not isinstance(server, dict):
        raise ConfigError("it should be an object with a command or a url")
    given = {_plain(key): value for key, value in server.items()}
    if given.get("disabled") or given.get("enabled") is False:
        raise ConfigError("it is switched off")
    if "sse" in (str(given.get(key)).lower() for key in ("type", "transport", "transporttype")):
        raise ConfigError("it uses the old SSE transport; most servers also have a streamable HTTP address")
    table: dict[str, Any] = {}
    left_out = []
    for key, value in _flattened(server):
        ours = _KEYS.get(_plain(key.rpartition(".")[2]))
        if value in (None, "", [], {}) or _plain(key) in _SAY_NOTHING_MORE:
            continue
        if ours in table:
            raise ConfigError(f"it gives its {ours} twice, the second time as {key}; keep one")
        if ours:
            table[ours] = _as_strings(value)
        elif _plain(key) != "bearertokenenvvar":
            left_out.append(key)
    if (variable := given.get("bearertokenenvvar")) and isinstance(table.setdefault("headers", {}), dict):
        table["headers"]["Authorization"] = f"Bearer ${{{variable}}}"
    if isinstance(table.get("command"), list) and isinstance(table.get("args", []), list):
        table["command"], *table["args"] = table["command"] + table.get("args", [])
    return table, left_out


def _parse(path: Path) -> Any:
    text = read_text(path)
    is_toml = path.suffix.lower() == ".toml"
    try:
        if is_toml:
            return tomllib.loads(text)
        text = re.sub(r"(?m)^ *```\w* *$", "", text)  # It was pasted from a README, perhaps without its outer braces.
        return json5.loads(f"{{{text}\n}}" if text.lstrip().startswith('"') else text, allow_duplicate_keys=False)
    except ValueError as error:
        problem = re.sub(r"^<string>:(\d+)", r"line \1:", str(error))
        raise ConfigError(f"{path} is not valid {'TOML' if is_toml else 'JSON'}: {problem}") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply") from None


def _unwrapped(document: dict[str, Any]) -> dict[str, Any] | None:
    """Gather the servers under every wrapper, or return None if there is no wrapper."""
    wrapped = [value for key, value in document.items() if _plain(key) in _WRAPPERS and isinstance(value, dict)]
    inner = [_unwrapped(each) or each for each in wrapped if not _is_a_server(each)]
    return {name: server for each in inner for name, server in each.items()} if inner else None


def _is_a_server(value: Any) -> bool:
    keys = (_KEYS.get(_plain(key)) for key in value) if isinstance(value, dict) else ()
    return any(key in ("command", "url") for key in keys)


def _flattened(server: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a server's keys, with those that some programs put one level down."""
    found = []
    for key, value in server.items():
        if isinstance(value, dict) and _plain(key) in ("command", "requestinit", "transport"):
            found += [("command" if name == "path" else f"{key}.{name}", inner) for name, inner in value.items()]
        else:
            found.append((key, value))
    return found


def _plain(key: str) -> str:
    return re.sub(r"[^a-z]", "", key.lower())


def _as_strings(value: Any) -> Any:
    """Turn every number, boolean and null into its JSON text, and an editor's `${env:NAME}` into our `${NAME}`."""
    if isinstance(value, dict):
        return {_as_strings(key): _as_strings(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_strings(item) for item in value]
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # json5 leaves an escaped pair apart.
    text = _BARE_VARIABLE.sub(r"\1${\2}", text)
    return _OTHER_VARIABLE.sub(r"${\1}", text).replace("${userHome}", "${HOME}")
