"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from jazz_workers.store.redis.script import Ok, Reply, Script


class JoinFleet(Script[Reply[Literal["joined"]]], file="workers/join_fleet.lua"):
    worker: str
    lease_ms: int
    fields: Mapping[str, str | int]  # of the worker's hash


class RenewReply(Reply[Literal["renewed", "dead"]]):
    """A dead worker gets only the status."""

    held: Mapping[str, str]  # run → the token of its claim
    with_news: Sequence[str]
    present: bool


class RenewLease(Script[RenewReply], file="workers/renew_lease.lua"):
    worker: str
    lease_ms: int
    ready: int  # 1 or 0
    #: Whether it has been told to stop, so that its end is not held against its runs.
    on_request: bool


class Retire(Script[Reply[Literal["retired"]]], file="workers/retire.lua"):
    worker: str
    #: What the runs that it still holds are told.
    cause: str
    on_request: bool


class PickReply(Ok):
    run: str
    fields: Mapping[str, str]  # of its hash, which is empty if the run does not exist


class PickRun(Script[PickReply], file="workers/pick_run.lua"):
    #: The run that the hint names.
    run: str
    #: The worker's own.
    queues: Sequence[str]


ClaimStatus = Literal["claimed", "not_ready", "dead", "newer", "deferred"]


class Claim(Script[Reply[ClaimStatus]], file="workers/claim.lua"):
    run: str
    worker: str
    token: str
    #: The newest stored format that this worker reads.
    format: int
    #: After this many deaths of its workers, a run is suspected of causing them.
    suspect_after: int
    suspect_wait_ms: int


class ReleaseClaim(Script[Reply[Literal["released", "fenced"]]], file="workers/release_claim.lua"):
    run: str
    worker: str
    token: str


class Causes(TypedDict):
    """The words for each way in which a worker is found dead."""

    record_gone: str
    lease_expired: str
    connection_closed: str


class ReapReply(Ok):
    buried: Sequence[tuple[str, str]]  # each worker's name, and the cause of its death
    since_ms: int
    errors: Sequence[str]


class Reap(Script[ReapReply], file="workers/reap.lua"):
    #: The sweeper's own worker, which it never buries.
    worker: str
    #: When the last outage that the sweeper knows of ended.
    since_ms: int
    #: When it last swept.
    swept_ms: int
    stall_ms: int
    absent_ms: int
    causes: Causes


class SweepReply(Ok):
    schedules: Sequence[str]
    errors: Sequence[str]
    #: Whether a batch was full, so that more is due.
    has_more: bool
    #: False if another worker of a large fleet had only just swept the same queues.
    was_needed: bool


class Sweep(Script[SweepReply], file="workers/sweep.lua"):
    #: The sweeper's own queues, so that hints never pile up where no one listens.
    queues: Sequence[str]
    lost_after_ms: int
    batch: int


class FleetReply(Ok):
    workers: Sequence[dict[str, Any]]
    queued: Mapping[str, int]
    limits: Sequence[dict[str, Any]]
    bridges: Sequence[dict[str, str]]


class DescribeFleet(Script[FleetReply], file="workers/describe_fleet.lua"):
    pass


class Publish(Script[Ok], file="workers/publish.lua"):
    are_flows: bool
    agents: Mapping[str, str]
    replace: bool
    keep_ms: int
