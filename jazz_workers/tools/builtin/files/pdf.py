"""`read_pdf`, which reads the text of a PDF in the workspace."""

from functools import partial
from typing import Annotated

from pydantic import Field

from jazz_workers.tools.builtin.bounded.pool import run_bounded
from jazz_workers.tools.builtin.files.contents import read_bytes
from jazz_workers.tools.builtin.files.documents import MAX_DOCUMENT_CPU_S, MAX_PAGES_AT_ONCE, pdf_text
from jazz_workers.tools.builtin.files.read import existing_path, reading_tool
from jazz_workers.tools.framework.context import BuiltinContext


@reading_tool(deferred=True)
def read_pdf(
    ctx: BuiltinContext,
    path: str,
    first_page: Annotated[int, Field(ge=1)] = 1,
    max_pages: Annotated[int, Field(ge=1, le=MAX_PAGES_AT_ONCE)] = 20,
) -> str:
    """Read the text of a PDF in the workspace, page by page."""
    data = read_bytes(existing_path(ctx, path), path)
    extract = partial(pdf_text, data, first_page, max_pages)
    return run_bounded(extract, ctx, cpu_s=MAX_DOCUMENT_CPU_S, what="reading that PDF", cure="ask for fewer pages")
