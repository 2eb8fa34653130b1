"""The adapter for every provider that LiteLLM knows. Importing it takes seconds, so `providers` does so on demand."""

import asyncio
import contextlib
import copy
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any
from urllib.parse import parse_qsl

import litellm
from litellm import constants, exceptions

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.core.model.request import Api, Message, Request
from jazz_workers.errors import ConfigError
from jazz_workers.models import chat_completions, provider_errors
from jazz_workers.models.catalog.litellm_table import litellm_row
from jazz_workers.models.http_session import HttpSession, Redirected
from jazz_workers.models.interface import Completion, ModelError, OnDelta, Transcript
from jazz_workers.models.litellm_shortcut import SHORTCUTS, Shortcut, is_customised
from jazz_workers.models.litellm_stream import read_stream
from jazz_workers.models.request_writer import RequestWriter

_ERROR_PREFIXES = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception ?[-:] )+")
_THINKING_BUDGETS: dict[str | None, int] = {
    "minimal": constants.DEFAULT_REASONING_EFFORT_LOW_THINKING_BUDGET,  # which is also the least that Anthropic takes
    "low": constants.DEFAULT_REASONING_EFFORT_LOW_THINKING_BUDGET,
    "medium": constants.DEFAULT_REASONING_EFFORT_MEDIUM_THINKING_BUDGET,
    "high": constants.DEFAULT_REASONING_EFFORT_HIGH_THINKING_BUDGET,
}
_NO_CREDENTIALS = re.compile(
    r"missing credentials|missing \w* ?api.key|api.key (client option )?(must be set|is (required|not set))"
    r"|unable to locate credentials|default credentials were not found",
    re.IGNORECASE,
)
MAX_CAUSES = 20  # A chain of exceptions can be a ring.
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}  # in httpx, httpx2 and aiohttp


