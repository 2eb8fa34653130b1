"""`wait_for_signal`. It only describes the wait, for which the run then parks."""

from typing import Annotated, NamedTuple

from pydantic import Field

from jazz_workers.core.run.signals import check_signal_name
from jazz_workers.core.schedule.durations import parse_duration_ms
from jazz_workers.tools.framework.definition import builtin


class SignalWait(NamedTuple):
    name: str
    timeout_ms: int


@builtin(parks=True, deferred=True)
def wait_for_signal(name: str, timeout: Annotated[str, Field(max_length=100)] = "1d") -> SignalWait:
    """Wait until the application sends this run a signal of this name, and get its payload. It costs nothing."""
    return SignalWait(check_signal_name(name), parse_duration_ms(timeout))
