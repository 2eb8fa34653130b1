"""Checking a caller's arguments, and turning them into what the journal records."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from jazz_workers import trace_context
from jazz_workers.client.images import describe_images
from jazz_workers.client.scope import WHOLE_FLEET, Scope
from jazz_workers.config.agent_objects import CompiledFlow, compiled_of
from jazz_workers.config.agents import NONE_PUBLISHED, AgentDefinition, Published, find_flow, load_agent
from jazz_workers.config.endpoints import endpoint_for
from jazz_workers.config.jazz_toml_bridges import SLACK_CHANNEL, TELEGRAM_CHAT
from jazz_workers.config.option_models import check_options
from jazz_workers.config.run_options import FlowOptions, SubmitOptions
from jazz_workers.config.settings import Settings
from jazz_workers.config.typed_options import (
    check_context,
    check_input,
    check_model_settings,
    output_schema_of,
    storable_json,
)
from jazz_workers.core.chats import is_webhook, origin_of
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.needs import needs_folder
from jazz_workers.core.run.signals import check_signal_name
from jazz_workers.core.text import MAX_PROMPT_BYTES, REDACTED, excerpt
from jazz_workers.errors import ConfigError, InputError, NotPermitted
from jazz_workers.store.runs.journal_store import Arrival
from jazz_workers.store.runs.run_filter import MAX_LABELS
from jazz_workers.store.runs.run_ids import new_run_id

log = logging.getLogger(__name__)

MAX_SIGNAL_BYTES = 256 * 1024
MAX_KEY_CHARS = 256
MAX_APPROVERS = 100
MAX_LABEL_CHARS = 500
SERVICE_NAME = r"[a-z][a-z0-9_-]{0,31}"
#: For each service that we know: the pattern of a chat's id, and an example for the error message.
_CHATS = {
    "telegram": (TELEGRAM_CHAT, "telegram:1001, or with a topic, telegram:-1001234/55"),
    "slack": (SLACK_CHANNEL + r"(/[0-9]{1,12}\.[0-9]{1,9})?", "slack:C01ABCDEF: a channel's id, not its name"),
}


class DefaultWorkspace(os.PathLike[str]):
    """The folder that a server gives a run whose caller has named none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __fspath__(self) -> str:
        return str(self._folder)


def check_key(key: str | None) -> None:
    if key is not None and not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_CHARS):
        raise InputError(f"an idempotency key is text of 1 to {MAX_KEY_CHARS} characters")


def check_deliver(settings: Settings, address: str) -> str:
    """Check where a run is delivered to, which is a chat or a URL that the settings allow."""
    if isinstance(address, str) and is_webhook(address.strip()):
        return str(endpoint_for(settings, address).url)
    if isinstance(address, str) and (section := settings.file.deliver.get(address.strip().lower())):
        raise InputError(f"deliver: give the address, such as {section.url}, and not the name of its table")
    return check_address(address)


def check_address(address: str) -> str:
    """Check an address of the form SERVICE:CHAT, and return it with the service in lower case."""
    text = address.strip() if isinstance(address, str) else ""
    service, _, chat = text.partition(":")
    service = service.lower()
    pattern, example = _CHATS.get(service, (r"[A-Za-z0-9_.:@/+=#-]{1,80}", "telegram:1001 or slack:C01ABCDEF"))
    if not (re.fullmatch(SERVICE_NAME, service) and re.fullmatch(pattern, chat)):
        raise InputError(f"deliver: {excerpt(repr(address), 60)} is not SERVICE:CHAT, as in {example}")
    return f"{service}:{chat}"


