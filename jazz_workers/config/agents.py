"""Finding an agent by its name or path, and restricting one that comes from an untrusted workspace."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from types import MappingProxyType
from typing import Any

from jazz_workers.config.agent_file import FrontMatter, read_agent_file
from jazz_workers.config.claude_agents import MODEL_WORDS
from jazz_workers.config.settings import Settings
from jazz_workers.config.text_files import find_in_any_case
from jazz_workers.config.trust import is_trusted
from jazz_workers.core.journal.entries import DEFAULT_MAX_ITERATIONS, Agent, Created, HookName
from jazz_workers.core.run.approval_policy import command_grant
from jazz_workers.core.text import Redactor, excerpt, suggestion
from jazz_workers.core.value import StoredValue
from jazz_workers.errors import ConfigError

log = logging.getLogger(__name__)

GENERAL = "general"
FLOW_NAME = r"\w[\w-]{0,63}"
WHOLE_CYCLES = 5
PERSONAS = ("default", "coder", "researcher")
_SUFFIXES = (".md", ".json")
#: An agent in an untrusted workspace may not set these at all.
_KEYS_THAT_NEED_TRUST = (
    "model",
    "summarizer_model",
    "queue",
    "allow_tools",
    "allow_commands",
    "max_conversations",
    "memory",
    "handoffs",
)


class PublishedAgent(StoredValue):
    """An `Agent` or a flow without its code, as workers publish it for clients that do not import it."""

    name: str
    keys: dict[str, Any]  # those of an agent file
    instructions: str
    tool_objects: tuple[str, ...] = ()
    computes_instructions: bool = False
    needs_object: bool = False  # Having its tools and hooks is not enough for a worker.
    context_schema: dict[str, Any] | None = None
    input_schema: dict[str, Any] | None = None  # Only a flow has one.

    def definition(self) -> "AgentDefinition":
        options = FrontMatter.model_validate(self.keys)
        if self.input_schema is not None:
            return AgentDefinition(self.name, options, "", self)
        instructions = _with_persona(options, self.instructions, f"the agent {self.name}")
        default = "" if self.computes_instructions else persona_prompt("default")
        return AgentDefinition(self.name, options, instructions or default, self)


#: The agents that are defined in Python, by name.
Published = Mapping[str, "AgentDefinition"]
NONE_PUBLISHED: Published = MappingProxyType({})


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    options: FrontMatter
    instructions: str
    published: PublishedAgent | None = field(default=None, repr=False)  # None for a file
    is_built_in: bool = False

    @property
    def input_schema(self) -> dict[str, Any] | None:
        """The parameters, if this defines a flow."""
        return self.published.input_schema if self.published else None

    def as_recorded(self, redact: Redactor) -> Agent:
        """Return the agent as a run's journal stores it, with the defaults filled in and secrets hidden."""
        own = self.options
        allow = list(own.allow_tools or ())
        allow += [command_grant(" ".join(command.split())) for command in own.allow_commands or ()]
        if own.memory:
            allow.append("manage_memory")
        code = self.published or PublishedAgent(name=self.name, keys={}, instructions="")
        return Agent(
            name=self.name,
            instructions=redact(self.instructions),
            model=own.model,
            tools=own.tools,
            reasoning=own.reasoning,
            queue=own.queue or "default",
            summarizer_model=own.summarizer_model,
            max_context_tokens=own.max_context_tokens,
            live_cycles=own.live_cycles or WHOLE_CYCLES,
            offloads_in_batches=own.live_cycles is None,
            offload=own.offload or "age",
            memory=bool(own.memory),
            sandbox=bool(own.sandbox),
            sandbox_network=bool(own.sandbox_network),
            allow=tuple(allow),
            output_schema=own.output_schema,
            model_settings=own.model_settings.model_dump(exclude_none=True) if own.model_settings else {},
            hooks=tuple(HookName(name=name, agent=self.name) for name in own.hooks or ()),
            handoffs=tuple(name.lower() for name in own.handoffs or ()),
            tool_objects=code.tool_objects,
            agent_objects=(self.name,) if code.needs_object else (),
            computes_instructions=code.computes_instructions,
            is_flow=self.input_schema is not None,
            is_provisional=self.input_schema == {},
        )


def load_agent(
    settings: Settings, workspace: Path, wanted: str | None, published: Published = NONE_PUBLISHED
) -> AgentDefinition:
    """Load the agent whose name or path is `wanted`. With None, load the built-in general agent.

    One of the operator's files takes the place of a published agent of the same name.
    """
    try:
        if wanted and (name := wanted.strip().lower()) in published and may_be_published(settings, workspace, name):
            return published[name]
        path = _locate(settings, workspace, wanted, published) if wanted is not None else None
    except OSError as error:
        raise ConfigError(f"cannot look for the agent {excerpt(str(wanted), 80)!r}: {error.strerror}") from error
    if path is None:
        return AgentDefinition(GENERAL, FrontMatter(), persona_prompt("default"), is_built_in=True)
    options, body = read_agent_file(path)
    if _means_the_default_model(settings, options.model):
        options = options.model_copy(update={"model": None})
    if _belongs_to_workspace(workspace, path, settings) and not is_trusted(settings, workspace):
        options = _without_keys_that_need_trust(options, path)
    instructions = _with_persona(options, body, str(path)) or persona_prompt("default")
    return AgentDefinition(settings.redact(path.stem.lower()), options, instructions)


