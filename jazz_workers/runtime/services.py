"""What all the runs of one worker share."""

import asyncio
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jazz_workers import trace_context
from jazz_workers.config.settings import Settings
from jazz_workers.core.journal.entries import Created
from jazz_workers.judge.advisor import JudgeAdvisor
from jazz_workers.judge.client import Judge
from jazz_workers.models.catalog.lookup import Catalog
from jazz_workers.models.providers import Providers
from jazz_workers.models.retries import FIRST_PAUSE_MS
from jazz_workers.runtime.advisor import Advisor
from jazz_workers.runtime.background_commands import BackgroundCommands
from jazz_workers.runtime.flows.parked import ParkedFlows
from jazz_workers.store.admission.permits import Admission
from jazz_workers.store.redis.database import Database
from jazz_workers.store.runs.journal_store import JournalStore
from jazz_workers.store.runs.run_index import Runs
from jazz_workers.store.stores import Stores
from jazz_workers.tools.framework.code import Code
from jazz_workers.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from jazz_workers.runtime.tracing import Tracer


@dataclass
class Services:
    name: str
    settings: Settings
    stores: Stores
    admission: Admission
    providers: Providers
    tools: Toolbox
    code: Code = field(default_factory=Code)
    #: What the plugins' `@lifespan` functions have yielded.
    resources: Mapping[str, Any] = field(default_factory=dict)
    tracer: "Tracer | None" = None
    first_retry_pause_ms: int = FIRST_PAUSE_MS
    #: Once set, no step is started, and each run is handed over when its running steps are done.
    draining: asyncio.Event = field(default_factory=asyncio.Event)
    #: One for each tool call that outlived its timeout and may yet return, and for each flow whose code is stuck.
    abandoned: set[asyncio.Future[None]] = field(default_factory=set)
    parked_flows: ParkedFlows = field(default_factory=ParkedFlows)
    commands: BackgroundCommands = field(default_factory=BackgroundCommands)
    #: Why this worker must be replaced, if it must.
    fault: str | None = None

    @property
    def db(self) -> Database:
        return self.stores.db

    @property
    def runs(self) -> Runs:
        return self.stores.runs

    @property
    def journals(self) -> JournalStore:
        return self.stores.journals

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.settings)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.settings, self.db, self.providers, self.catalog)

    @cached_property
    def advisor(self) -> Advisor:
        return JudgeAdvisor(self.judge, self.journals)

    def within_span(self, created: Created, call_id: str = "") -> AbstractContextManager[None]:
        """Have an application's own spans nest under a run's or a call's. If we send none, under the caller's."""
        tracer = self.tracer
        return trace_context.within(tracer.traceparent_of(created, call_id) if tracer else created.traceparent)

    def abandon(self, until_it_returns: asyncio.Future[None]) -> None:
        """Count a thread that will not stop. With too many of them, the worker must be replaced."""
        self.abandoned.add(until_it_returns)
        until_it_returns.add_done_callback(self.abandoned.discard)
        if len(self.abandoned) > self.settings.file.worker.max_abandoned_calls:
            self.give_up(f"{len(self.abandoned)} tool calls have not returned, and only an exit ends a thread")

    def give_up(self, fault: str) -> None:
        """Make the worker drain and stop, so that it can be replaced."""
        self.fault = self.fault or fault
        self.draining.set()