def check_text(settings: Settings, what: str, text: str) -> str:
    """Check a prompt, a message or an answer, and return it with its secrets redacted."""
    if not isinstance(text, str):
        raise InputError(f"the {what} must be text, not {type(text).__name__}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InputError(f"the {what} is not valid UTF-8 text") from None
    if not text.strip():
        raise InputError(f"the {what} is empty")
    if size > MAX_PROMPT_BYTES:
        fix = "put the text in a file in the workspace, and ask the agent to read it"
        raise InputError(f"the {what} is larger than the limit of 1 MB ({MAX_PROMPT_BYTES:,} bytes): {fix}")
    if settings.redact.finds(text):
        log.warning("the %s holds a secret from this environment, which the model will see as %s", what, REDACTED)
    return settings.redact(text)


def check_signal(settings: Settings, name: str, payload: object, key: str | None, principal: str) -> e.Signalled:
    check_key(key)
    text = storable_json(settings, "payload", payload)
    if len(text.encode()) > MAX_SIGNAL_BYTES:
        raise InputError(f"payload: a signal can carry {MAX_SIGNAL_BYTES >> 10} KB; send an id, and look the rest up")
    return e.Signalled(name=check_signal_name(name), payload=text, key=key, principal=principal)


def check_metadata(settings: Settings, given: Mapping[str, object] | None) -> e.Metadata:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or len(given) > MAX_LABELS:
        raise InputError(f"metadata is a mapping of up to {MAX_LABELS} names to texts, numbers or booleans")
    checked: e.Metadata = {}
    for name, value in given.items():
        if not (isinstance(name, str) and re.fullmatch(r"[\w.:/@-]{1,64}", name)):
            raise InputError(f"a name in metadata is 1 to 64 letters, digits or _ . : / @ -, not {name!r:.70}")
        if isinstance(value, str) and len(value) <= MAX_LABEL_CHARS and "\0" not in value:
            checked[name] = settings.redact(value)
        elif isinstance(value, int | float) and abs(value) < 10**30:
            checked[name] = value
        else:
            kinds = f"a text of up to {MAX_LABEL_CHARS} characters, a number or a boolean"
            raise InputError(f"metadata: the value of {name} must be {kinds}")
    return checked


def build_run(
    settings: Settings,
    prompt: str,
    given: SubmitOptions,
    published: Published = NONE_PUBLISHED,
    scope: Scope = WHOLE_FLEET,
) -> tuple[e.Created, Arrival]:
    """Give each option its effect: return a new run's first entry, and how the run joins its queue and conversation.

    The caller's options win over the agent's own.
    """
    check_options(given, SubmitOptions)
    prompt = check_text(settings, "prompt", prompt)
    compiled = compiled_of(given.get("agent"))
    if isinstance(compiled, CompiledFlow):
        raise InputError(f"{compiled.definition.name} is a flow: give it to `start`, with its input")
    if compiled:
        return _build(settings, prompt, given, compiled.definition, scope)
    definition = load_agent(settings, workspace_of(given), agent_name_in(given), published)
    return _build(settings, prompt, given, definition, scope)


def build_flow_run(
    settings: Settings, flow: object, input: object, given: FlowOptions, published: Published, scope: Scope
) -> tuple[e.Created, Arrival]:
    """Do as `build_run` does, for a flow or its name."""
    check_options(given, FlowOptions)
    compiled = compiled_of(flow)
    if not isinstance(compiled or flow, CompiledFlow | str):
        raise InputError(f"`start` takes a function with @flow or its name, and not {flow!r:.80}")
    definition = compiled.definition if compiled else find_flow(str(flow), published)
    text = check_input(settings, definition, input, compiled)
    return _build(settings, text, cast(SubmitOptions, given), definition, scope)


def _build(
    settings: Settings, prompt: str, given: SubmitOptions, definition: AgentDefinition, scope: Scope
) -> tuple[e.Created, Arrival]:
    options = check_options(given, SubmitOptions)
    check_key(given.get("key"))
    principal = given.get("principal", e.OPERATOR)
    folder = _folder_of(settings, given, scope)
    compiled = compiled_of(given.get("agent"))
    own = definition.options
    run_id = new_run_id()
    conversation = given.get("conversation")
    deliver = given.get("deliver")
    if deliver is not None:
        deliver = check_deliver(settings, deliver)
    chosen = {
        "model": options.model or own.model or settings.env.get("JAZZ_MODEL", "").strip() or None,
        "reasoning": options.reasoning or own.reasoning,
        "output_schema": output_schema_of(given) or own.output_schema,
    }
    created = e.Created(
        run_id=run_id,
        root_id=run_id,
        conversation_id=None if conversation is None else scope.conversation_to_write_in(conversation, principal),
        principal=scope.stored_principal(principal),
        prompt=prompt,
        agent=definition.as_recorded(settings.redact).model_copy(update=chosen),
        workspace=str(folder),
        policy=options.approval_policy or own.approval_policy or "read-only",
        limits=options.over(own.over(e.RunLimits())),
        stream=bool(given.get("stream")),
        on_approval=options.on_approval or "wait",
        approvers=_approvers(settings, given.get("approvers"), deliver, scope),
        deliver=deliver,
        run_kind=None if definition.input_schema is None else "flow",
        images=describe_images(folder, given.get("images", ())),
        compact=bool(given.get("compact")),
        metadata=check_metadata(settings, given.get("metadata")),
        context=check_context(settings, given.get("context"), definition, compiled),
        model_settings=check_model_settings(given.get("model_settings")),
        workspace_is_implied=isinstance(given.get("workspace"), DefaultWorkspace | None),
        traceparent=trace_context.current(settings.env.get("TRACEPARENT")),
        format=e.FORMAT,
    )
    if origin_of(created) and definition.is_built_in:
        remembering = created.agent.model_copy(update={"memory": True, "allow": ("manage_memory",)})
        created = created.model_copy(update={"agent": remembering})
    if scope.tenant:
        created = created.model_copy(update={"agent": _sandboxed(created.agent)})
        may_need_folder = needs_folder(created) or created.agent.is_flow or created.agent.handoffs
        if may_need_folder and given.get("workspace") is None:
            _make_folder(folder)
    elif needs_folder(created) and given.get("workspace") is None:
        find_workspace(None)  # It raises if the current folder is gone.
    arrival = Arrival(
        queue=created.agent.queue,
        urgent=bool(given.get("urgent")),
        key=given.get("key"),
        on_message=options.on_message or own.on_message or settings.file.conversations.on_message,
        max_conversations=own.max_conversations or options.max_conversations,
    )
    return created, arrival


def _folder_of(settings: Settings, given: SubmitOptions, scope: Scope) -> Path:
    """In a tenant, each principal has a folder of its own by default."""
    if not scope.tenant:
        return workspace_of(given)
    if given.get("workspace") is None:
        return settings.tenant_folder(scope.tenant, scope.actor(given.get("principal", e.OPERATOR)))
    folder = workspace_of(given)
    overlaps = folder.is_relative_to(settings.tenants_dir) or settings.tenants_dir.is_relative_to(folder)
    if overlaps and not folder.is_relative_to(settings.tenant_folder(scope.tenant, scope.principal)):
        raise NotPermitted(f"workspace: {folder} would show {scope} the files of others")
    return folder


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o770, parents=True, exist_ok=True)
    except OSError as error:
        cure = "set [tenants] workspaces to a folder that this process and the workers share"
        raise ConfigError(f"cannot make the workspace {folder}: {error.strerror}; {cure}") from error