class LiteLLMModel:
    def __init__(
        self,
        section: ModelSection,
        api_base: str | None,
        api_key: str | None,
        headers: dict[str, str],
        proxy_for: Callable[[str], str | None],
    ) -> None:
        _silence_litellm()
        self._model = section.model
        self._api_base = api_base
        self._known_as = section.known_as
        self._row = litellm_row(section.known_as)
        self._idle_s = section.idle_timeout_ms / 1000
        try:
            name, self._provider, *_ = litellm.get_llm_provider(self._model, api_base=api_base)
        except exceptions.BadRequestError as error:
            fix = "use an alias from jazz.toml, or PROVIDER/MODEL as in ollama_chat/qwen3"
            raise ModelError("model_unknown", f"no provider is known for the model {self._model!r}: {fix}") from error
        if self._provider == "openai" and api_base:
            api_key = api_key or "none"  # A local server wants no key, but OpenAI's SDK insists on one.
        self._options: dict[str, Any] = {
            "model": self._model,
            "api_key": api_key,
            "timeout": section.timeout_ms / 1000,
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": True,
        }
        given = {"base_model": section.base_model, "extra_headers": headers, "extra_body": section.extra_body}
        self._options |= {name: value for name, value in given.items() if value}
        self._shortcut: tuple[Shortcut, HttpSession] | None = None
        if self._provider in SHORTCUTS:
            shortcut = SHORTCUTS[self._provider](name, api_base)
            with contextlib.suppress(ConfigError):  # LiteLLM may know a kind of proxy that we do not.
                self._shortcut = (shortcut, shortcut.open(self._idle_s, proxy_for(shortcut.address)))

    async def complete(self, request: Request, on_delta: OnDelta | None) -> Completion:
        fields = self._options | chat_completions.request_fields(request, stream=on_delta is not None)
        options = self._for_provider(fields, request)
        try:
            if completion := await self._by_shortcut(options, request, on_delta):
                return completion
            async with asyncio.timeout(self._idle_s if on_delta else None):
                # LiteLLM edits what it is given, and parts of the request belong to the run's state.
                response = await litellm.acompletion(**copy.deepcopy(options))
            if on_delta:
                return await read_stream(response, on_delta, self._idle_s)
            return chat_completions.read_completion(response.model_dump(warnings=False))
        except ModelError:
            raise
        except Exception as error:
            raise _to_model_error(error) from error

    async def _by_shortcut(
        self, options: dict[str, Any], request: Request, on_delta: OnDelta | None
    ) -> Completion | None:
        """Returns None if the request must take the long way. Only there does LiteLLM look for other credentials."""
        if not (self._shortcut and options["api_key"]) or is_customised():
            return None
        shortcut, session = self._shortcut
        writer = request.memo.setdefault(self, RequestWriter(shortcut.translate_opening, shortcut.translate_turn))
        written = writer.write(options)
        with contextlib.suppress(Redirected):  # LiteLLM follows it.
            return await session.send(written, on_delta) if written else None
        return None

    async def transcribe(self, name: str, audio: bytes) -> Transcript:
        options = self._options | {"api_base": self._api_base}
        try:
            response = await litellm.atranscription(file=(name, audio), **options)
        except Exception as error:
            raise _to_model_error(error) from error
        seconds = getattr(response, "duration", None) or getattr(response.usage, "seconds", None)
        cost_usd = response._hidden_params.get("response_cost")
        return Transcript(response.text or "", seconds, cost_usd or None)

    def _for_provider(self, fields: dict[str, Any], request: Request) -> dict[str, Any]:
        """Make the changes that some providers need and that LiteLLM leaves to its caller."""
        fields["api_key"] = request.api_key or fields["api_key"]
        fields |= _address(self._provider, self._api_base, request.api)
        if self._provider.startswith("ollama") and request.context_window:
            fields["num_ctx"] = request.context_window
        if self._provider == "mistral":
            fields["messages"] = list(_with_a_turn_after_results(fields["messages"]))
        thinks_by_budget = "claude" in self._known_as and not self._row.get("supports_adaptive_thinking")
        if thinks_by_budget and request.reasoning in _THINKING_BUDGETS:
            fields["reasoning_effort"] = _effort_that_fits(request)
            # Left to itself, LiteLLM would allow only 4,096 tokens beside the thinking.
            fields["max_tokens"] = request.output_limit or self._row.get("max_output_tokens")
        if self._provider in ("openai", "azure"):
            self._for_openai(fields, request)
        return fields

    def _for_openai(self, fields: dict[str, Any], request: Request) -> None:
        if request.api == "responses" and "/responses/" not in self._model:
            fields["model"] = f"{self._provider}/responses/{self._model.removeprefix(f'{self._provider}/')}"
        elif request.api == "chat":
            fields["_skip_responses_api_bridge"] = True
        # LiteLLM drops the level for a name that it does not know, such as that of a deployment.
        if request.reasoning and (self._row.get("supports_reasoning") or not self._row):
            fields["allowed_openai_params"] = ["reasoning_effort"]
        if request.tools:  # The Responses API would make every parameter required.
            fields["tools"] = [tool | {"function": tool["function"] | {"strict": False}} for tool in request.tools]

    async def close(self) -> None:
        if self._shortcut:
            await self._shortcut[1].close()
        await litellm.close_litellm_async_clients()


def _address(provider: str, api_base: str | None, api: Api | None) -> dict[str, Any]:
    """Return LiteLLM's options for an address. It would add its path after the query."""
    address, _, query = (api_base or "").partition("?")
    if not query:
        return {"api_base": api_base}
    values = dict(parse_qsl(query))
    if provider == "azure" and list(values) == ["api-version"]:
        return {"api_base": address, "api_version": values["api-version"]}
    if provider == "openai" and api == "responses":
        return {"api_base": f"{address.rstrip('/')}/responses?{query}#"}  # What it adds is a fragment, and is not sent.
    cure = "if the server speaks OpenAI's format, use an openai/ model and leave out `client`"
    raise ModelError("model_rejected", f"LiteLLM cannot send the query in api_base to {provider}: {cure}")


