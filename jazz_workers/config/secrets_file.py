"""`secrets.env` in `JAZZ_HOME`, where `init` keeps keys and tokens. The real environment wins over it."""

import io
from pathlib import Path

from jazz_workers.config.text_files import read_text
from jazz_workers.errors import ConfigError

NAME = "secrets.env"


def read_secrets(home: Path) -> dict[str, str]:
    path = home / NAME
    if not path.exists():
        return {}
    from dotenv.parser import parse_stream  # Unlike `dotenv_values`, it does not pass over a line that it cannot read.

    found = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            blank_lines = binding.original.string.removesuffix(binding.original.string.lstrip()).count("\n")
            raise ConfigError(f"{path}, line {binding.original.line + blank_lines}: write it as NAME=value")
        if binding.key and binding.value:
            found[binding.key] = binding.value
    return found


def save_secret(home: Path, name: str, value: str) -> None:
    """Only the file's owner can read it."""
    from dotenv import set_key

    path = home / NAME
    path.touch(mode=0o600)
    set_key(path, name, value)
    path.chmod(0o600)
