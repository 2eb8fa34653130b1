"""The `url` of `[archive]`."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from jazz_workers.errors import ConfigError

_FORMS = "postgresql://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE or sqlite:///PATH"


@dataclass(frozen=True)
class ArchiveAddress:
    """A SQLite file, or else a Postgres database. As text it has no password."""

    file: Path | None = None
    postgres_url: str = field(default="", repr=False)

    @property
    def password(self) -> str:
        parts = urlsplit(self.postgres_url)
        return unquote(parts.password or "") or dict(parse_qsl(parts.query)).get("password", "")

    def __str__(self) -> str:
        parts = urlsplit(self.postgres_url)
        return str(self.file or f"{parts.netloc.rpartition('@')[2]}{parts.path}")


def parse_archive_url(url: str, folder: Path) -> ArchiveAddress:
    """Read an archive's address. A relative path begins at `folder`. No error repeats the address."""
    scheme, _, rest = url.strip().partition("://")
    driver = scheme.lower().partition("+")[0]  # People bring addresses such as postgresql+asyncpg://.
    if driver == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        return ArchiveAddress(file=folder / os.path.expanduser(rest[1:]))  # noqa: PTH111 (pathlib raises for no user)
    if driver in ("postgresql", "postgres"):
        try:
            parts = urlsplit(f"//{rest}")
            is_valid = parts.port != 0 and not parts.fragment and rest.count("@") == min(1, parts.netloc.count("@"))
        except ValueError:
            is_valid = False
        if is_valid:
            return ArchiveAddress(postgres_url=f"postgresql+psycopg://{rest}")
    raise ConfigError(f"[archive] url must be {_FORMS}, with special characters in a password percent-encoded")
