"""`read_file`, and the declaration of a tool that only reads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from jazz_workers.core.image_formats import media_type_of
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import run_bounded
from jazz_workers.tools.builtin.files.contents import read_bytes, text_of
from jazz_workers.tools.builtin.files.documents import MAX_DOCUMENT_CPU_S, converter_for, is_image, scaled_down
from jazz_workers.tools.builtin.files.look_alikes import not_found
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin
from jazz_workers.tools.framework.invocation import Returned
from jazz_workers.tools.framework.result_images import Image

T = TypeVar("T")

MAX_UNSCALED_BYTES = 2**20


def _propose(arguments: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    return ctx.files.propose_read(arguments["path"])


#: Declares a tool that only reads what its argument `path` names.
reading_tool = partial(builtin, propose=_propose, workspace_use="reads")


def existing_path(ctx: BuiltinContext, path: str) -> Path:
    """Return where a reading tool's `path` leads, or raise an error that offers the names which look like it."""
    target = ctx.files.resolve_as_proposed(path, ctx.expects)
    if not target.exists():
        raise not_found(ctx.files, target, path)
    return target


@reading_tool()
def read_file(
    ctx: BuiltinContext,
    path: str,
    start_line: Annotated[int, Field(ge=1)] = 1,
    max_lines: Annotated[int, Field(ge=1)] | None = None,
    line_numbers: bool = False,
    encoding: str | None = None,
) -> Returned:
    """Read a file in the workspace: text, an image, a PDF, a Word document or a spreadsheet."""
    target = existing_path(ctx, path)
    data = read_bytes(target, path)
    if is_image(target, data):
        return _picture(ctx, data, path)
    converter = converter_for(target, data)
    text = _convert(ctx, partial(converter, data), path) if converter else text_of(data, path, encoding)
    if not text:
        return Returned("ok", f"{path} is empty.")
    lines = text.removesuffix("\n").split("\n")
    if start_line > len(lines):
        raise ToolError(f"{path} has only {len(lines)} lines")
    chosen = lines[start_line - 1 :][:max_lines]
    if line_numbers:
        chosen = [f"{number}\t{line}" for number, line in enumerate(chosen, start_line)]
    if len(chosen) < len(lines):
        chosen.append(f"[lines {start_line} to {start_line + len(chosen) - 1} of {len(lines)}]")
    return Returned("ok", text if chosen == lines else "\n".join(chosen))


def _picture(ctx: BuiltinContext, data: bytes, path: str) -> Returned:
    said = f"{path} is an image of {len(data):,} bytes."
    if not media_type_of(data) or len(data) > MAX_UNSCALED_BYTES:
        data = _convert(ctx, partial(scaled_down, data), path)
    return Returned("ok", said, images=(Image(data),))


def _convert(ctx: BuiltinContext, convert: Callable[[], T], path: str) -> T:
    return run_bounded(convert, ctx, cpu_s=MAX_DOCUMENT_CPU_S, what=f"reading {path}", cure="split the file")