def _means_the_default_model(settings: Settings, model: str | None) -> bool:
    """A client of a fleet that has no models in its own settings cannot tell which aliases the workers have."""
    word = (model or "").lower()
    knows_the_aliases = bool(settings.file.models) or settings.address is None
    return word in MODEL_WORDS and word not in settings.file.models and (knows_the_aliases or word == "inherit")


def may_be_published(settings: Settings, workspace: Path, wanted: str) -> bool:
    """Return whether this is a name that none of the operator's files has."""
    name = wanted.strip().lower()
    if name in ("", GENERAL) or is_agent_path(wanted):
        return False
    try:
        path = agent_files(settings, workspace).get(name)
    except OSError:  # `load_agent` says what is wrong.
        return False
    return not path or (_belongs_to_workspace(workspace, path, settings) and not is_trusted(settings, workspace))


def check_agent(settings: Settings, workspace: Path, wanted: str | None) -> None:
    """Raise now what loading an agent would raise later. A plugin's agent is unknown until a worker has started."""
    if not (wanted and settings.file.plugins and may_be_published(settings, workspace, wanted)):
        load_agent(settings, workspace, wanted)


def _with_persona(options: FrontMatter, body: str, source: str) -> str:
    if options.persona not in (None, *PERSONAS):
        log.warning("%s: unknown persona %r, so using the default one", source, options.persona)
    persona = persona_prompt(options.persona) if options.persona in PERSONAS else ""
    return f"{persona}\n\n{body}".strip()


def is_agent_path(wanted: str) -> bool:
    return "\0" not in wanted and ("/" in wanted or wanted.lower().endswith(_SUFFIXES))


def agent_files(settings: Settings, workspace: Path) -> dict[str, Path]:
    """Return the agent files by name. Only a trusted workspace's take the place of other agents of the same name."""
    own = _files_in(find_in_any_case(settings.home, "agents"))
    local = _files_in(find_in_any_case(find_in_any_case(workspace, ".jazz"), "agents"))
    if local and is_trusted(settings, workspace):
        return own | local
    if local and settings.is_chat_workspace(workspace):  # A sandboxed command can make a link to any file of ours.
        local = {name: path for name, path in local.items() if path.resolve().is_relative_to(workspace)}
    return {name: path for name, path in local.items() if name != GENERAL} | own


def folder_for_agents(settings: Settings, run: Created) -> Path:
    """Return the workspace whose agents a run may use. A tenant's has none, since a link there could lead anywhere."""
    workspace = Path(run.workspace)
    return Path(os.devnull) if run.tenant and not is_trusted(settings, workspace) else workspace


def _locate(settings: Settings, workspace: Path, wanted: str, published: Published) -> Path | None:
    """Return the agent's file, or None for the built-in general agent."""
    if is_agent_path(wanted):
        return Path(os.path.expanduser(wanted)).absolute()  # noqa: PTH111 (pathlib raises for an unknown user)
    name = wanted.strip().lower()
    known = agent_files(settings, workspace)
    if name in known or name == GENERAL:
        return known.get(name)
    where = f"{settings.home / 'agents'} or {workspace / '.jazz/agents'}"
    others = suggestion(name, {*known, *published, GENERAL})
    raise ConfigError(f"no agent named {excerpt(wanted, 80)!r} in {where}, nor from a worker's plugins{others}")


def _files_in(folder: Path) -> dict[str, Path]:
    """Return a folder's agent files by name. Of two with the same name, the Markdown one is used."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    by_kind = (path for suffix in reversed(_SUFFIXES) for path in paths if path.suffix.lower() == suffix)
    return {path.stem.lower(): path for path in by_kind if path.is_file() and not path.name.startswith(".")}


def _belongs_to_workspace(workspace: Path, path: Path, settings: Settings) -> bool:
    """Say whether the file lies in the workspace's `.jazz/`, either by its path or once links are followed."""
    local = find_in_any_case(workspace, ".jazz")
    if local.resolve() == settings.home:
        return False
    return any(p.is_relative_to(folder) for p in (path, path.resolve()) for folder in (local, local.resolve()))


def _without_keys_that_need_trust(options: FrontMatter, path: Path) -> FrontMatter:
    """Anyone may have written this file, so drop whatever would give a run more than it has without it."""
    widening = [name for name in _KEYS_THAT_NEED_TRUST if getattr(options, name)]
    if options.approval_policy not in (None, "read-only"):
        widening.append("approval_policy")
    if (options.max_iterations or 0) > DEFAULT_MAX_ITERATIONS:
        widening.append("max_iterations")
    if widening:
        log.warning("ignoring %s in %s until you run `jazz-workers trust` there", ", ".join(widening), path)
    return options.model_copy(update=dict.fromkeys(widening))


def persona_prompt(name: str) -> str:
    return (resources.files("jazz_workers") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def provisional_flow(name: str) -> Published:
    """Stand in for a flow that no worker has published yet. The worker that takes its run says what it is."""
    name = name.strip().lower()
    if not re.fullmatch(FLOW_NAME, name):
        return {}
    return {name: PublishedAgent(name=name, keys={"tools": []}, instructions="", input_schema={}).definition()}


def find_flow(wanted: str, published: Published) -> AgentDefinition:
    if found := published.get(wanted.strip().lower()):
        return found
    cure = "a flow is known by its name once a worker has started with its module among the plugins"
    raise ConfigError(f"no flow named {excerpt(wanted, 80)!r}{suggestion(wanted.lower(), published)} ({cure})")
