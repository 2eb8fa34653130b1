"""`web_search`, by way of Brave, Tavily or SearXNG."""

import html
import json
import re
from functools import partial
from typing import Annotated, Any

from pydantic import Field
from yarl import URL

from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError
from jazz_workers.tools.builtin.web.allowed_hosts import propose_safe_request
from jazz_workers.tools.builtin.web.http_client import Response, fetch
from jazz_workers.tools.framework.context import BuiltinContext
from jazz_workers.tools.framework.definition import builtin

MAX_RESULTS = 8
_SEARCH_URLS = {"brave": "https://api.search.brave.com/res/v1/web/search", "tavily": "https://api.tavily.com/search"}


@builtin(
    "low-risk",
    propose=lambda _, ctx: propose_safe_request(ctx, _search_url(ctx), "web_search"),
    is_offered=lambda settings, _: settings.file.web.search is not None,
)
async def web_search(ctx: BuiltinContext, query: Annotated[str, Field(min_length=1, max_length=400)]) -> str:
    """Search the web. Returns titles, addresses and excerpts."""
    provider = ctx.settings.file.web.search
    response = await _ask_provider(ctx, query)
    try:
        found: Any = json.loads(response.body) if response.status == 200 else None
        results = found.get("web", {}).get("results", []) if provider == "brave" else found["results"]
        if not results and (failed := found.get("unresponsive_engines")):
            causes = excerpt("; ".join(": ".join(map(str, engine)) for engine in failed), 300)
            raise ToolError(f"the search failed, so this does not mean that there is nothing to find ({causes})")
        return "\n\n".join(map(_format_result, results[:MAX_RESULTS])) or "Nothing was found."
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ToolError(f"{provider} gave no results (HTTP {response.status}): {excerpt(response.text, 200)}") from None


async def _ask_provider(ctx: BuiltinContext, query: str) -> Response:
    url = _search_url(ctx)
    # The operator chose this host, so it may be a private one.
    request = partial(fetch, allow_private=[url.raw_host or ""], settings=ctx.settings, may_follow=lambda _: False)
    match ctx.settings.file.web.search:
        case "brave":
            headers = {"X-Subscription-Token": _api_key(ctx), "Accept": "application/json"}
            return await request("GET", url.update_query(q=query, count=MAX_RESULTS), headers=headers)
        case "tavily":
            headers = {"Authorization": f"Bearer {_api_key(ctx)}", "Content-Type": "application/json"}
            body = json.dumps({"query": query, "max_results": MAX_RESULTS}).encode()
            return await request("POST", url, headers=headers, body=body)
        case _:
            endpoint = url if url.name == "search" else url / "search"
            return await request("GET", endpoint.update_query(q=query, format="json"))


def _search_url(ctx: BuiltinContext) -> URL:
    web = ctx.settings.file.web
    if web.search is None:
        raise ToolError("no search provider is set on this worker")
    return URL(web.search_url or _SEARCH_URLS[web.search])


def _api_key(ctx: BuiltinContext) -> str:
    variable = f"{ctx.settings.file.web.search}_API_KEY".upper()
    key = ctx.settings.env.get(variable, "").strip()
    if not key:
        raise ToolError(f"{variable} is not set where the worker runs")
    return key


def _format_result(result: dict[str, Any]) -> str:
    snippet = html.unescape(re.sub("</?strong>", "", result.get("description") or result.get("content") or ""))
    return f"{excerpt(result.get('title') or '', 200)}\n{result['url']}\n{excerpt(snippet, 400)}".strip()
