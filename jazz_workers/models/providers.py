"""A worker's connections to its models. Endpoints and keys come from its own settings or code, never from a run."""

import asyncio
import importlib
import os
import re
from functools import partial
from typing import TYPE_CHECKING, cast

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.config.proxies import proxy_for
from jazz_workers.config.settings import USUAL_KEY_VARIABLES, Settings
from jazz_workers.config.variables import UnsetVariable, fill_variables
from jazz_workers.core.model.request import Api
from jazz_workers.core.text import suggestion
from jazz_workers.errors import ConfigError
from jazz_workers.models.dialect import FittedModel
from jazz_workers.models.interface import Model, ModelError, Transcript
from jazz_workers.models.tokenizers import load_tokenizer, tokenizer_of

if TYPE_CHECKING:
    from jazz_workers.models.litellm_model import LiteLLMModel

#: Without these, importing LiteLLM fetches files, and loads `.env` from the current folder.
_LITELLM_ENV = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}


class Providers:
    """Chooses the adapter for each model, and keeps it open."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._models: dict[ModelSection, FittedModel] = {}
        self._adapters: dict[tuple[ModelSection, bool], Model] = {}  # by whether it is the direct one

    async def warm_up(self) -> None:
        """Load the adapters and tokenizers that the first run would otherwise wait for, perhaps during a takeover."""
        file = self._settings.file
        sections = list(file.models.values())
        if default := self._settings.env.get("JAZZ_MODEL") or file.model:
            sections.append(self._settings.model(default))
        # With no model in the settings, a key in the environment chooses one, and all of those need LiteLLM.
        for direct in {section.direct for section in sections} or {False}:
            await _load_adapter(direct=direct)
        for tokenizer in filter(None, {tokenizer_of(section.known_as) for section in sections}):
            await asyncio.to_thread(load_tokenizer, tokenizer)

    async def get(self, section: ModelSection, *, brings_key: bool = False) -> FittedModel:
        """Return a model that is ready to be called. Raises `ModelError` if its name or its key will not do."""
        self._key(section, is_needed=not brings_key)
        if section not in self._models:
            model = await asyncio.to_thread(FittedModel, section, partial(self._adapter, section))  # It reads a table.
            await self._adapter(section, model.dialect.api)
            self._models.setdefault(section, model)
        return self._models[section]

    async def transcribe(self, section: ModelSection, name: str, audio: bytes) -> Transcript:
        """Make one attempt to turn a recording into text. The provider tells its format by its `name`."""
        self._key(section, is_needed=True)
        adapter = cast("LiteLLMModel", await self._open(section, direct=False))
        return await adapter.transcribe(name, audio)

    async def close(self) -> None:
        for adapter in self._adapters.values():
            await adapter.close()

    async def _adapter(self, section: ModelSection, api: Api | None) -> Model:
        return await self._open(section, direct=section.direct and api != "responses")

    async def _open(self, section: ModelSection, *, direct: bool) -> Model:
        if (section, direct) not in self._adapters:
            key = self._key(section, is_needed=False)
            await _load_adapter(direct=direct)
            if (section, direct) not in self._adapters:  # Another run may have connected while the adapter loaded.
                self._adapters[section, direct] = self._connect(section, key, direct=direct)
        return self._adapters[section, direct]

    def _connect(self, section: ModelSection, key: str | None, *, direct: bool) -> Model:
        headers = headers_of(self._settings, section)
        if direct:
            from jazz_workers.models.direct_model import DirectModel

            return DirectModel(section, key, headers, proxy_in(self._settings, section.api_base or ""))
        from jazz_workers.models.litellm_model import LiteLLMModel

        try:
            return LiteLLMModel(
                section, self._settings.api_base(section), key, headers, partial(proxy_for, env=self._settings.env)
            )
        except ModelError as error:
            error.message += suggestion(section.model, self._settings.file.models)
            raise

    def _key(self, section: ModelSection, *, is_needed: bool) -> str | None:
        """Return a model's API key. With None, LiteLLM looks in the provider's own variables and credential files."""
        variable = section.api_key_env or USUAL_KEY_VARIABLES.get(section.provider)
        required = is_needed and bool(section.api_key_env or not section.api_base)
        return key_in(self._settings, variable, required=required) if variable else None


def key_in(settings: Settings, variable: str, *, required: bool) -> str | None:
    """Return the API key in an environment variable. A garbled key raises, and so does a missing required one."""
    key = settings.env.get(variable, "").strip()
    if required and not key:
        # A name that is not in capitals may be a key that was pasted in its place, so it is not repeated.
        shown = variable if variable.isupper() else "the variable that api_key_env names"
        raise ModelError("model_auth", f"there is no key: set {shown} where the worker runs")
    if not (key.isascii() and key.isprintable()):
        raise ModelError("model_auth", f"{variable} holds a character that no key has: paste the key again")
    return key or None


def headers_of(settings: Settings, section: ModelSection) -> dict[str, str]:
    """Return a model's own headers, with the value of each `${NAME}` filled in."""

    def value_of(found: re.Match[str]) -> str:
        if key := key_in(settings, found[1], required=False):
            return key
        raise UnsetVariable(found[1])

    try:
        return {name: fill_variables(text, settings.env, value_of) for name, text in section.headers.items()}
    except UnsetVariable as unset:
        raise ModelError("model_auth", f"a header needs {unset}: set it where the worker runs") from None


def proxy_in(settings: Settings, url: str, *, spares_loopback: bool = True) -> str | None:
    """Return the proxy for a model's address, if the environment names one."""
    try:
        return proxy_for(url, settings.env, spares_loopback=spares_loopback)
    except ConfigError as error:
        raise ModelError("model_unavailable", str(error)) from error


async def _load_adapter(*, direct: bool) -> None:
    """Import an adapter on another thread, so that the event loop goes on meanwhile."""
    if not direct:
        os.environ.update(_LITELLM_ENV)
    module = "direct_model" if direct else "litellm_model"
    await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
