"""Putting workflows on the fleet's schedule, and listing when each runs next."""

import logging
import time
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from jazz_workers.client.admin.workflows import build_workflow_run, load_workflow, summaries_by_id
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import Connection, connection_of, session_of
from jazz_workers.client.validation import find_workspace
from jazz_workers.config.workflows import Workflow, find_workflows, workflow_name
from jazz_workers.core.api_models import Report, RunSummary, moment
from jazz_workers.core.schedule.cron import Schedule, times_after
from jazz_workers.core.text import suggestion
from jazz_workers.errors import ConfigError, JazzError
from jazz_workers.store.schedules.schedule_store import Schedules, Stored

log = logging.getLogger(__name__)

MAX_NEXT_TIMES = 3


class ScheduleInfo(Report):
    name: str
    schedule: str
    timezone: str
    agent: str
    next_at: datetime
    last_run: RunSummary | None


class WorkflowInfo(Report):
    """A workflow that has a file here, a schedule in the fleet, or both."""

    name: str
    state: str
    schedule: str | None
    timezone: str | None
    next: list[str]  # if it is not scheduled, the times that it would have
    description: str | None
    path: str | None


async def list_schedules(client: AsyncClient) -> list[ScheduleInfo]:
    session = await session_of(client)
    stored = (await Schedules(session.db).all()).values()
    runs = await summaries_by_id(session, [each.last_run_id for each in stored])
    return [
        ScheduleInfo(
            name=each.schedule.name,
            schedule=each.schedule.rule,
            timezone=each.schedule.timezone,
            agent=each.schedule.run.agent.name,
            next_at=moment(each.next_ms).astimezone(ZoneInfo(each.schedule.timezone)),
            last_run=runs.get(each.last_run_id),
        )
        for each in stored
    ]


async def list_workflows(client: AsyncClient, workspace: str | None) -> list[WorkflowInfo]:
    """List the workflows that a workspace sees and those that the fleet has scheduled. A broken file is logged."""
    session = await session_of(client)
    files = {}
    for name, found in find_workflows(session.settings, find_workspace(workspace)).items():
        if isinstance(found, ConfigError):
            log.warning("%s", found)
        else:
            files[name] = found
    stored = await Schedules(session.db).all()
    names = sorted({*files, *stored})
    return [await _describe(connection_of(client), name, files.get(name), stored.get(name)) for name in names]


async def schedule(client: AsyncClient, name: str, workspace: str | None) -> WorkflowInfo:
    """Store a workflow and its agent as they are now, in place of any schedule of that name."""
    session, router = await connection_of(client).open()
    folder = find_workspace(workspace)
    workflow = load_workflow(session.settings, folder, name)
    new = await _schedule_of(connection_of(client), folder, workflow)
    schedules = Schedules(session.db)
    old = await schedules.get(new.name)
    next_ms = await schedules.put(new)
    if old and (elsewhere := old.schedule.run.workspace) != new.run.workspace:
        log.warning("this replaces the schedule of %s in %s, since the fleet has one of each name", new.name, elsewhere)
    await router.warn_if_unserved(new.run.agent.queue)
    if new.run.deliver:
        await router.check_delivery(new.run)
    return await _describe(connection_of(client), new.name, workflow, Stored(new, next_ms, None, None))


async def unschedule(client: AsyncClient, name: str) -> str:
    """Remove a schedule, and return its name as it was stored."""
    schedules = Schedules((await session_of(client)).db)
    name = workflow_name(name)
    if not await schedules.remove(name):
        raise JazzError(f"{name!r} is not scheduled{suggestion(name, await schedules.all())}")
    return name


async def _schedule_of(connection: Connection, workspace: Path, workflow: Workflow) -> Schedule:
    own = workflow.options
    if not own.schedule:
        raise ConfigError(
            f'{workflow.path} has no schedule: add one, as in schedule: "0 9 * * 1-5" or schedule: every 15m'
        )
    created, _ = await build_workflow_run(connection, workspace, workflow)
    return Schedule(
        name=workflow.name,
        rule=own.schedule,
        timezone=own.timezone or connection.settings.timezone,
        catch_up_ms=own.max_catch_up_age * 1000 if own.catch_up_on_startup else 0,
        may_overlap=own.overlap == "allow",
        run=created.model_copy(update={"run_id": "", "root_id": "", "traceparent": None}),
    )


async def _describe(connection: Connection, name: str, file: Workflow | None, stored: Stored | None) -> WorkflowInfo:
    rule: str | None
    if stored:
        state = "changed since scheduled" if file and await _has_changed(connection, file, stored) else "scheduled"
        rule = stored.schedule.rule
        zone = stored.schedule.timezone
        times = chain([stored.next_ms], times_after(rule, zone, stored.next_ms))
    else:
        assert file
        state = "not scheduled"
        rule = file.options.schedule
        zone = file.options.timezone or connection.settings.timezone
        times = chain(times_after(rule, zone, round(time.time() * 1000)) if rule else ())
    next_times = [datetime.fromtimestamp(at_ms // 1000, ZoneInfo(zone)) for at_ms in islice(times, MAX_NEXT_TIMES)]
    return WorkflowInfo(
        name=name,
        state=state,
        schedule=rule,
        timezone=zone if rule else None,
        next=[at.isoformat() for at in next_times],
        description=file.options.description if file else None,
        path=str(file.path) if file else None,
    )


async def _has_changed(connection: Connection, file: Workflow, stored: Stored) -> bool:
    try:
        today = await _schedule_of(connection, Path(stored.schedule.run.workspace), file)
    except JazzError:
        return True
    formats: dict[str, Any] = {"format": True, "run": {"format"}}
    return today.model_dump(exclude=formats) != stored.schedule.model_dump(exclude=formats)
