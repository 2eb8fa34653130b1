"""`web_fetch`, which returns the readable text of a page."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from yarl import URL

from jazz_workers.core.chats import origin_of, own_words
from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.bounded.pool import run_bounded
from jazz_workers.tools.builtin.files.documents import MAX_DOCUMENT_CPU_S, html_text, pdf_text
from jazz_workers.tools.builtin.web.allowed_hosts import propose_safe_request, send
from jazz_workers.tools.builtin.web.http_client import Response, body_as_text, parse_url, refuse_private_name
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

MAX_PDF_PAGES = 50
MAX_CLOSERS = 4
_OPENERS = "(<[\"'\u201c"
_CLOSERS = ")>]\"'\u201d.,;:!?"


async def _propose_fetch(given: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    """An address that the user has written can carry nothing away, since the model has chosen no part of it."""
    url = parse_url(given["url"])
    refuse_private_name(url, ctx.settings.file.web.allow_private)
    proposal = propose_safe_request(ctx, url, "web_fetch")
    if not origin_of(ctx.created):
        return proposal
    is_from_user = await asyncio.to_thread(_is_in_any, url, list(ctx.progress.user_messages()))
    return proposal.model_copy(update={"is_preapproved": is_from_user})


def _is_in_any(url: URL, messages: Sequence[str]) -> bool:
    """People leave out the scheme, and put punctuation after an address."""
    words = (word for message in messages for word in own_words(message).split() if str(url.host) in word.lower())
    for word in words:
        address = word.lstrip(_OPENERS)
        for end in range(len(address), max(len(address.rstrip(_CLOSERS)), len(address) - MAX_CLOSERS) - 1, -1):
            with contextlib.suppress(ToolError):
                if parse_url(address[:end] if "://" in address else f"{url.scheme}://{address[:end]}") == url:
                    return True
    return False


@builtin("low-risk", propose=_propose_fetch)
async def web_fetch(ctx: BuiltinContext, url: str) -> str:
    """Read a web page or a PDF as text."""
    response = await send(ctx, "GET", parse_url(url))
    text = await asyncio.to_thread(_readable_text, response, ctx)
    if response.status >= 400:
        raise ToolError(f"HTTP {response.status}: {excerpt(text, 300)}")
    was_redirected = response.url != parse_url(url)
    return f"[{response.url}]\n{text}" if was_redirected else text


def _readable_text(response: Response, ctx: BuiltinContext) -> str:
    if response.body.startswith(b"%PDF-"):
        extract = partial(pdf_text, response.body, 1, MAX_PDF_PAGES)
    elif "html" in response.content_type:
        extract = partial(html_text, response.text if response.charset else response.body, str(response.url))
    else:
        return body_as_text(response)
    return run_bounded(extract, ctx, cpu_s=MAX_DOCUMENT_CPU_S, what="reading that page", cure="try another source")
