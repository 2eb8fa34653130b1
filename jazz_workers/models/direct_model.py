"""The adapter that speaks OpenAI's Chat Completions itself, as gateways and local servers do. It needs no LiteLLM."""

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.core.model.request import Request
from jazz_workers.models import chat_completions
from jazz_workers.models.http_json import bearer, url_of
from jazz_workers.models.http_session import HttpSession, ReplyFormat
from jazz_workers.models.interface import Completion, OnDelta
from jazz_workers.models.request_writer import Fields, ProviderRequest, RequestWriter

CHAT_COMPLETIONS = ReplyFormat("a chat completion", chat_completions.read_completion, chat_completions.StreamReader)


class DirectModel:
    def __init__(self, section: ModelSection, api_key: str | None, headers: dict[str, str], proxy: str | None) -> None:
        self._model = section.model.removeprefix("openai/")
        self._url = url_of(section.api_base or "", "/chat/completions")
        self._extra_body = section.extra_body
        self._headers = bearer(api_key) | {name.lower(): value for name, value in headers.items()}
        self._session = HttpSession(CHAT_COMPLETIONS, section.idle_timeout_ms / 1000, proxy)

    async def complete(self, request: Request, on_delta: OnDelta | None) -> Completion:
        writer = request.memo.setdefault(self, RequestWriter(self._post, list))
        written = writer.write(chat_completions.request_fields(request, stream=on_delta is not None))
        return await self._session.send(written._replace(headers=written.headers | bearer(request.api_key)), on_delta)

    async def close(self) -> None:
        await self._session.close()

    def _post(self, fields: Fields) -> ProviderRequest:
        return ProviderRequest(self._url, self._headers, {"model": self._model, **fields, **self._extra_body})
