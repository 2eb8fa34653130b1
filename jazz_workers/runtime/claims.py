"""From a hint to a driven run: refuse it, leave it to its owner, or claim it."""

import asyncio
import contextlib
import logging
import os
import secrets
from collections.abc import Callable, Sequence

from jazz_workers.config import marked_secrets
from jazz_workers.core.journal import entries as e
from jazz_workers.core.run.endings import SUSPECT_AFTER_DEATHS
from jazz_workers.core.schedule.durations import format_duration
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ArchiveUnavailable, RunNotFound
from jazz_workers.logs import current_run
from jazz_workers.runtime.driver import Driver
from jazz_workers.runtime.journal_writer import log_if_failed
from jazz_workers.runtime.services import Services
from jazz_workers.store.redis import server
from jazz_workers.store.runs.cancellation import finalize_unowned
from jazz_workers.store.runs.header import Header
from jazz_workers.store.runs.journal_store import Fence, Fenced
from jazz_workers.store.workers.leases import Holdings, Leases

log = logging.getLogger(__name__)

MIN_REFUSAL_PAUSE_MS = 100
MAX_REFUSAL_PAUSE_MS = 15_000
ARCHIVE_RETRY_MS = 15_000

#: Makes the context in which a run that has just been claimed is driven.
Watch = Callable[[Header], contextlib.AbstractAsyncContextManager[None]]


