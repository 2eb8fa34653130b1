"""Snapshots of a flow's fold. Like an agent's, they are a cache."""

from functools import cache

from pydantic import TypeAdapter

from jazz_workers.core.flow.state import FlowState

#: Raise this whenever the state's fields or the fold's meaning change. Snapshots of another version are ignored.
VERSION = 1
_HEAD = f"flow {VERSION}\n".encode()


def of_run(run: FlowState) -> bytes:
    return _HEAD + _adapter().dump_json(run, exclude_defaults=True)


def restore(data: bytes) -> FlowState | None:
    """Returns None for one of another version or program, and raises `ValueError` for one that is damaged."""
    return _adapter().validate_json(data[len(_HEAD) :]) if data.startswith(_HEAD) else None


@cache
def _adapter() -> TypeAdapter[FlowState]:
    return TypeAdapter(FlowState)
