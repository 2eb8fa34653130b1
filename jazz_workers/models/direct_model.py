"""The adapter that speaks OpenAI's Chat Completions itself, as gateways and local servers do. It needs no LiteLLM."""

import json
from typing import Any

import aiohttp
from pydantic_core import to_json

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.core.model.request import Request
from jazz_workers.core.text import excerpt
from jazz_workers.models import chat_completions, provider_errors
from jazz_workers.models.http_json import body_of, chunks_of, url_of
from jazz_workers.models.interface import Completion, OnDelta

CONNECT_TIMEOUT_S = 15


class DirectModel:
    def __init__(self, section: ModelSection, api_key: str | None, headers: dict[str, str], proxy: str | None) -> None:
        self._model = section.model.removeprefix("openai/")
        self._url = url_of(section.api_base or "", "/chat/completions")
        self._extra_body = section.extra_body
        self._idle_s = section.idle_timeout_ms / 1000
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=({"authorization": f"Bearer {api_key}"} if api_key else {})
            | {name.lower(): value for name, value in headers.items()},
            proxy=proxy,
        )

    async def complete(self, request: Request, on_delta: OnDelta | None) -> Completion:
        fields = chat_completions.request_fields(request, stream=on_delta is not None)
        body = {"model": self._model, **fields, **self._extra_body}
        timeout = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=self._idle_s if on_delta else None)
        data = aiohttp.BytesPayload(to_json(body), content_type="application/json")  # several times as fast as `json`
        headers = {"authorization": f"Bearer {request.api_key}"} if request.api_key else None
        try:
            async with self._session.post(
                self._url, data=data, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                if response.status != 200:
                    message = provider_errors.message_in((await body_of(response)).decode(errors="replace"))
                    raise provider_errors.refusal(response.status, message, response.headers)
                if on_delta and response.content_type == "text/event-stream":
                    return await _read_stream(response, on_delta)
                return chat_completions.read_completion(_parse_reply(await body_of(response)))
        except aiohttp.ClientHttpProxyError as error:
            if error.status == 407:
                raise provider_errors.refusal(error.status, error.message, {}) from error
            raise provider_errors.unreachable(f"the proxy answered HTTP {error.status}") from error
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise provider_errors.unreachable(str(error)) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise provider_errors.broken_reply(str(error) or type(error).__name__) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise provider_errors.broken_reply(f"it is not a chat completion ({excerpt(repr(error), 120)})") from error

    async def close(self) -> None:
        await self._session.close()


async def _read_stream(response: aiohttp.ClientResponse, on_delta: OnDelta) -> Completion:
    reader = chat_completions.StreamReader(on_delta)
    unfinished_line = b""
    has_end_mark = False
    async for chunk in chunks_of(response):
        *lines, unfinished_line = (unfinished_line + chunk).split(b"\n")
        for line in lines:
            data = line.removeprefix(b"data:").strip()
            has_end_mark |= data == b"[DONE]"
            if line.startswith(b"data:") and data not in (b"", b"[DONE]"):
                await reader.add(_parse_reply(data))
    # Some servers give no finish reason. Usage and the end mark together show that they were done.
    if reader.completion.finish_reason is None and not (has_end_mark and reader.completion.usage):
        raise provider_errors.broken_reply("the stream ended before the reply did")
    return reader.completion


def _parse_reply(data: bytes) -> Any:
    """Parse a reply or a chunk, and raise the error in it if it has one. Gateways send some errors with status 200."""
    body = json.loads(data)
    if error := body.get("error"):
        status = error.get("code") if isinstance(error, dict) else None
        raise provider_errors.in_reply(status, provider_errors.message_in(data.decode(errors="replace")))
    return body
