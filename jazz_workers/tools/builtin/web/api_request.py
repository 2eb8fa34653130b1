"""`http_request`, which calls an HTTP API."""

from typing import Annotated, Any, Literal

from pydantic import Field

from jazz_workers.core.run.approval_policy import Proposal
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.web.allowed_hosts import propose_safe_request, send
from jazz_workers.tools.builtin.web.http_client import (
    MAX_TOTAL_BYTES,
    NotSent,
    body_as_text,
    parse_url,
    refuse_private_name,
)
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin
from jazz_workers.tools.framework.invocation import Returned, interrupted_request

_SHOWN_HEADERS = ("Content-Type", "Location", "Link", "Retry-After", "ETag")
_SAFE_METHODS = ("GET", "HEAD")


def _propose_request(arguments: dict[str, Any], ctx: BuiltinContext) -> Proposal:
    method = arguments["method"]
    url = parse_url(arguments["url"])
    refuse_private_name(url, ctx.settings.file.web.allow_private)
    grant = f"http_request:{method} {url.raw_host}"
    if any("method" in name.lower() or name.lower() == "host" for name in arguments["headers"] or ()):
        # Such a header can make it a request with another method or to another host, so no grant covers it.
        return Proposal(risk="high-risk")
    if method in _SAFE_METHODS:
        return propose_safe_request(ctx, url, grant)
    return Proposal(risk="high-risk", grants=(grant,))


@builtin("high-risk", deferred=True, propose=_propose_request)
async def http_request(
    ctx: BuiltinContext,
    url: str,
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET",
    headers: Annotated[dict[str, str], Field(max_length=50)] | None = None,
    body: Annotated[str, Field(max_length=MAX_TOTAL_BYTES)] | None = None,
) -> Returned:
    """Call an HTTP API, and get the reply's status and body as they are."""
    try:
        response = await send(ctx, method, parse_url(url), headers=headers, body=body and body.encode())
    except NotSent:
        raise
    except ToolError as error:
        return interrupted_request(str(error), repeatable=method in _SAFE_METHODS)
    shown = [f"{name}: {response.headers[name]}" for name in _SHOWN_HEADERS if name in response.headers]
    return Returned("ok", "\n".join([f"HTTP {response.status}", *shown, "", body_as_text(response)]).rstrip())