def _sandboxed(agent: e.Agent) -> e.Agent:
    """No sub-agent can then open the network to its commands, unless this agent has asked for that."""
    return agent.model_copy(update={"sandbox": True, "sandbox_network": agent.sandbox and agent.sandbox_network})


def _approvers(settings: Settings, given: Sequence[str] | None, deliver: str | None, scope: Scope) -> tuple[str, ...]:
    if given is None:
        return (e.OPERATOR, *_chat_approvers(settings, deliver))
    if isinstance(given, str) or not 1 <= len(given) <= MAX_APPROVERS:
        raise InputError(f"approvers is a list of 1 to {MAX_APPROVERS} principals")
    return tuple(scope.checked_principal("an approver", name) for name in given)


def _chat_approvers(settings: Settings, deliver: str | None) -> list[str]:
    """A run that is delivered to a chat may be approved by that bridge's approvers, or else by the chat's owner."""
    service, _, chat = (deliver or "").partition(":")
    section = settings.bridge(service)
    if not section:
        return []
    owner = chat.partition("/")[0]
    users = section.approvers or [user for user in section.allow if user == owner]
    return [f"{service}:{user}" for user in users]


def agent_name_in(given: SubmitOptions) -> str | None:
    """Return the name or the path that stands for the agent, if it is not an object."""
    agent = given.get("agent")
    if agent is None or compiled_of(agent):
        return None
    if not isinstance(agent, str | os.PathLike):
        raise InputError(f"agent is an Agent, a name or a path, and not a {type(agent).__name__}")
    return os.fspath(agent)


def workspace_of(given: SubmitOptions) -> Path:
    """Return a run's folder. A deploy may have removed the current one, which matters only to some agents."""
    try:
        return find_workspace(given.get("workspace"))
    except InputError:
        if given.get("workspace") is not None:
            raise
        return Path(os.devnull)


def find_workspace(given: str | os.PathLike[str] | None) -> Path:
    """Return the absolute path of the folder that is named, or else of the current one."""
    if given == "":  # most likely a shell variable that is not set
        raise InputError("the workspace is an empty name; use . for the current folder")
    try:
        folder = Path(given or ".").expanduser().resolve(strict=True)
        str(folder).encode()  # A name that is not valid UTF-8 cannot be stored.
    except (OSError, RuntimeError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "that is not a usable path"
        raise InputError(f"cannot use {os.fspath(given or '.')!r} as the workspace: {reason}") from error
    if not folder.is_dir():
        raise InputError(f"the workspace {folder} is not a folder")
    return folder
