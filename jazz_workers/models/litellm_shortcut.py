"""A shorter way to Anthropic and to OpenAI's Chat Completions: LiteLLM translates the request, and we send it.

`litellm.acompletion` spends most of its time on logging, prices and objects that we do not use, and translates the
whole history for each request. The tests hold both ways to the same requests and the same readings of replies.
"""

import copy
import os
from abc import ABC, abstractmethod
from types import FunctionType
from typing import Any, ClassVar

import litellm
from litellm.anthropic_beta_headers_manager import update_request_with_filtered_beta
from litellm.litellm_core_utils.prompt_templates.factory import anthropic_messages_pt
from litellm.llms.custom_httpx.http_handler import get_ssl_configuration
from litellm.responses.bridge_check import responses_api_bridge_check

from jazz_workers.core.model.request import Message
from jazz_workers.models import anthropic_replies
from jazz_workers.models.direct_model import CHAT_COMPLETIONS
from jazz_workers.models.http_json import bearer
from jazz_workers.models.http_session import HttpSession, ReplyFormat
from jazz_workers.models.request_writer import Fields, ProviderRequest

#: The options of `acompletion` that say how to send a request, and not what it holds.
_NOT_PARAMETERS = {
    *("model", "messages", "api_key", "api_base", "extra_headers", "extra_body"),
    *("timeout", "max_retries", "num_retries", "_skip_responses_api_bridge"),
}
#: An application that has set one of these on the module `litellm`, or in its environment, means it for every call.
_GLOBALS = (
    *("callbacks", "input_callback", "success_callback", "failure_callback", "_async_success_callback", "cache"),
    *("pre_call_rules", "post_call_rules", "max_budget", "model_alias_map", "model_fallbacks", "modify_params"),
    *("api_base", "headers", "organization", "aclient_session", "ssl_certificate"),
)
_VARIABLES = ("LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX", "SSL_CERTIFICATE")


def is_customised() -> bool:
    """Say whether the application has changed what `litellm.acompletion` does, or has wrapped it to watch."""
    call = litellm.acompletion
    is_wrapped = type(call) is not FunctionType or not call.__globals__["__name__"].startswith("litellm.")
    return is_wrapped or any(getattr(litellm, name) for name in _GLOBALS) or any(map(os.environ.get, _VARIABLES))


class Shortcut(ABC):
    provider: ClassVar[str]
    replies: ClassVar[ReplyFormat]
    usual_address: ClassVar[str]
    address_variables: ClassVar[tuple[str, ...]]

    def __init__(self, model: str, api_base: str | None) -> None:
        """`model` is the name without its provider."""
        self._model = model
        self._config = litellm.utils.ProviderConfigManager.get_provider_chat_config(
            model=model, provider=litellm.LlmProviders(self.provider)
        )
        addresses = (api_base, *map(os.environ.get, self.address_variables), self.usual_address)
        self.address = next(filter(None, addresses)).rstrip("/")

    def open(self, idle_s: float, proxy: str | None) -> HttpSession:
        return HttpSession(self.replies, idle_s, proxy, get_ssl_configuration())

    @abstractmethod
    def translate_opening(self, options: Fields) -> ProviderRequest | None:
        """Take the options of `acompletion`. Returns None for a request that must take the long way."""

    @abstractmethod
    def translate_turn(self, messages: list[Message]) -> list[Message]: ...

    def _parameters(self, options: Fields) -> Fields:
        given = {name: value for name, value in options.items() if name not in _NOT_PARAMETERS}
        return dict(
            litellm.get_optional_params(model=self._model, custom_llm_provider=self.provider, **copy.deepcopy(given))
        )

    def _body(self, messages: list[Message], parameters: Fields, headers: dict[str, str]) -> Fields:
        """Translate a request. LiteLLM edits the messages that it is given, and may add to the headers."""
        own = {"drop_params": True, "api_base": self.address, "custom_llm_provider": self.provider}
        return dict(self._config.transform_request(self._model, copy.deepcopy(messages), parameters, own, headers))


class ToOpenAI(Shortcut):
    provider = "openai"
    replies = CHAT_COMPLETIONS
    usual_address = "https://api.openai.com/v1"
    address_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")

    def translate_opening(self, options: Fields) -> ProviderRequest | None:
        if self._needs_responses_api(options):
            return None
        accounts = {
            "openai-organization": os.environ.get("OPENAI_ORGANIZATION") or os.environ.get("OPENAI_ORG_ID"),
            "openai-project": os.environ.get("OPENAI_PROJECT_ID"),
        }
        headers = {name: value for name, value in accounts.items() if value}
        headers |= bearer(options["api_key"])
        headers |= {name.lower(): value for name, value in options.get("extra_headers", {}).items()}
        body = self._body(options["messages"], self._parameters(options), {})
        unknown_to_the_sdk = body.pop("extra_body", {})
        return ProviderRequest(
            f"{self.address}/chat/completions", headers, body | unknown_to_the_sdk | options.get("extra_body", {})
        )

    def translate_turn(self, messages: list[Message]) -> list[Message]:
        return list(self._body(messages, {}, {})["messages"])

    def _needs_responses_api(self, options: Fields) -> bool:
        if "/responses/" in options["model"]:
            return True
        relevant = {name: options.get(name) for name in ("tools", "reasoning_effort", "base_model")}
        found, _ = responses_api_bridge_check(self._model, self.provider, api_base=self.address, **relevant)
        return found.get("mode") == "responses" and not options.get("_skip_responses_api_bridge")


class ToAnthropic(Shortcut):
    provider = "anthropic"
    replies = ReplyFormat("a message", anthropic_replies.read_message, anthropic_replies.StreamReader)
    usual_address = "https://api.anthropic.com"
    address_variables = ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")

    def translate_opening(self, options: Fields) -> ProviderRequest | None:
        parameters = self._parameters(options)
        if parameters.pop("json_mode", False) and "output_format" not in parameters:
            return None  # LiteLLM gets a schema from an older model by a tool of its own, and unwraps the call.
        if "cache_control" in options.get("extra_body", {}):
            return None  # It counts against the limit of four marks, so LiteLLM must see those of all messages.
        parameters["extra_body"] = copy.deepcopy(options.get("extra_body", {}))
        messages = options["messages"]
        given: dict[str, Any] = dict(options.get("extra_headers", {}))
        headers = self._config.validate_environment(
            given, self._model, messages, parameters | parameters["extra_body"], {}, options["api_key"], self.address
        )
        body = self._body(messages, parameters, headers)
        headers, body = update_request_with_filtered_beta(headers, body, self.provider, api_base=self.address)
        url = f"{self.address.removesuffix('/v1/messages').removesuffix('/v1')}/v1/messages"
        return ProviderRequest(url, headers, body)

    def translate_turn(self, messages: list[Message]) -> list[Message]:
        return list(anthropic_messages_pt(copy.deepcopy(messages), self._model, self.provider, drop_params=True))


SHORTCUTS: dict[str, type[Shortcut]] = {each.provider: each for each in (ToOpenAI, ToAnthropic)}