class Claims:
    """The runs that one worker drives, by the token of each claim.

    A token is here from before Redis hears of it until after its last commit. So a token that Redis holds for us
    and that is not here is never going to be used again, and is safe to release.
    """

    def __init__(self, services: Services, queues: Sequence[str], watch: Watch) -> None:
        self._services = services
        self._watch = watch
        self._queues = queues
        self._runs = services.runs
        self._leases = Leases(services.db)
        self._drivers: dict[str, tuple[str, Driver]] = {}  # token → the lease it was claimed under, and its driver
        self._folder_checks: dict[str, asyncio.Task[bool]] = {}  # those under way, by path

    async def advance(self, hinted_run_id: str, lease: str) -> None:
        """Act on a hint, by driving the run whose turn it is. This is the body of the Celery task."""
        if self._services.draining.is_set():
            return
        header = await self._leases.pick(hinted_run_id, self._queues)
        if header is None or header.fields["status"] != "queued":
            return
        current_run.set(header.run_id)
        marked_secrets.begin_run()
        with contextlib.suppress(RunNotFound):  # It has expired meanwhile.
            if reason := await self._why_refuse(header):
                await self._refuse(header, reason)
            else:
                await self._claim_and_drive(header, lease)

    def notify(self, run_id: str | None = None) -> None:
        """Tell the driver of a run, or every driver, to look at its inbox and at whether it should go on."""
        for _, driver in self._drivers.values():
            if run_id in (None, driver.run_id):
                driver.notify()

    def lose(self, lease: str) -> None:
        """Stop the drivers of all the runs that were claimed under a lease that is now dead."""
        for claimed_under, driver in self._drivers.values():
            if claimed_under == lease:
                driver.notify(lease_lost=True)

    async def reconcile(self, lease: str, holdings: Holdings) -> None:
        """Release what Redis says we hold and we do not drive, and pass on news whose notification was lost."""
        for run_id in holdings.with_news:
            self.notify(run_id)
        for run_id, token in holdings.tokens.items():
            if token not in self._drivers and await self._leases.release(run_id, lease, token):
                log.warning("released a run that was held and not driven: run=%s", run_id)

    async def _claim_and_drive(self, header: Header, lease: str) -> None:
        run_id = header.run_id
        token = secrets.token_hex(12)
        driver = Driver(self._services, run_id, lease, token)
        self._drivers[token] = (lease, driver)
        try:
            if await self._leases.claim(run_id, lease, token, SUSPECT_AFTER_DEATHS) == "claimed":
                async with self._watch(header):
                    await self._drive(driver, token)
        finally:
            del self._drivers[token]

    async def _drive(self, driver: Driver, token: str) -> None:
        run_id = driver.run_id
        try:
            log.info("claimed: run=%s", run_id)
            await driver.drive()
            log.info("let go: run=%s", run_id)
            await finalize_unowned(self._runs, self._services.journals, run_id)  # It may have children to stop.
        except Fenced:
            log.warning("lost the claim: run=%s", run_id)
        except ArchiveUnavailable as error:
            await self._put_off(run_id, token, str(error))
        except Exception as error:
            log.exception("the driver failed: run=%s", run_id)
            await self._fail(run_id, token, error)

    async def _put_off(self, run_id: str, token: str, reason: str) -> None:
        """Let go of a run whose history is in an archive that is away. It is tried again, for as long as it takes."""
        log.warning("put off: run=%s %s", run_id, reason)
        header = await self._runs.header(run_id)
        refusal = e.Refused(worker=self._services.name, reason=reason, retry_in_ms=ARCHIVE_RETRY_MS)
        with contextlib.suppress(Fenced):
            await self._services.journals.commit(Fence(run_id, header.position, token), [refusal])

    async def _fail(self, run_id: str, token: str, error: Exception) -> None:
        """End a run whose driver has raised. It can still be resumed.

        If it were released instead, it would meet the same fault on every worker for ever.
        """
        said = excerpt(self._services.settings.redact(f"{type(error).__name__}: {error}"), 300)
        message = f"a fault in the worker {self._services.name}, whose log has the details: {said}"
        ending = e.Ended(status="failed", error_code="internal", error=message)
        fence = Fence(run_id, (await self._runs.header(run_id)).position, token)
        try:
            while not await self._services.journals.finalize(fence, ending):
                pass  # More news came meanwhile.
        except Exception as second:  # The fault may lie in reading the journal.
            log.warning("ending the run without closing its calls: run=%s %r", run_id, second)
        with contextlib.suppress(Fenced):  # This is fenced if the first way has worked.
            await self._services.journals.commit(fence, [ending])

    async def _refuse(self, header: Header, reason: str) -> None:
        """Leave the run to the other workers of its queue, with ever longer pauses, and give up in the end."""
        name = self._services.name
        bound_ms = self._services.settings.file.runs.no_worker_after_ms
        since_ms = header.number("refused_since")
        refused_ms = await server.now_ms(self._services.db) - since_ms if since_ms else 0
        pause_ms = min(max(refused_ms // 4, MIN_REFUSAL_PAUSE_MS), MAX_REFUSAL_PAUSE_MS)
        ending = None
        if refused_ms >= bound_ms and await self._all_have_refused(header):
            error = f"no worker could take the run for {format_duration(bound_ms)}; on {name}, {reason}"
            ending = e.Ended(status="failed", error_code="no_worker", error=error)
        log.warning("refused: run=%s %s", header.run_id, reason)
        if ending:
            log_if_failed(header.run_id, ending)
        journals = self._services.journals
        fence = Fence(header.run_id, header.position)
        with contextlib.suppress(Fenced):  # The second write is fenced if the first has ended the run.
            if not header.is_newer:
                await journals.finalize(fence, ending)
            refusal = e.Refused(worker=name, reason=reason, retry_in_ms=pause_ms)
            await journals.commit(fence, [ending if ending and header.is_newer else refusal])

    async def _all_have_refused(self, header: Header) -> bool:
        """Return whether every worker of the run's queue has refused it. One that has not may only be busy."""
        workers = (await self._leases.fleet()).workers
        return all(header.was_refused_by(worker.name) for worker in workers if header.queue in worker.queues)

    async def _why_refuse(self, header: Header) -> str | None:
        if header.is_newer:
            return f"the run has format {header.number('format')}, and this release reads up to {e.FORMAT}"
        code = self._services.code.of_family(header.fields["root_id"])
        if missing := [f"the {need.kind} {need.name}" for need in header.needs if not code.has(need)]:
            cure = "name the module that defines it under plugins in jazz.toml, and start the worker again"
            return f"no plugin has {excerpt(', '.join(missing), 300)}: {cure}"
        folder = header.text("workspace")
        return (
            None
            if header.number("needs_no_folder") or await self._folder_exists(folder)
            else f"the folder {folder} does not exist"
        )

    async def _folder_exists(self, folder: str) -> bool:
        """Look on a thread, since a network volume can hang. All who ask at the same time share that one thread."""
        if folder not in self._folder_checks:
            check = asyncio.create_task(asyncio.to_thread(os.path.isdir, folder))
            check.add_done_callback(lambda _: self._folder_checks.pop(folder))
            self._folder_checks[folder] = check
        return await asyncio.shield(self._folder_checks[folder])
