"""Running a workflow by hand, and reading the history of its runs."""

import logging
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import cast
from zoneinfo import ZoneInfo

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.connection import Connection, connection_of, session_of
from jazz_workers.client.session import Session
from jazz_workers.client.validation import find_workspace
from jazz_workers.config.agents import agent_files
from jazz_workers.config.run_options import FlowOptions, SubmitOptions
from jazz_workers.config.settings import Settings
from jazz_workers.config.workflows import Workflow, find_workflows, workflow_name
from jazz_workers.core.api_models import Report, RunSummary, moment
from jazz_workers.core.journal.entries import Created
from jazz_workers.core.schedule.cron import with_placeholders
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import ConfigError
from jazz_workers.store.runs.journal_store import Arrival
from jazz_workers.store.schedules.schedule_store import Schedules

log = logging.getLogger(__name__)


class HistoryRow(Report):
    """One time at which a workflow was run, or was due and skipped."""

    at: datetime
    by_hand: bool
    skipped: str | None  # why
    run_id: str | None
    run: RunSummary | None  # until it expires


def load_workflow(settings: Settings, workspace: Path, name: str) -> Workflow:
    known = find_workflows(settings, workspace)
    found = known.get(workflow_name(name))
    if found is None:
        where = f"{settings.home / 'workflows'} or {workspace / '.jazz/workflows'}"
        raise ConfigError(f"no workflow named {excerpt(name, 80)!r} in {where}{suggestion(name.lower(), known)}")
    if isinstance(found, ConfigError):
        raise found
    if found.ignored:
        log.warning("ignoring %s in %s until you run `jazz-workers trust` there", ", ".join(found.ignored), found.path)
    return found


async def build_workflow_run(
    connection: Connection, workspace: Path, workflow: Workflow, on_approval: str | None = None
) -> tuple[Created, Arrival]:
    """Describe a run of a workflow. The placeholders of its prompt are not filled in yet."""
    own = workflow.options
    address = next((target for target in own.deliver if ":" in target), None)
    for other in set(own.deliver) - {address}:
        log.warning("%s: nothing is sent to %r, since deliver takes one SERVICE:CHAT", workflow.path, other)
    if own.flow:
        for_flow = {**own.as_keywords(), "workspace": workspace, "deliver": address}
        for_flow["on_approval"] = on_approval or own.on_approval or "wait"
        created, arrival = await connection.build_flow(own.flow, own.input, cast(FlowOptions, for_flow))
        return created, replace(arrival, workflow=workflow.name)
    # Jazz calls its built-in agent `default`.
    is_built_in = own.agent == "default" and own.agent not in agent_files(connection.settings, workspace)
    options: SubmitOptions = {
        **own.as_keywords(),
        "agent": None if is_built_in else own.agent,
        "workspace": workspace,
        "approval_policy": own.auto_approve,
        "on_approval": on_approval or own.on_approval or ("wait" if address else "deny"),
        "deliver": address,
    }
    created, arrival = await connection.build(workflow.prompt, options)
    return created, replace(arrival, workflow=workflow.name)


async def run_now(
    client: AsyncClient, name: str, *, workspace: str | None, on_approval: str | None, detach: bool
) -> AsyncRun:
    """Start a run of a workflow, outside its schedule."""
    session = await session_of(client)
    folder = find_workspace(workspace)
    workflow = load_workflow(session.settings, folder, name)
    created, arrival = await build_workflow_run(connection_of(client), folder, workflow, on_approval)
    zone = ZoneInfo(workflow.options.timezone or session.settings.timezone)
    rows = await _history(session, workflow.name, 100)
    last_run_at = next((row.at.astimezone(zone) for row in rows if row.run_id), None)
    prompt = with_placeholders(created.prompt, None, datetime.now(zone), last_run_at)
    return await connection_of(client).start(created.model_copy(update={"prompt": prompt}), arrival, detach=detach)


async def history(client: AsyncClient, name: str, limit: int) -> list[HistoryRow]:
    """List a workflow's latest times, newest first. A name that nothing has is an error."""
    session = await session_of(client)
    rows = await _history(session, workflow_name(name), limit)
    if not rows and workflow_name(name) not in await Schedules(session.db).all():
        load_workflow(session.settings, find_workspace(None), name)
    return rows


async def summaries_by_id(session: Session, run_ids: list[str | None]) -> dict[str | None, RunSummary]:
    """Return the summaries of those of these runs that have not expired."""
    headers = await session.runs.headers([run_id for run_id in run_ids if run_id])
    return {header.run_id: header.summary() for header in headers}


async def _history(session: Session, name: str, limit: int) -> list[HistoryRow]:
    rows = await Schedules(session.db).history(name, limit)
    runs = await summaries_by_id(session, [row.get("run") for row in rows])
    return [
        HistoryRow(
            at=moment(row["at"]),
            by_hand="by_hand" in row,
            skipped=row.get("skipped"),
            run_id=row.get("run"),
            run=runs.get(row.get("run")),
        )
        for row in rows
    ]
