"""Tools that change files.

A proposal records the digests of the file before and after. That makes the write repeatable: after a crash the
file itself tells whether it happened, and a file that is neither one nor the other is left alone.
"""

import hashlib
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.text import REDACTED
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import OverLimit, run_bounded
from jazz_workers.tools.builtin.files.contents import MAX_FILE_BYTES, read_bytes
from jazz_workers.tools.builtin.files.diff import describe_change
from jazz_workers.tools.builtin.files.look_alikes import not_found
from jazz_workers.tools.builtin.files.text_changes import TOO_LARGE, after_edit, after_write
from jazz_workers.tools.builtin.files.undoable import undoable
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import Tool, builtin

MAX_DIFF_CPU_S = 2
#: Takes a file's bytes (None if it does not exist) and the call's arguments, and returns its new bytes.
Change = Callable[..., bytes]


def _writing_tool(name: str, change: Change) -> Callable[[Callable[..., str]], Tool[..., str]]:
    """Declare a tool whose proposal and preview come from working out `change` without writing anything."""

    def propose(arguments: dict[str, Any], ctx: BuiltinContext) -> Proposal:
        proposal = ctx.files.propose_write(arguments["path"])
        target = ctx.files.resolve(arguments["path"])
        before = _content_now(target, arguments["path"])
        try:
            if before is None and change is after_edit:
                raise not_found(ctx.files, target, arguments["path"], "; write_file creates a file")
            after = change(before, **arguments)
            _check_writable(target, arguments["path"])
        except ToolError:
            if proposal.ask != "always":
                raise
            # Until a person consents, not even a failed match may tell the model what is in such a file.
            return proposal.model_copy(update={"expects": proposal.expects | {"before": _digest(before), "after": ""}})
        if len(after) > MAX_FILE_BYTES:
            raise ToolError(TOO_LARGE)
        if before and _would_overwrite_a_secret(ctx, before, after):
            raise ToolError(f"{REDACTED} stands for a secret in that file, which this would overwrite; edit around it")
        digests = {"before": _digest(before), "after": _digest(after)}
        return proposal.model_copy(update={"expects": proposal.expects | digests, "grants": (name,)})

    def preview(arguments: dict[str, Any], ctx: BuiltinContext) -> str:
        target = ctx.files.resolve(arguments["path"])
        before = _content_now(target, arguments["path"])
        try:
            after = change(before, **arguments)
        except ToolError as error:
            return f"This would fail: {error}"
        context = 0 if ctx.files.is_protected(target) else 3
        diff = partial(describe_change, ctx.files.show(target), before, after, context, arguments["encoding"])
        try:
            return run_bounded(diff, ctx, cpu_s=MAX_DIFF_CPU_S, what="a diff", cure="show it as one hunk")
        except OverLimit:
            return diff(coarse=True)

    return builtin("high-risk", repeatable=True, propose=propose, preview=preview, workspace_use="writes")


def _would_overwrite_a_secret(ctx: BuiltinContext, before: bytes, after: bytes) -> bool:
    """The model reads a secret as a placeholder, and may write that placeholder back in its place."""
    mark = REDACTED.encode()
    return bool(ctx.settings.redact.finds(before.decode(errors="replace"))) and after.count(mark) > before.count(mark)


@_writing_tool("write_file", after_write)
def write_file(ctx: BuiltinContext, path: str, content: str, encoding: str | None = None) -> str:
    """Create a file in the workspace, or replace all of it. Missing folders are made."""
    size = _apply(ctx, path, lambda before: after_write(before, path, content, encoding))
    return f"Wrote {size:,} bytes to {path}."


@_writing_tool("edit_file", after_edit)
def edit_file(
    ctx: BuiltinContext,
    path: str,
    old_text: Annotated[str, Field(min_length=1)],
    new_text: str,
    replace_all: bool = False,
    encoding: str | None = None,
) -> str:
    """Replace old_text with new_text in a file. old_text must match exactly, and once unless replace_all is set."""
    _apply(ctx, path, lambda before: after_edit(before, path, old_text, new_text, replace_all, encoding))
    return f"Edited {path}."


def _apply(ctx: BuiltinContext, path: str, change: Callable[[bytes | None], bytes]) -> int:
    """Change a file that is as the proposal found it, unless that is done already. Returns its new size."""
    target = ctx.files.resolve_as_proposed(path, ctx.expects)
    before = _content_now(target, path)
    if _digest(before) == ctx.expects["after"]:
        with undoable(ctx):  # The attempt that wrote it may have died before its second snapshot.
            return len(before or b"")
    if _digest(before) != ctx.expects["before"]:
        raise ToolError(f"{path} has changed since this call was checked, so it was left alone; read it again")
    _check_writable(target, path)
    ctx.files.make_folder(target.parent)
    after = change(before)
    with undoable(ctx):
        _replace_atomically(target, after, target.with_name(f".jazz-{ctx.call_id}.tmp"))
    return len(after)


def _check_writable(target: Path, shown: str) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise ToolError(f"{shown} is read-only")


def _replace_atomically(target: Path, data: bytes, draft: Path) -> None:
    """Write a draft, and rename it. A repeated call uses the same name, so it removes a draft that a crash left."""
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _content_now(target: Path, shown: str) -> bytes | None:
    return read_bytes(target, shown) if target.exists() else None


def _digest(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()
