"""`jazz-workers doctor`: each finding names what is wrong and how to put it right. It calls no model."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from jazz_workers.client.session import Session
from jazz_workers.config.agent_file import read_agent_file
from jazz_workers.config.agents import agent_files, load_agent
from jazz_workers.config.extras import require
from jazz_workers.config.settings import Settings, load_settings
from jazz_workers.config.skills import find_skills
from jazz_workers.config.workflows import find_workflows
from jazz_workers.core.chats import BRIDGES
from jazz_workers.core.labels import count
from jazz_workers.embedded import aof_repair
from jazz_workers.embedded.server import server_folder
from jazz_workers.errors import ArchiveUnavailable, ConfigError, JazzError
from jazz_workers.judge.jev import KEY_VARIABLE
from jazz_workers.models.catalog.lookup import Catalog
from jazz_workers.models.interface import ModelError
from jazz_workers.models.providers import Providers, key_in
from jazz_workers.ops.bridges import load_bridge, options_of
from jazz_workers.ops.plugin_trial import try_plugins
from jazz_workers.ops.webhook_checks import webhook_problems
from jazz_workers.store.redis import server
from jazz_workers.store.retention.move import waiting_since
from jazz_workers.store.schedules.schedule_store import Schedules
from jazz_workers.tools.builtin.shell import sandbox
from jazz_workers.tools.framework.code import Code
from jazz_workers.tools.framework.registry import load_code_quietly
from jazz_workers.tools.toolbox import Toolbox

ARCHIVE_LATE_MS = 600_000


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "problem"]
    detail: str


async def examine() -> list[Finding]:
    """Run every check, and return what each found."""
    try:
        settings = load_settings()
    except JazzError as error:
        return [Finding("settings", "problem", str(error))]
    path = settings.config_path
    findings = [Finding("settings", "ok", str(path) if path.exists() else f"the defaults, as there is no {path}")]
    findings += await _redis_and_workers(settings)
    findings += await _models(settings, _models_of_agents(settings))
    findings += _judge(settings)
    broken = (each for each in find_workflows(settings, Path.cwd()).values() if isinstance(each, ConfigError))
    findings += [Finding("workflow", "problem", str(error)) for error in broken]
    findings += [finding for service in BRIDGES for finding in await _bridge(settings, service)]
    code: Code | None = None
    try:
        try_plugins(settings)
        code = load_code_quietly(settings)
        findings.append(Finding("tools", "ok", ", ".join(code.tools)))
    except JazzError as error:
        findings.append(Finding("tools", "problem", str(error)))
    findings += [Finding("webhook", "problem", problem) for problem in webhook_problems(settings, code)]
    return [*findings, *_serve(settings, code), *await _agents(settings, code)]


async def _redis_and_workers(settings: Settings) -> list[Finding]:
    try:
        async with contextlib.AsyncExitStack() as stack:
            session = await Session.open(settings, stack)
            fleet = await session.leases.fleet()
            version = await server.version(session.db)
            warnings = await server.warnings(session.db)
            if not await server.describes_itself(session.db):
                warnings.append("its AOF and its eviction policy cannot be checked: allow the user INFO, with `+info`")
            await session.db.check_strict()
            schedules = await Schedules(session.db).all()
            archive = await _archive(session)
    except JazzError as error:
        return [Finding("redis", "problem", str(error))]
    findings = [Finding("redis", "ok", f"{version} at {session.db.address}{'' if settings.address else ' (embedded)'}")]
    findings += [Finding("redis", "warning", warning) for warning in warnings]
    if not settings.address:
        findings += map(_repair, aof_repair.kept_copies(server_folder(settings)))
    findings += archive
    if fleet.workers:
        findings.append(Finding("workers", "ok", ", ".join(worker.name for worker in fleet.workers)))
    elif settings.address:
        findings.append(Finding("workers", "problem", "none is ready: start one with `jazz-workers worker`"))
    else:
        findings.append(Finding("workers", "ok", "none is needed: `run` brings its own"))
    findings += [
        Finding(b.service, "problem", f"the bridge {b.name}: {b.detail}") for b in fleet.bridges if not b.healthy
    ]
    for name, stored in schedules.items():
        needed = stored.schedule.run.agent.queue
        if not any(needed in worker.queues for worker in fleet.workers):
            fix = f"run `jazz-workers up`, or `jazz-workers worker --queues {needed}`"
            findings.append(Finding("schedule", "problem", f"no worker would run {name}: {fix}"))
    for queue in fleet.queues:
        if not queue.workers:
            fix = f"start `jazz-workers worker --queues {queue.name}`, or cancel them"
            findings.append(Finding("workers", "warning", f"{count(queue.queued, 'run')} with no worker: {fix}"))
    return findings


async def _archive(session: Session) -> list[Finding]:
    address = session.archive.address
    try:
        cold = await session.archive.open()
        if not cold:
            return [Finding("archive", "ok", f"{address} is made when a run first goes there")] if address else []
        async with cold.writing():  # This shows that we may write, and that no one sits on the lock.
            findings = [Finding("archive", "ok", f"{count(await cold.runs.count(), 'run')} at {address}")]
        if not await cold.sql.has_search_index():
            index = "CREATE INDEX jazz_search ON jazz_runs USING gin (search_text gin_trgm_ops)"
            fix = f"as the database's owner, run: CREATE EXTENSION pg_trgm; {index}"
            findings.append(Finding("archive", "warning", f"searches read every run, for lack of an index: {fix}"))
    except ArchiveUnavailable as error:
        return [Finding("archive", "problem", str(error))]
    due_ms = await server.now_ms(session.db) - session.settings.file.archive.after_ms - ARCHIVE_LATE_MS
    if session.settings.address and (late := await waiting_since(session.db, due_ms)):
        fix = "see that a worker with this [archive] is running, and read its log"
        findings.append(Finding("archive", "warning", f"{late:,} runs or conversations are overdue for it: {fix}"))
    return findings


def _repair(copy: Path) -> Finding:
    fix = f"check the runs of that time, and then delete the copy {copy}"
    return Finding("redis", "warning", f"its data was repaired after a power cut, which lost the last writes: {fix}")


async def _models(settings: Settings, of_agents: list[str]) -> list[Finding]:
    """Check every model that the settings or an agent names, and their fallbacks."""
    judges = [p.model for p in settings.file.judge.providers if p.kind == "model" and p.model]
    names = dict.fromkeys([*settings.file.models, *of_agents, *judges])
    findings = []
    try:
        default, _ = settings.default_model()
        names.setdefault(default.lower() if default.lower() in names else default)
    except JazzError as error:
        findings.append(Finding("model", _if_workers_need_it(settings), str(error)))
    fallbacks = [spare for own in names for spare in settings.model(own).fallbacks if spare.lower() not in names]
    providers = Providers(settings)
    catalog = Catalog(settings)
    findings += [await _model(settings, providers, catalog, name) for name in names | dict.fromkeys(fallbacks)]
    await providers.close()
    return findings


async def _model(settings: Settings, providers: Providers, catalog: Catalog, name: str) -> Finding:
    facts = await catalog.facts(name)
    try:
        await providers.get(settings.model(name))
    except ModelError as error:
        return Finding("model", _if_workers_need_it(settings), f"{name}: {error.message}")
    if facts.server and not facts.server.reached:
        fix = "start it, or correct api_base"
        return Finding("model", _if_workers_need_it(settings), f"{name}: its server does not answer; {fix}")
    profile = facts.profile
    named = name if name == profile.model else f"{name} is {profile.model}"
    described = f"{named}, with {profile.context_window:,} tokens"
    if profile.prices:
        return Finding("model", "ok", described)
    fix = "set input_usd_per_mtok and output_usd_per_mtok to see what runs cost"
    return Finding("model", "warning", f"{described} and no known price: {fix}")


def _if_workers_need_it(settings: Settings) -> Literal["warning", "problem"]:
    """How bad it is to lack what only workers need. On a fleet, this machine may not be one of them."""
    return "warning" if settings.address else "problem"


def _judge(settings: Settings) -> list[Finding]:
    """Check that each provider of the judge has its key. No question is asked: `judge setup` does that."""
    findings = []
    for provider in settings.file.judge.providers:
        try:
            if provider.kind == "jev":
                key_in(settings, provider.api_key_env or KEY_VARIABLE, required=True)
            findings.append(Finding("judge", "ok", provider.model or provider.kind))
        except ModelError as error:
            findings.append(Finding("judge", _if_workers_need_it(settings), error.message))
    return findings


def _serve(settings: Settings, code: Code | None) -> list[Finding]:
    """Find what would stop `serve`, or make it refuse what its settings mean to offer."""
    try:
        require("web", "`serve`")
    except ConfigError as error:
        return [Finding("serve", "warning", str(error))] if "serve" in settings.file.model_fields_set else []
    from jazz_workers.web.allowed_choices import Allowed
    from jazz_workers.web.auth import token_in
    from jazz_workers.web.jwts import Jwts

    offered = Allowed(settings, Path.cwd()).choices(
        {name: each.definition for name, each in code.agents.items()} if code else {}
    )
    findings = []
    for variable in ("JAZZ_API_TOKEN", "JAZZ_METRICS_TOKEN"):
        try:
            token_in(settings, variable)
        except ConfigError as error:
            findings.append(Finding("serve", "problem", str(error)))
    try:
        if settings.file.serve.jwt:
            Jwts(settings.file.serve.jwt, settings.env)
    except ConfigError as error:
        findings.append(Finding("serve", "problem", str(error)))
    for name in settings.file.serve.agents or ():
        if name.lower() not in offered.agents:
            fix = f"correct [serve] agents, or add it to {settings.home / 'agents'} or to a plugin"
            findings.append(Finding("serve", "problem", f"there is no agent {name!r} to offer: {fix}"))
    for name in settings.file.serve.flows or ():
        if code and name.lower() not in code.flows:
            findings.append(Finding("serve", "problem", f"no plugin has a flow {name!r}: correct [serve] flows"))
    for root in offered.workspaces:
        if not Path(root).is_dir():
            findings.append(
                Finding("serve", "warning", f"{root} is not a folder: make it, or correct [serve] workspaces")
            )
    return findings


async def _bridge(settings: Settings, service: str) -> list[Finding]:
    """Check a bridge that the settings have. On a fleet, a missing token is a warning: it may run elsewhere."""
    if service not in settings.file.model_fields_set:
        return []
    try:
        options = options_of(settings, service)
        found = Finding(service, "ok", await load_bridge(service).examine(options, settings.env))
    except JazzError as error:
        is_elsewhere = settings.address and f"{service.upper()}_BOT_TOKEN" not in settings.env
        return [Finding(service, "warning" if is_elsewhere else "problem", settings.redact(str(error)))]
    nobody = Finding(service, "warning", "allow lists no one: write to the bot, and it tells you your id")
    return [found] if options.allow else [found, nobody]


def _models_of_agents(settings: Settings) -> list[str]:
    names = []
    for path in agent_files(settings, Path.cwd()).values():
        with contextlib.suppress(JazzError):  # `_agents` reports a broken file.
            options, _ = read_agent_file(path)
            names += [options.model, options.summarizer_model]
    return [name for name in names if name and name.lower() not in settings.file.models]


async def _agents(settings: Settings, code: Code | None) -> list[Finding]:
    """Check each agent and the skills. No MCP server is started: `mcp test` does that."""
    without_mcp = replace(settings, file=settings.file.model_copy(update={"mcp": {}}))
    toolbox = Toolbox(without_mcp, None, code.tools if code else {})
    findings = []
    for path in agent_files(settings, Path.cwd()).values():
        try:
            agent = load_agent(settings, Path.cwd(), str(path)).as_recorded(settings.redact)
            if agent.sandbox:
                sandbox.check_available()
        except JazzError as error:
            detail = str(error) if isinstance(error, ConfigError) else f"{path}: {error}"
            findings.append(Finding("agent", "problem", detail))
            continue
        own = tuple(name for name in agent.tools or () if not name.lower().startswith("mcp_"))
        notices = (await toolbox.select(agent.model_copy(update={"tools": own}))).notices if code else []
        notices += [
            f"no plugin has the hook {hook.name}" for hook in agent.hooks if code and hook.name not in code.hooks
        ]
        findings.append(Finding("agent", "warning" if notices else "ok", ": ".join([str(path), *notices])))
    findings += [Finding("agent", "ok", f"{name}, from a plugin") for name in (code.agents if code else ())]
    _, warnings = find_skills(settings, Path.cwd())
    return findings + [Finding("skill", "warning", warning) for warning in warnings]
