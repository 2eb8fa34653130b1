"""Reading one agent file, which is Markdown with front matter, or JSON in Jazz's format."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from jazz_workers.config import claude_agents
from jazz_workers.config.field_types import AnyCase, Count, Names, Tokens, ToolGlobs
from jazz_workers.config.front_matter import split_front_matter
from jazz_workers.config.jazz_toml_models import ModelSettings
from jazz_workers.config.json_schemas import check_schema
from jazz_workers.config.option_models import RunOptions
from jazz_workers.config.sections import normalize_key, parse_section
from jazz_workers.config.text_files import read_text
from jazz_workers.core.journal.entries import Offloading
from jazz_workers.errors import ConfigError, InputError

#: LiteLLM's name for each provider that Jazz names differently.
_JAZZ_PROVIDERS = {
    "google": "gemini",
    "ollama": "ollama_chat",
    "togetherai": "together_ai",
    "fireworks": "fireworks_ai",
}
#: The keys that we read in the `config` of a Jazz agent, and ours for each.
_JAZZ_KEYS = {
    "tools": "tools",
    "persona": "persona",
    "reasoningeffort": "reasoning",
    "summarizermodel": "summarizer_model",
    "maxcontexttokens": "max_context_tokens",
}


def queue_name(text: str) -> str:
    """Check the name of a queue, and return it in lower case."""
    name = text.strip().lower()
    if not re.fullmatch(r"[a-z0-9_.-]{1,64}", name):
        raise InputError(f"{text!r} is not a queue name: use 1 to 64 letters, digits, dots, dashes or underscores")
    return name


class FrontMatter(RunOptions):
    """The keys of an agent file."""

    name: str | None = None  # It is only for people to read. An agent is known by the name of its file.
    description: str | None = None
    persona: Annotated[str, AnyCase] | None = None
    tools: ToolGlobs | None = None
    allow_tools: ToolGlobs | None = None
    allow_commands: Annotated[Names, Field(max_length=1000)] | None = None
    queue: Annotated[str, AfterValidator(queue_name)] | None = None
    summarizer_model: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    max_context_tokens: Annotated[Tokens, Field(ge=1000)] | None = None
    live_cycles: Count | None = None
    offload: Annotated[Offloading, AnyCase] | None = None
    memory: bool | None = None
    sandbox: bool | None = None
    sandbox_network: bool | None = None
    hooks: Annotated[Names, Field(max_length=100)] | None = None
    handoffs: Annotated[Names, Field(max_length=100)] | None = None
    model_settings: ModelSettings | None = None
    output_schema: Annotated[Any, AfterValidator(check_schema)] = None


AGENT_KEYS = tuple(field.alias or name for name, field in FrontMatter.model_fields.items())


def read_agent_file(path: Path) -> tuple[FrontMatter, str]:
    """Return the agent's settings and its system prompt."""
    return _parse_agent(path, read_text(path))


@lru_cache(maxsize=64)  # Parsing the YAML again would take half of a submit's time.
def _parse_agent(path: Path, text: str) -> tuple[FrontMatter, str]:
    try:
        if path.suffix.lower() == ".json":
            data = _parse_jazz_json(path, text)
            body = ""
        else:
            data, body = split_front_matter(path, text, AGENT_KEYS)
            data = claude_agents.translated(path, data, AGENT_KEYS)
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply") from None
    return parse_section(FrontMatter, data, path, text), body.strip()


def _parse_jazz_json(path: Path, text: str) -> dict[str, Any]:
    """Translate a Jazz agent into our keys. Its file holds much that has no meaning here, which is ignored."""
    try:
        document = json.loads(text, object_pairs_hook=lambda pairs: {normalize_key(key): value for key, value in pairs})
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}, line {error.lineno}: this is not valid JSON: {error.msg}") from None
    config = document.get("config") if isinstance(document, dict) else None
    if not isinstance(config, dict):
        raise ConfigError(f'{path}: a Jazz agent is an object with a "config" object in it')
    data = {ours: config.get(theirs) for theirs, ours in _JAZZ_KEYS.items()}
    provider = str(config.get("llmprovider") or "").strip().lower()
    model = config.get("llmmodel")
    if provider and isinstance(model, str):
        model = f"{_JAZZ_PROVIDERS.get(provider, provider)}/{model.strip()}"
    return data | {"model": model or document.get("model"), "description": document.get("description")}
