"""`send_file`, which sends a file of the workspace to the run's chat."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from jazz_workers.core.chats import channel_of
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.errors import ToolError
from jazz_workers.store.mailbox.files import OutgoingFile
from jazz_workers.tools.builtin.files.look_alikes import not_found
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

MAX_FILE_MB = 50  # Telegram takes no more, and the file waits in Redis.
MAX_CAPTION_CHARS = 1000


def _propose(given: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    """The chat may see whatever the model may read, so sending a file is as risky as reading it."""
    _check(ctx, ctx.files.resolve(given["path"]), given["path"])
    return ctx.files.propose_read(given["path"])


@builtin(needs_chat=True, propose=_propose, workspace_use="reads")
async def send_file(
    ctx: BuiltinContext, path: str, caption: Annotated[str, Field(max_length=MAX_CAPTION_CHARS)] = ""
) -> str:
    """Send a file or a picture from the workspace to the user's chat."""
    content = await asyncio.to_thread(_read, ctx, path)
    name = Path(ctx.expects["path"]).name
    await ctx.send_file(ctx.idempotency_key, OutgoingFile(name, ctx.settings.redact(caption), content))
    return f"{name} is on its way to the chat."


def _read(ctx: BuiltinContext, path: str) -> bytes:
    target = ctx.files.resolve_as_proposed(path, ctx.expects)
    _check(ctx, target, path)
    content = target.read_bytes()
    if ctx.settings.redact.finds(content.decode(errors="replace")):
        raise ToolError(f"{path} holds one of this installation's secrets, so it is not sent")
    return content


def _check(ctx: BuiltinContext, target: Path, shown: str) -> None:
    if not channel_of(ctx.created.deliver):
        raise ToolError("this run has no Telegram or Slack chat to send a file to; say where the file is instead")
    if not target.exists():
        raise not_found(ctx.files, target, shown)
    if not target.is_file():
        raise ToolError(f"{shown} is not a file; for a folder, send an archive of it")
    size = target.stat().st_size
    if not 0 < size <= MAX_FILE_MB * 2**20:
        raise ToolError(f"{shown} has {size:,} bytes, and a chat takes files from 1 byte to {MAX_FILE_MB} MB")
