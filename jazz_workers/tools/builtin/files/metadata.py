"""`stat`, which describes a file without reading it."""

import stat as modes
from datetime import UTC, datetime

from jazz_workers.tools.builtin.files.read import existing_path, reading_tool
from jazz_workers.tools.framework.context import BuiltinContext

_KINDS = {modes.S_IFDIR: "folder", modes.S_IFREG: "file"}


@reading_tool(deferred=True)
def stat(ctx: BuiltinContext, path: str) -> dict[str, object]:
    """Show the kind, size, mode and time of change of a file or folder."""
    found = existing_path(ctx, path).stat()
    return {
        "kind": _KINDS.get(modes.S_IFMT(found.st_mode), "special"),
        "bytes": found.st_size,
        "mode": modes.filemode(found.st_mode)[1:],
        "changed": datetime.fromtimestamp(found.st_mtime, UTC).isoformat(timespec="seconds"),
    }
