"""The signatures of the Lua scripts in this folder. Each script begins by saying what it does."""

from collections.abc import Mapping
from typing import Literal

from jazz_workers.store.redis.script import Reply, Script


class PutReply(Reply[Literal["stored"]]):
    next_at: int


class PutSchedule(Script[PutReply], file="schedules/put_schedule.lua"):
    name: str
    definition: str
    timing: str  # its rule and its time zone
    queue: str
    #: These two are set for a routine.
    owner: str | None
    channel: str | None
    next_at: int


class RemoveSchedule(Script[Reply[Literal["removed", "missing"]]], file="schedules/remove_schedule.lua"):
    name: str


class FireSchedule(Script[Reply[Literal["started", "skipped", "stale"]]], file="schedules/fire_schedule.lua"):
    name: str
    #: These two are as the caller read them. If either has changed since, nothing is done.
    definition: str
    due_at: int
    at: int
    next_at: int
    #: Why the times before `at` are skipped, if there are any.
    missed: str | None
    #: Why `at` is skipped too, if it is.
    too_late: str | None
    may_overlap: bool
    #: Why `at` is skipped if the last run is still going, with `%s` for that run's id.
    overlap_reason: str
    run: str
    entry: str
    shared: Mapping[str, str]
    fields: Mapping[str, str | int]
