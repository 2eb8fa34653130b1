"""Finding workflows. Each is a `WORKFLOW.md`, which holds a prompt or names a flow, and says how and when to run it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from jazz_workers.config.agent_file import AGENT_KEYS
from jazz_workers.config.field_types import AnyCase, Name, Names, Number, Zone
from jazz_workers.config.front_matter import split_front_matter
from jazz_workers.config.option_models import RunOptions
from jazz_workers.config.sections import normalize_key, parse_section
from jazz_workers.config.settings import Settings
from jazz_workers.config.text_files import find_in_any_case, read_text
from jazz_workers.config.trust import is_trusted
from jazz_workers.core.journal.entries import DEFAULT_MAX_ITERATIONS
from jazz_workers.core.run.approval_policy import Risk
from jazz_workers.core.schedule.cron import check_rule
from jazz_workers.errors import ConfigError

#: Of two workflows with the same name, the one in the earlier folder is used.
WORKSPACE_FOLDERS = (".jazz/workflows", "workflows")
MAX_WORKFLOWS = 1000  # in one folder
_KEY_SYNONYMS = {
    "catchuponrestart": "catch_up_on_startup",
    "maxdurationms": "timeout",
    "approvalpolicy": "auto_approve",
}
#: These keys are only for people to read, and are passed over.
_DESCRIPTIVE_KEYS = {"title", "author", "version", "tags", "category"}
_ONLY_FOR_PROMPTS = (
    "agent",
    "auto_approve",
    "skills",
    "model",
    "reasoning",
    "max_iterations",
    "on_message",
    "max_conversations",
)


def _boolean_as_risk(value: Any) -> Any:
    """Read `auto_approve: true` as approving everything, and `false` as approving only what reads."""
    return {"true": "high-risk", "false": "read-only"}.get(str(value).strip().lower(), value)


class WorkflowOptions(RunOptions):
    """The keys of a workflow's front matter."""

    name: Name | None = None
    description: str | None = None
    agent: Name | None = None
    flow: Name | None = None
    input: dict[str, Any] | None = None
    schedule: Annotated[str, Field(max_length=500), AfterValidator(check_rule)] | None = None
    timezone: Zone | None = None
    auto_approve: Annotated[Risk, AnyCase, BeforeValidator(_boolean_as_risk)] | None = None
    on_approval: Annotated[Literal["wait", "deny"], AnyCase] | None = None
    skills: Annotated[Names, Field(max_length=100)] = ()
    catch_up_on_startup: bool = True
    max_catch_up_age: Annotated[int, Number, Field(ge=0, le=10**9)] = 86_400
    overlap: Annotated[Literal["skip", "allow"], AnyCase] = "skip"
    deliver: Names = ()


@dataclass(frozen=True)
class Workflow:
    name: str
    path: Path
    options: WorkflowOptions
    prompt: str
    ignored: tuple[str, ...]  # the keys that have no effect until its workspace is trusted


def find_workflows(settings: Settings, workspace: Path) -> dict[str, Workflow | ConfigError]:
    """Return the workflows by name. A broken one is given as its error, under the name of its folder.

    Only a trusted workspace's workflows take the place of those in `JAZZ_HOME` that have the same name.
    """
    own = find_in_any_case(settings.home, "workflows")
    local = [workspace / name for name in reversed(WORKSPACE_FOLDERS) if (workspace / name).resolve() != own]
    trusted = is_trusted(settings, workspace)
    folders = [own, *local] if trusted else [*local, own]
    found: dict[str, Workflow | ConfigError] = {}
    for folder in folders:
        found |= _workflows_in(folder, trusted=trusted or folder == own)
    return dict(sorted(found.items()))


def _workflows_in(folder: Path, *, trusted: bool) -> dict[str, Workflow | ConfigError]:
    entries = sorted(folder.iterdir())[:MAX_WORKFLOWS] if folder.is_dir() else []
    paths = (find_in_any_case(entry, "WORKFLOW.md") for entry in entries)
    found: dict[str, Workflow | ConfigError] = {}
    first_paths: dict[str, Path] = {}
    for path in filter(Path.is_file, paths):
        try:
            workflow = _read(path, trusted=trusted)
            name = workflow.name
            found[name] = workflow
        except ConfigError as error:
            name = workflow_name(path.parent.name)
            found[name] = error
        first = first_paths.setdefault(name, path)
        if first != path:
            found[name] = ConfigError(f"{first} and {path} are both named {name}; give one another name")
    return found


def _read(path: Path, *, trusted: bool) -> Workflow:
    options, body = _parse(path, read_text(path))
    name = workflow_name(options.name or path.parent.name)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name):
        raise ConfigError(f"{path}: a workflow's name is up to 64 letters, digits, dots, dashes or underscores")
    prompt = body.strip()
    if options.flow:
        _check_flow(path, options, trusted=trusted)
    elif options.input is not None:
        raise ConfigError(f"{path}: input is for a flow, so name one with `flow:`")
    elif not prompt:
        raise ConfigError(f"{path} has no prompt below its front matter")
    if options.skills:
        prompt += f"\n\nBefore you begin, load these skills: {', '.join(options.skills)}."
    ignored = () if trusted else _keys_that_need_trust(options)
    narrowed = options.model_copy(update={key: WorkflowOptions.model_fields[key].default for key in ignored})
    return Workflow(name, path, narrowed, prompt, ignored)


def _check_flow(path: Path, options: WorkflowOptions, *, trusted: bool) -> None:
    if not trusted:
        raise ConfigError(f"{path} names a flow, which it may only after you have run `jazz-workers trust` there")
    if unused := [key for key in _ONLY_FOR_PROMPTS if getattr(options, key)]:
        raise ConfigError(f"{path}: {', '.join(unused)} cannot go with flow; set that in the flow's own code")


def _parse(path: Path, text: str) -> tuple[WorkflowOptions, str]:
    try:
        data, body = split_front_matter(path, text, AGENT_KEYS)
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply") from None
    except ConfigError as error:
        if found := re.search(r"^schedule: *([*@].*\S)", text, re.MULTILINE):
            raise ConfigError(f'{error}; a schedule needs quotes, as in schedule: "{found[1][:60]}"') from None
        raise
    keys = {}
    for key, value in data.items():
        normalized = normalize_key(str(key))
        if normalized not in _DESCRIPTIVE_KEYS:
            keys[_KEY_SYNONYMS.get(normalized, key)] = value
    return parse_section(WorkflowOptions, keys, path, text), body


def workflow_name(given: str) -> str:
    """Return the form in which a workflow's name is looked up and stored."""
    return given.strip().lower().replace(" ", "-").encode(errors="replace").decode()


def _keys_that_need_trust(options: WorkflowOptions) -> tuple[str, ...]:
    """Return the keys whose values would give a run more than it has without them."""
    widens = {
        "agent": options.agent not in (None, "default"),
        "model": options.model,
        "deliver": options.deliver,
        "auto_approve": options.auto_approve not in (None, "read-only"),
        "max_iterations": (options.max_iterations or 0) > DEFAULT_MAX_ITERATIONS,
    }
    return tuple(key for key in widens if widens[key])
