"""Reading JSON over HTTP, with a bound on its size."""

import json
import logging
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 64 * 2**20  # a streamed reply spends a few hundred bytes on each token


def url_of(base: str, path: str) -> str:
    """Add a path to an address, ahead of its query."""
    address, mark, query = base.partition("?")
    return f"{address.rstrip('/')}{path}{mark}{query}"


def bearer(api_key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {api_key}"} if api_key else {}


async def chunks_of(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Yield the body as it arrives. One that is too large raises `aiohttp.ClientPayloadError`."""
    size = 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if size > MAX_BODY_BYTES:
            raise aiohttp.ClientPayloadError(f"it is larger than {MAX_BODY_BYTES >> 20} MB")
        yield chunk


async def body_of(response: aiohttp.ClientResponse) -> bytes:
    return b"".join([chunk async for chunk in chunks_of(response)])


async def fetch_object(session: aiohttp.ClientSession, url: str, body: object = None) -> dict[str, Any]:
    """GET a JSON object, or POST if there is a body. Any other reply, or any status but 200, gives an empty dict."""
    async with session.request("POST" if body else "GET", url, json=body, allow_redirects=False) as response:
        try:
            found = json.loads(await body_of(response)) if response.status == 200 else None
        except (ValueError, RecursionError):
            log.info("the reply of %s to %s is not JSON", response.url.host, response.url.path)
            return {}
    return found if isinstance(found, dict) else {}
