"""Posting a request to a model's server, and reading its reply, whole or as server-sent events."""

import json
from collections.abc import Callable, Mapping
from ssl import SSLContext
from typing import Any, NamedTuple, Protocol

import aiohttp

from jazz_workers.core.text import excerpt
from jazz_workers.models import provider_errors
from jazz_workers.models.http_json import body_of, chunks_of
from jazz_workers.models.interface import Completion, ModelError, OnDelta
from jazz_workers.models.request_writer import EncodedRequest

CONNECT_TIMEOUT_S = 15


class Redirected(ModelError):
    """A redirect is not followed, since the key would go along to an address that the settings do not name."""

    def __init__(self, location: str) -> None:
        where = excerpt(location.partition("?")[0], 200)
        super().__init__("model_rejected", f"the server redirects to {where}: correct api_base")


class StreamReader(Protocol):
    @property
    def completion(self) -> Completion:
        """The reply so far."""

    async def add(self, event: Mapping[str, Any], /) -> None: ...


class ReplyFormat(NamedTuple):
    name: str
    read: Callable[[Mapping[str, Any]], Completion]
    stream_reader: Callable[[OnDelta], StreamReader]


class HttpSession:
    def __init__(self, replies: ReplyFormat, idle_s: float, proxy: str | None, ssl: SSLContext | bool = True) -> None:
        self._replies = replies
        self._idle_s = idle_s
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=ssl), proxy=proxy)

    async def send(self, request: EncodedRequest, on_delta: OnDelta | None) -> Completion:
        """Make one attempt, and raise `ModelError` if it fails."""
        timeout = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=self._idle_s if on_delta else None)
        data = aiohttp.BytesPayload(request.body, content_type="application/json")
        try:
            async with self._session.post(
                request.url, data=data, headers=request.headers, timeout=timeout, allow_redirects=False
            ) as response:
                if response.status in (301, 302, 307, 308):
                    raise Redirected(response.headers.get("location", ""))
                if response.status != 200:
                    message = provider_errors.message_in((await body_of(response)).decode(errors="replace"))
                    raise provider_errors.refusal(response.status, message, response.headers)
                if on_delta and response.content_type == "text/event-stream":
                    return await _read_stream(response, self._replies.stream_reader(on_delta))
                return self._replies.read(_parse_reply(await body_of(response)))
        except aiohttp.ClientHttpProxyError as error:
            if error.status == 407:
                raise provider_errors.refusal(error.status, error.message, {}) from error
            raise provider_errors.unreachable(f"the proxy answered HTTP {error.status}") from error
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise provider_errors.unreachable(str(error)) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise provider_errors.broken_reply(str(error) or type(error).__name__) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            said = f"it is not {self._replies.name} ({excerpt(repr(error), 120)})"
            raise provider_errors.broken_reply(said) from error

    async def close(self) -> None:
        await self._session.close()


async def _read_stream(response: aiohttp.ClientResponse, reader: StreamReader) -> Completion:
    unfinished_line = b""
    has_end_mark = False
    async for chunk in chunks_of(response):
        *lines, unfinished_line = (unfinished_line + chunk).split(b"\n")
        for line in lines:
            data = line.removeprefix(b"data:").strip()
            has_end_mark |= data == b"[DONE]"
            if line.startswith(b"data:") and data not in (b"", b"[DONE]"):
                await reader.add(_parse_reply(data))
    completion = reader.completion
    # Some servers give no finish reason. Usage and the end mark together show that they were done.
    if completion.finish_reason is None and not (has_end_mark and completion.usage):
        raise provider_errors.broken_reply("the stream ended before the reply did")
    return completion


def _parse_reply(data: bytes) -> Any:
    """Parse a reply or a chunk, and raise the error in it if it has one. Gateways send some errors with status 200."""
    body = json.loads(data)
    if error := body.get("error"):
        status = error.get("code") if isinstance(error, dict) else None
        raise provider_errors.in_reply(status, provider_errors.message_in(data.decode(errors="replace")))
    return body
