"""Naming the line of a flow's own code at which it has raised, waits or blocks."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

Function = Callable[..., Any]


def raised_in(function: Function, error: BaseException) -> str:
    return _innermost(function, traceback.walk_tb(error.__traceback__))


def awaited_in(function: Function, tasks: Sequence[asyncio.Task[Any]]) -> str:
    """The newest task is the likeliest to be what the others wait for."""
    return _innermost(function, (place for task in tasks for place in _suspended(task.get_coro())))


def running_in(function: Function, frame: FrameType | None) -> str:
    return _innermost(function, reversed(list(traceback.walk_stack(frame)))) if frame else ""


def _suspended(coroutine: object) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = getattr(coroutine, "cr_await", None)


def _innermost(function: Function, places: Iterable[tuple[FrameType, int]]) -> str:
    """Of places from the outermost inwards, name the last that is in the flow's own file."""
    own_file = inspect.unwrap(function).__code__.co_filename
    lines = [line for frame, line in places if frame.f_code.co_filename == own_file]
    return f"{Path(own_file).name}, line {lines[-1]}" if lines else ""
