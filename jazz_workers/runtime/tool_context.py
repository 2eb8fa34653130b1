"""Building the context of a tool call from the run's state and the worker's services.

Every call gets one, so building it copies nothing that grows with the run. Each view holds on to the state, and looks
at it only when a tool asks.
"""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from jazz_workers.core.agent.state import AgentState
from jazz_workers.core.api_models import ContextUse
from jazz_workers.core.context.transcript import Note
from jazz_workers.core.context.usage import context_use
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.calls import CallState
from jazz_workers.core.run.state import RunState
from jazz_workers.core.text import MAX_RESULT_BYTES
from jazz_workers.errors import RunNotFound, ToolError
from jazz_workers.runtime.services import Services
from jazz_workers.store.mailbox.files import post_file
from jazz_workers.store.memory.linked_memory import LinkedMemory
from jazz_workers.store.peers.peer_store import Peers
from jazz_workers.store.runs import cancellation
from jazz_workers.store.runs.journal_store import JournalStore
from jazz_workers.store.runs.run_index import Runs
from jazz_workers.store.schedules.routines import Routines
from jazz_workers.store.schedules.timers import Timers
from jazz_workers.tools.framework.context import BuiltinContext, JobStatus
from jazz_workers.tools.framework.definition import Tool
from jazz_workers.tools.toolbox import Toolbox


def build_tool_context(
    services: Services, run: RunState, state: CallState, tools: Toolbox, stop: threading.Event
) -> BuiltinContext:
    """Return the context for one call. Setting `stop` tells the tool that its result is no longer awaited."""
    created = run.created
    return BuiltinContext(
        run_id=created.run_id,
        call_id=state.call.id,
        principal=created.principal_name,
        tenant=created.tenant,
        workspace=Path(created.workspace),
        resources=services.resources,
        _stop=stop,
        settings=services.settings,
        created=created,
        pauses=tuple(state.pauses),
        progress=_RunProgress(run),
        results=_EarlierResults(run, services.journals),
        tools=_ToolCatalogue(run, tools),
        jobs=_BackgroundJobs(run, services.runs, services.journals),
        commands=services.commands.of(created.run_id),
        keep_command=partial(services.commands.keep, created.run_id, state.call.id),
        memory=LinkedMemory(services.db, created, services.settings),
        timers=Timers(services.db, services.runs, services.journals, services.settings, created.principal),
        routines=Routines(services.db, services.settings, created.principal),
        send_file=partial(post_file, services.db, created),
        peers=Peers(services.db),
        judge=services.judge,
        record_advice=partial(services.journals.post, created.run_id),
    )


def agent_of(run: RunState) -> AgentState:
    """Raises `ToolError` for a run that has no model."""
    if not isinstance(run, AgentState):
        raise ToolError("only an agent can call this tool")
    return run


@dataclass(frozen=True)
class _View:
    _run: RunState

    @property
    def _agent(self) -> AgentState:
        return agent_of(self._run)


class _RunProgress(_View):
    def limits(self) -> e.RunLimits:
        return self._run.limits

    def steps_left(self) -> int:
        return self._agent.limits.max_iterations - self._agent.iterations

    def has_unread_message(self) -> bool:
        return self._run.user_waits

    def user_messages(self) -> Iterator[str]:
        if isinstance(self._run, AgentState) and not self._run.created.parent_id:  # A model wrote a sub-agent's task.
            items = (*self._run.transcript.past, *self._run.transcript.history)
            yield from (item.text for item in items if isinstance(item, Note) and item.from_user)

    def has_price(self) -> bool:
        return bool(self._agent.prepared and self._agent.prepared.profile.prices)

    def context_use(self) -> ContextUse | None:
        return context_use(self._agent)

    def bytes_per_token(self) -> float:
        return self._agent.context.bytes_per_token


@dataclass(frozen=True)
class _EarlierResults(_View):
    _journals: JournalStore

    async def whole_text(self, call_id: str) -> str:
        kept = self._agent.transcript.kept.get(call_id)
        with contextlib.suppress(RunNotFound):  # It belongs to an earlier turn, which has been deleted.
            if kept and (result := await self._journals.result(kept, call_id)) and not result.body_lost:
                if not result.has_body:
                    return result.text
                if body := await self._journals.body(kept.run_id, call_id):
                    return body
        raise ToolError("no result is kept under that id; run the tool again")

    def pinned_text(self, name: str) -> str | None:
        pinned = self._agent.transcript.pinned_results.get(name)
        return pinned.text if pinned else None


@dataclass(frozen=True)
class _ToolCatalogue(_View):
    _toolbox: Toolbox

    def has(self, name: str) -> bool:
        return name in self._agent.tool_names

    def is_loaded(self, name: str) -> bool:
        return name in self._agent.loaded

    def count_sent(self) -> int:
        assert self._agent.prepared
        return len(self._agent.prepared.tools) + len(self._agent.loaded)

    async def deferred(self) -> Mapping[str, Tool[..., Any]]:
        assert self._agent.prepared
        return await self._toolbox.find_all(self._agent.prepared.deferred)


@dataclass(frozen=True)
class _BackgroundJobs(_View):
    _runs: Runs
    _journals: JournalStore

    def count(self) -> int:
        return len(self._agent.jobs.by_child)

    def report(self, number: int) -> str | None:
        job = list(self._agent.jobs.by_child.values())[number - 1]
        return job.report(MAX_RESULT_BYTES) if job.ending else None

    async def statuses(self) -> Sequence[JobStatus]:
        jobs = self._agent.jobs.by_child
        headers = await self._runs.headers(list(jobs))
        return [JobStatus(jobs[header.run_id].number, header.summary()) for header in headers]

    async def cancel(self, numbers: Sequence[int]) -> int:
        jobs = list(self._agent.jobs.by_child.values())
        running = [jobs[number - 1].spawned.child_id for number in numbers if not jobs[number - 1].ending]
        return sum([await cancellation.cancel(self._runs, self._journals, child, "its parent") for child in running])
