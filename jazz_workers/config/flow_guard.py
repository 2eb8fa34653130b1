"""Refusing, in a flow's own code, what would be done again on every replay."""

from contextvars import ContextVar

from jazz_workers.errors import InputError

is_in_flow = ContextVar("is_in_flow", default=False)


def refuse_in_flow(name: str, instead: str) -> None:
    if is_in_flow.get():
        raise InputError(f"called like this, {name} would run again on every replay: write `await {instead}`")
