"""Turning a caller's filters into a list of runs, and reading a conversation whole."""

import logging
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import TypedDict, get_args
from zoneinfo import ZoneInfo

from jazz_workers.client.names import check_keywords
from jazz_workers.client.scope import Scope
from jazz_workers.client.session import Session
from jazz_workers.config.settings import Settings
from jazz_workers.core.api_models import UNFINISHED, Message, RunList, moment
from jazz_workers.core.journal import entries as e
from jazz_workers.core.schedule.durations import parse_duration_ms
from jazz_workers.core.tenants import unqualified
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError, RunNotFound
from jazz_workers.store.runs.run_filter import END_OF_TIME_MS, MAX_LABELS, RunFilter, as_labels, searchable
from jazz_workers.store.runs.search import Found

log = logging.getLogger(__name__)

MAX_LIST_LIMIT = 1000
MAX_FILTER_CHARS = 500
#: A time, a day, or how long ago. As text: `2026-03-01T09:00`, `2026-03-01` or `2h`.
When = datetime | date | timedelta | str


class RunFilters(TypedDict, total=False):
    """The keywords of `runs`. A run must pass all that are given."""

    agent: str | None
    principal: str | None
    conversation: str | None
    #: Any part of the prompt, the answer or the id, in any letter case.
    search: str | None
    #: These two bound when the run was created. `until` itself is left out.
    since: When | None
    until: When | None
    metadata: Mapping[str, str | int | float | bool] | None
    #: Only the unfinished runs whose queue no worker serves.
    unattended: bool


def check_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_LIST_LIMIT:
        raise InputError(f"the limit must be from 1 to {MAX_LIST_LIMIT}")
    return limit


def to_ms(settings: Settings, name: str, when: When) -> int:
    """Read a time. One without a zone is in that of the settings."""
    if isinstance(when, str):
        when = _parse_when(name, when.strip())
    if isinstance(when, timedelta):
        return round((time.time() - when.total_seconds()) * 1000)
    if not isinstance(when, date):
        raise InputError(f"{name} is a datetime, a date, a timedelta or a text, not {type(when).__name__}")
    at = when if isinstance(when, datetime) else datetime(when.year, when.month, when.day)
    return round(at.replace(tzinfo=at.tzinfo or ZoneInfo(settings.timezone)).timestamp() * 1000)


async def find_runs(
    session: Session, scope: Scope, status: str | Sequence[str], filters: RunFilters, limit: int, before: str | None
) -> RunList:
    wanted = scope.confined(_filter_of(session.settings, [status] if isinstance(status, str) else status, filters))
    older_than = None if before is None else await scope.run_id(session, before, may_have_expired=True)
    find = _find_unattended if filters.get("unattended") else _find
    found = await find(session, wanted, check_limit(limit), older_than)
    runs = RunList(scope.shown(header.summary()) for header in found.headers)
    runs.next_before = found.next_before
    runs.partial = found.partial
    return runs


async def read_messages(session: Session, conversation: str) -> list[Message]:
    """Return what was written and answered in a conversation, oldest first."""
    messages = []
    for turn in await session.runs.turns(conversation):
        try:
            messages += [message async for message in _messages_of(session, turn.run_id)]
        except RunNotFound as error:
            log.warning("a turn is left out: %s", error)
    return messages


async def _messages_of(session: Session, run_id: str) -> AsyncIterator[Message]:
    """Of a run that has `output` hooks, only the answer is told, since that is all that they have seen."""
    is_withheld = False
    async for _, at_ms, entry in session.journals.records(run_id):
        match entry:
            case e.Created(prompt=text, principal=principal) | e.Steered(text=text, principal=principal):
                yield Message(role="user", text=text, principal=unqualified(principal), run_id=run_id, at=moment(at_ms))
            case e.ModelReplied(is_withheld=True):
                is_withheld = True
            case e.ModelReplied(text=text) if text.strip():
                yield Message(role="assistant", text=text, principal=None, run_id=run_id, at=moment(at_ms))
            case e.Ended(answer=str(text)) if is_withheld:
                yield Message(role="assistant", text=text, principal=None, run_id=run_id, at=moment(at_ms))


async def _find(session: Session, wanted: RunFilter, limit: int, before: str | None) -> Found:
    return await session.search.find(wanted, limit, before)


async def _find_unattended(session: Session, wanted: RunFilter, limit: int, before: str | None) -> Found:
    served = {queue.name for queue in (await session.leases.fleet()).queues if queue.workers}
    statuses = [status for status in wanted.statuses or UNFINISHED if status in UNFINISHED]
    if not statuses:
        return Found([], None)
    found = await session.search.find(replace(wanted, statuses=statuses), MAX_LIST_LIMIT, before)
    headers = [header for header in found.headers if header.queue not in served][:limit]
    if len(headers) == limit:
        return Found(headers, headers[-1].run_id)
    stopped = found.next_before and f"the search stopped at run {found.next_before}, and has not looked at older ones"
    return Found(headers, found.next_before, stopped)


def _filter_of(settings: Settings, statuses: Sequence[str], filters: RunFilters) -> RunFilter:
    check_keywords(filters, RunFilters.__annotations__)
    since = filters.get("since")
    until = filters.get("until")
    metadata = filters.get("metadata") or {}
    if not isinstance(metadata, Mapping) or len(metadata) > MAX_LABELS:
        raise InputError(f"metadata is a mapping of up to {MAX_LABELS} names to their values")
    return RunFilter(
        statuses=_check_statuses(statuses),
        agent=_text("agent", filters.get("agent")).lower() or None,
        principal=_text("principal", filters.get("principal")) or None,
        conversation=_text("conversation", filters.get("conversation")) or None,
        since_ms=to_ms(settings, "since", since) if since else 0,
        until_ms=to_ms(settings, "until", until) if until else END_OF_TIME_MS,
        labels={_text("metadata", name): _text("metadata", value) for name, value in as_labels(dict(metadata)).items()},
        text=searchable(_text("search", filters.get("search"))),
    )


def _text(name: str, given: object) -> str:
    if not isinstance(text := given or "", str) or len(text) > MAX_FILTER_CHARS or "\0" in text:
        raise InputError(f"{name} is a text of up to {MAX_FILTER_CHARS} characters, with no NUL")
    return text.encode(errors="replace").decode()


def _check_statuses(names: Sequence[str]) -> list[e.Status]:
    """Return the statuses that are named, each once. The names may be in any letter case."""
    wanted = {name.strip().lower() for name in names}
    statuses: list[e.Status] = [known for known in get_args(e.Status) if known in wanted]
    if unknown := wanted.difference(statuses):
        raise InputError(f"{min(unknown)!r} is not a status: choose from {', '.join(get_args(e.Status))}")
    return statuses


def _parse_when(name: str, text: str) -> datetime | timedelta:
    try:
        return (
            timedelta(milliseconds=parse_duration_ms(text))
            if text[-1:].lower() in "smhd"
            else datetime.fromisoformat(text)
        )
    except ValueError:
        forms = "a day such as 2026-03-01, a time such as 2026-03-01T09:00, or how long ago, such as 2h"
        raise InputError(f"{name} is {forms}, and not {excerpt(text, 40)!r}") from None
