"""Running one test in both tiers, and shortening the waits of a local fleet."""

import pytest

from jazz_workers.core.run import kernel
from jazz_workers.runtime import tool_step
from jazz_workers.testing import LocalFleet
from jazz_workers.testing.local_worker import SHORT_INTERVALS
from jazz_workers.worker.intervals import Intervals

#: Runs a test once on a local fleet and once on real processes. It is for promises whose path differs between the two:
#: a local worker has no Celery consumer, and its simulated kill gives its runs back without anyone finding it dead.
in_both_tiers = pytest.mark.parametrize(
    "fleet", ["local", pytest.param("processes", marks=pytest.mark.processes)], indirect=True
)


def intervals_of(fleet):
    return SHORT_INTERVALS if isinstance(fleet, LocalFleet) else Intervals()


def park_at_once(monkeypatch):
    """Make local workers park a run that must wait, where they would first keep it in its slot for a few seconds."""
    monkeypatch.setattr(kernel, "MAX_LINE_WAIT_IN_PLACE_MS", 0)
    monkeypatch.setattr(kernel, "MAX_PAUSE_IN_PLACE_MS", 0)


def abandon_calls_soon(monkeypatch):
    """Make local workers give up sooner on a tool that was told to stop. It is for tests whose tools never do stop."""
    monkeypatch.setattr(tool_step, "WIND_DOWN_S", 0.05)
