"""Tools that make, move, copy and remove files and folders. A link is moved or removed, not what it leads to."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.files.look_alikes import not_found
from jazz_workers.tools.builtin.files.undoable import undoable
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import Tool, builtin

Arguments = dict[str, Any]
#: Checks a call, and returns a proposal for each of its paths, under the name of that path's argument.
Check = Callable[[Arguments, BuiltinContext], dict[str, Proposal]]
_ASKS_BY_STRICTNESS = (None, "confirm", "always")


def _changing_tool(
    name: str, check: Check, *, repeatable: bool = False
) -> Callable[[Callable[..., str]], Tool[..., str]]:
    """Declare a tool whose proposal is the strictest of those for its paths.

    The proposal records what is at each path, so that consent covers the files only as they are now.
    """

    def propose(arguments: Arguments, ctx: BuiltinContext) -> Proposal:
        each = check(arguments, ctx)
        expects = {key: proposal.expects["path"] for key, proposal in each.items()}
        expects |= {f"{key} is": _state_of(ctx.workspace / path) for key, path in expects.items()}
        strictest = max(each.values(), key=_strictness)
        return strictest.model_copy(update={"risk": "high-risk", "expects": expects, "grants": (name,)})

    return builtin("high-risk", propose=propose, repeatable=repeatable, deferred=True, workspace_use="writes")


def _strictness(proposal: Proposal) -> tuple[int, bool, bool]:
    return _ASKS_BY_STRICTNESS.index(proposal.ask), proposal.risk != "read-only", not proposal.is_preapproved


def _state_of(path: Path) -> str:
    if not os.path.lexists(path):
        return "absent"
    found = path.lstat()
    return f"{found.st_size} bytes, changed at {found.st_mtime_ns}"


def _check_source(ctx: BuiltinContext, path: str, *, is_changed: bool) -> Proposal:
    """Return the proposal for a path that must exist, and that the call either changes or only reads."""
    proposal = ctx.files.propose_write(path, follow=False) if is_changed else ctx.files.propose_read(path)
    target = ctx.workspace / proposal.expects["path"]
    if not os.path.lexists(target):
        raise not_found(ctx.files, target, path)
    if target == ctx.workspace:
        raise ToolError("that is the workspace itself")
    if is_changed and not target.is_symlink() and (ctx.workspace / path).is_symlink():  # as with `link/`
        raise ToolError(f"{Path(path)} is a link: name it with no slash after it, or name the folder that it leads to")
    if not target.is_symlink() and ctx.files.may_hold_protected(target, everywhere=not is_changed):
        return proposal.model_copy(
            update={"ask": "always", "reason": f"{path} may hold credentials", "is_preapproved": False}
        )
    return proposal


def _check_transfer(arguments: Arguments, ctx: BuiltinContext, *, moves: bool) -> dict[str, Proposal]:
    source = _check_source(ctx, arguments["path"], is_changed=moves)
    destination = ctx.files.propose_write(arguments["to"], follow=False)
    old = ctx.workspace / source.expects["path"]
    new = ctx.workspace / destination.expects["path"]
    if new.is_relative_to(old):
        raise ToolError("`to` is the same place, or inside it")
    if arguments["to"].endswith("/") and not old.is_dir():
        raise ToolError(f"{arguments['to']} names a folder; `to` is the whole new path, with the file's name")
    if os.path.lexists(new) and (new.is_dir() or old.is_dir() or not arguments["overwrite"]):
        raise ToolError(f"{arguments['to']} exists; `to` is the whole new path, and only a file can be overwritten")
    return {"path": source, "to": destination}


def _check_removal(arguments: Arguments, ctx: BuiltinContext) -> dict[str, Proposal]:
    proposal = _check_source(ctx, arguments["path"], is_changed=True)
    target = ctx.workspace / proposal.expects["path"]
    if (
        not (arguments["recursive"] or proposal.ask or target.is_symlink())
        and target.is_dir()
        and any(target.iterdir())
    ):
        raise ToolError(f"{arguments['path']} is not empty; `recursive` removes all in it")
    is_scratch = proposal.is_preapproved and not ctx.files.holds_instructions(target)
    if arguments["recursive"] and not (proposal.ask or is_scratch):
        reason = f"it deletes {arguments['path']} and all in it"
        proposal = proposal.model_copy(update={"ask": "confirm", "reason": reason, "is_preapproved": False})
    return {"path": proposal}


def _check_new_folder(arguments: Arguments, ctx: BuiltinContext) -> dict[str, Proposal]:
    if ctx.files.resolve(arguments["path"]).is_file():
        raise ToolError(f"{arguments['path']} exists, and is a file")
    return {"path": ctx.files.propose_write(arguments["path"])}


@_changing_tool("mkdir", _check_new_folder, repeatable=True)
def mkdir(ctx: BuiltinContext, path: str) -> str:
    """Make a folder in the workspace, with any that are missing above it."""
    ctx.files.make_folder(ctx.files.resolve_as_proposed(path, ctx.expects))
    return f"{path} is a folder."


@_changing_tool("mv", partial(_check_transfer, moves=True))
def mv(ctx: BuiltinContext, path: str, to: str, overwrite: bool = False) -> str:
    """Move or rename a file or folder in the workspace. `to` is its whole new path."""
    source = ctx.files.resolve_as_proposed(path, ctx.expects, follow=False)
    with undoable(ctx):
        shutil.move(source, _prepare_destination(ctx, to))
    return f"Moved {path} to {to}."


@_changing_tool("cp", partial(_check_transfer, moves=False))
def cp(ctx: BuiltinContext, path: str, to: str, overwrite: bool = False) -> str:
    """Copy a file or folder in the workspace. `to` is the copy's whole path."""
    source = ctx.files.resolve_as_proposed(path, ctx.expects)
    target = _prepare_destination(ctx, to)
    with undoable(ctx):
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            draft = target.with_name(f".jazz-{ctx.call_id}.tmp")
            shutil.copy(source, draft)
            draft.replace(target)
    return f"Copied {path} to {to}."


@_changing_tool("rm", _check_removal)
def rm(ctx: BuiltinContext, path: str, recursive: bool = False) -> str:
    """Remove a file or an empty folder from the workspace, or with `recursive`, a folder and all in it."""
    target = ctx.files.resolve_as_proposed(path, ctx.expects, follow=False)
    with undoable(ctx):
        if target.is_symlink() or not target.is_dir():
            target.unlink()
        elif recursive:
            shutil.rmtree(target)
        else:
            target.rmdir()
    return f"Removed {path}."


def _prepare_destination(ctx: BuiltinContext, to: str) -> Path:
    target = ctx.files.resolve_as_proposed(to, ctx.expects, "to", follow=False)
    if os.path.lexists(target) and ctx.expects["to is"] == "absent":
        raise ToolError(f"{to} has been created since this call was checked; nothing was done")
    ctx.files.make_folder(target.parent)
    return target
