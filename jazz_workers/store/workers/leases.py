"""Workers: their leases, their claims, and the sweeps that end both."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jazz_workers.core.api_models import BridgeInfo, FleetInfo, LimitInfo, QueueInfo, WorkerInfo, moment
from jazz_workers.core.journal.entries import FORMAT
from jazz_workers.store.redis.database import Database
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.redis.script import source_of
from jazz_workers.store.runs.header import Header
from jazz_workers.store.workers.scripts import (
    Causes,
    Claim,
    ClaimStatus,
    DescribeFleet,
    JoinFleet,
    PickRun,
    Reap,
    ReleaseClaim,
    RenewLease,
    Retire,
    Sweep,
)

ABSENT_MEANS_DEAD_MS = 600
STALL_MS = 2000
SUSPECT_WAIT_MS = 1000
SWEEP_BATCH = 200
REPORT_IS_RECENT_MS = 90_000

_CAUSES_OF_DEATH = Causes(
    record_gone="its record is gone", lease_expired="its lease expired", connection_closed="its connection closed"
)


@dataclass(frozen=True)
class Identity:
    name: str
    host: str
    pid: int
    queues: tuple[str, ...]
    concurrency: int


@dataclass(frozen=True)
class Holdings:
    """What Redis says that a worker holds."""

    tokens: dict[str, str]  # by run id
    with_news: Sequence[str]
    present: bool  # whether Redis sees the worker on its presence channel


@dataclass(frozen=True)
class Uptime:
    """How long a sweeper has had Redis in sight, on Redis's clock."""

    since_ms: int
    swept_ms: int


class Reaped(NamedTuple):
    uptime: Uptime  # for the next call
    buried: list[tuple[str, str]]  # each worker's name, and the cause of its death
    errors: list[str]


class Swept(NamedTuple):
    schedules: list[str]  # those that are due, for the caller to fire
    errors: list[str]
    now_ms: int
    has_more: bool
    was_needed: bool


class Leases:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def join(self, worker: str, identity: Identity, lease_ms: int, *, presence: bool) -> None:
        """Begin a lease. Here and below, `worker` is the id of the lease, and not the worker's name."""
        fields = {**vars(identity), "queues": json.dumps(identity.queues), "presence": int(presence)}
        await self._db.script(JoinFleet(worker=worker, lease_ms=lease_ms, fields=fields))

    async def renew(self, worker: str, lease_ms: int, *, ready: bool, on_request: bool = False) -> Holdings | None:
        """Extend a lease and return what it holds, or None if the worker has been judged dead."""
        reply = await self._db.script(
            RenewLease(worker=worker, lease_ms=lease_ms, ready=int(ready), on_request=on_request)
        )
        if reply["status"] == "dead":
            return None
        return Holdings(dict(reply["held"]), list(reply["with_news"]), reply["present"])

    async def retire(self, worker: str, *, on_request: bool = False) -> None:
        """End a lease. With `on_request`, the runs that it still holds do not count that as a death."""
        await self._db.script(
            Retire(worker=worker, cause="it was stopped before its step finished", on_request=on_request)
        )

    async def pick(self, hinted_run_id: str, queues: Sequence[str]) -> Header | None:
        """Return the run whose turn it is on the hinted run's queue, or else the hinted run, if that exists."""
        reply = await self._db.script(PickRun(run=hinted_run_id, queues=queues))
        return Header(reply["run"], dict(reply["fields"])) if reply["fields"] else None

    async def claim(self, run_id: str, worker: str, token: str, suspect_after: int) -> ClaimStatus:
        call = Claim(
            run=run_id,
            worker=worker,
            token=token,
            format=FORMAT,
            suspect_after=suspect_after,
            suspect_wait_ms=SUSPECT_WAIT_MS,
        )
        return (await self._db.script(call))["status"]

    async def release(self, run_id: str, worker: str, token: str) -> bool:
        """Give back a claim without counting a death. Returns False if the claim was no longer this one."""
        return (await self._db.script(ReleaseClaim(run=run_id, worker=worker, token=token)))["status"] == "released"

    async def reap(self, worker: str, uptime: Uptime, paused_ms: int = 0) -> Reaped:
        """Bury the dead workers. `paused_ms` is how long the sweeper has waited on purpose since its last call."""
        call = Reap(
            worker=worker,
            since_ms=uptime.since_ms,
            swept_ms=uptime.swept_ms,
            stall_ms=STALL_MS + paused_ms,
            absent_ms=ABSENT_MEANS_DEAD_MS,
            causes=_CAUSES_OF_DEATH,
        )
        reply = await self._db.script(call)
        buried = [(name, cause) for name, cause in reply["buried"]]
        return Reaped(Uptime(reply["since_ms"], reply["now"]), buried, _located(call.file, reply["errors"]))

    async def sweep(self, queues: Sequence[str], hint_lost_after_ms: int = 1000) -> Swept:
        """Wake what is due and clear away what has expired."""
        reply = await self._db.script(Sweep(queues=queues, lost_after_ms=hint_lost_after_ms, batch=SWEEP_BATCH))
        errors = _located(Sweep.file, reply["errors"])
        return Swept(list(reply["schedules"]), errors, reply["now"], reply["has_more"], reply["was_needed"])

    async def fleet(self) -> FleetInfo:
        reply = await self._db.script(DescribeFleet())
        workers = [
            WorkerInfo.model_validate(
                w | {"queues": json.loads(w["queues"]), "started_at": moment(int(w["started_at"]))}
            )
            for w in reply["workers"]
        ]
        listening = Counter(queue for worker in workers for queue in worker.queues)
        queued = dict(reply["queued"])
        queues = [
            QueueInfo(name=q, workers=listening[q], queued=queued.get(q, 0)) for q in sorted({*listening, *queued})
        ]
        limits = sorted(map(LimitInfo.model_validate, reply["limits"]), key=lambda limit: limit.name)
        return FleetInfo(
            workers=sorted(workers, key=lambda worker: worker.name),
            queues=queues,
            limits=limits,
            bridges=sorted(
                (_bridge(fields, reply["now"]) for fields in reply["bridges"]), key=lambda b: (b.service, b.name)
            ),
        )

    async def holders(self) -> dict[str, str]:
        """Return the name of the worker that holds each run, by the run's id."""
        leases = [lease.decode() for lease in await self._db.ask(lambda r: r.zrange(self._db.key(Key.workers), 0, -1))]
        workers = await self._db.hashes([self._db.key(Key.worker, lease) for lease in leases])
        held = await self._db.hashes([self._db.key(Key.held, lease) for lease in leases])
        return {run: worker["name"] for worker, runs in zip(workers, held, strict=True) if worker for run in runs}

    def presence_channel(self, worker: str) -> str:
        return self._db.key(Key.presence, worker)


def _located(file: str, errors: Sequence[str]) -> list[str]:
    return [source_of(file).with_real_lines(error) for error in errors]


def _bridge(fields: dict[str, str], now_ms: int) -> BridgeInfo:
    is_silent = fields["healthy"] == "1" and now_ms - int(fields.get("reported_at", 0)) > REPORT_IS_RECENT_MS
    return BridgeInfo.model_validate(fields | ({"healthy": False, "detail": "no recent contact"} if is_silent else {}))