def _silence_litellm() -> None:
    litellm.suppress_debug_info = True  # It prints to standard output otherwise.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # It logs what it also raises, requests included.
    warnings.filterwarnings("ignore", message="Item '.*' on TypedDict class 'ChatCompletion")  # These are its types.


def _effort_that_fits(request: Request) -> str | None:
    """Choose the reasoning level for a Claude model that thinks within a budget of tokens. None turns thinking off.

    Such a model cannot take up thinking in the middle of a turn, nor think for longer than it may write.
    """
    if _turn_lacks_its_thinking(request.messages):
        return None
    max_budget = _THINKING_BUDGETS[request.reasoning]
    if request.output_limit:
        max_budget = min(max_budget, request.output_limit // 2)
    fitting = [level for level, budget in _THINKING_BUDGETS.items() if budget <= max_budget]
    return fitting[-1] if fitting else None


def _with_a_turn_after_results(messages: list[Message]) -> Iterator[Message]:
    """Put a short reply between a tool's result and a user's message. Mistral refuses the one right after the other."""
    for place, message in enumerate(messages):
        if message["role"] == "user" and place and messages[place - 1]["role"] == "tool":
            yield {"role": "assistant", "content": "Noted."}
        yield message


def _turn_lacks_its_thinking(messages: list[Message]) -> bool:
    """Say whether a turn is under way that began without thinking. A turn lasts as long as replies make calls."""
    replies = (message for message in reversed(messages) if message["role"] == "assistant")
    turn = list(takewhile(lambda reply: "tool_calls" in reply, replies))
    return bool(turn) and not any("thinking_blocks" in reply for reply in turn)


def _to_model_error(error: Exception) -> ModelError:
    causes = list(_causes(error))
    if any(kind.__name__ in _NEVER_CONNECTED for cause in causes for kind in type(cause).__mro__):
        return provider_errors.unreachable(str(causes[-1]) or _message(error))
    if isinstance(error, exceptions.MidStreamFallbackError):
        # For some providers the request is sent only when the stream is first read, so this may be a plain refusal.
        original = error.original_exception
        if error.is_pre_first_chunk and original and not isinstance(original, exceptions.MidStreamFallbackError):
            return _to_model_error(original)
        return provider_errors.in_reply(None, _message(error))
    if isinstance(error, exceptions.Timeout | TimeoutError):
        return provider_errors.broken_reply(_message(error) or "it timed out")
    message = _message(error)
    response = next(filter(None, map(_response_in, reversed(causes))), None)
    if response:  # LiteLLM's own class and status are guesses from the wording.
        return provider_errors.refusal(
            response.status_code, provider_errors.message_in(response.text), response.headers
        )
    if _NO_CREDENTIALS.search(message):
        return ModelError("model_auth", f"there is no key: set api_key_env, or the provider's own variable. {message}")
    status = getattr(error, "status_code", None)
    # LiteLLM gives a lost connection the status 500, though no provider said so.
    lost_connection = any(type(cause).__name__ == "APIConnectionError" for cause in causes)
    if lost_connection or not isinstance(status, int) or status < 400:
        return provider_errors.broken_reply(message)
    if code := getattr(error, "code", None):
        message += f" [{code}]"
    return provider_errors.refusal(status, message, getattr(error, "litellm_response_headers", None) or {})


def _response_in(error: BaseException) -> Any:
    """Return the provider's own reply to a request that it refused, if this error holds it."""
    response: Any = getattr(error, "response", None)
    is_refusal = getattr(response, "status_code", 0) >= 400 and not type(error).__module__.startswith("litellm")
    return response if is_refusal and getattr(response, "_content", None) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _message(error: Exception) -> str:
    """Return the provider's own words, without the class names and the traceback that LiteLLM adds."""
    return _ERROR_PREFIXES.sub("", str(getattr(error, "message", error))).partition("\nTraceback")[0]
