"""What a model needs of a request, as far as LiteLLM's table tells, under whatever address it is served."""

from collections.abc import Collection
from typing import get_args

from jazz_workers.config.jazz_toml_models import ModelSection
from jazz_workers.core.choices import Reasoning
from jazz_workers.core.model.request import Api
from jazz_workers.models.catalog.litellm_table import litellm_row

LEVELS: tuple[Reasoning, ...] = get_args(Reasoning)
#: The thinking models of these makers refuse an earlier reply that comes without its reasoning.
_MAKERS_THAT_REREAD = ("deepseek", "moonshot")


def api_of(section: ModelSection) -> Api | None:
    """Return the API that the settings or the table name for a model."""
    if section.api or section.client == "direct":
        return section.api or "chat"
    is_openais = section.provider in ("openai", "azure")
    is_listed_so = is_openais and litellm_row(section.known_as).get("mode") == "responses"
    return "responses" if is_listed_so or "/responses/" in section.model else None


def is_openai_reasoning_model(model: str) -> bool:
    row = litellm_row(model)
    return row.get("litellm_provider") in ("openai", "azure") and bool(row.get("supports_reasoning"))


def rereads_reasoning(section: ModelSection) -> bool:
    name = section.known_as.rpartition("/")[2].lower()
    makers_rows = (litellm_row(f"{maker}/{name}") for maker in _MAKERS_THAT_REREAD)
    return section.provider in _MAKERS_THAT_REREAD or any(row.get("supports_reasoning") for row in makers_rows)


def has_reply_format(section: ModelSection, *, with_tools: bool) -> bool:
    """Return whether a model's provider can hold its reply to a schema. Few can in a request that has tools too."""
    row = litellm_row(section.known_as)
    if "claude" in section.known_as.lower():  # For an older one, LiteLLM would force a call of a tool of its own.
        return section.provider in ("", "anthropic") and bool(row.get("supports_native_structured_output"))
    can_combine = row.get("litellm_provider") in ("openai", "azure")
    has_format = row.get("supports_response_schema") or section.provider.startswith("ollama")
    return bool(has_format) and (can_combine or not with_tools)


def levels_it_lacks(model: str) -> set[Reasoning]:
    row = litellm_row(model)
    listed = row.get("reasoning_effort_levels")
    return {
        level
        for level in LEVELS
        if row.get(f"supports_{level}_reasoning_effort", not listed or level in listed) is False
    }


def nearest_level(wanted: Reasoning | None, lacking: Collection[Reasoning]) -> Reasoning | None:
    """Return the nearest level that the model has, the higher of two. It is `none` only if that was asked for."""
    if wanted is None:
        return None
    place = LEVELS.index(wanted)
    levels = (level for level in reversed(LEVELS[min(place, 1) :]) if level not in lacking)
    return min(levels, key=lambda level: abs(LEVELS.index(level) - place), default=None)
