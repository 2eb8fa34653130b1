"""The pytest plugin."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from jazz_workers.testing import Fleet, LocalFleet, ScriptedModel


class _OutcomesInTools(logging.Handler):
    """Keeps what `pytest.fail()` and quitting the debugger raise in a tool. A worker only logs it and goes on."""

    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, pytest.fail.Exception | pytest.exit.Exception):
            self.raised.append(error)


@pytest.fixture
def jazz_model() -> Iterator["ScriptedModel"]:
    """A `ScriptedModel`. Set its `script`. The test fails if a real provider would have refused a request."""
    from jazz_workers.testing import ScriptedModel

    with ScriptedModel() as model:
        yield model
    assert not model.flaws, f"the scripted model refused a request, or its script failed: {model.flaws[0]}"


@pytest.fixture
def jazz_local(jazz_model: "ScriptedModel", tmp_path: Path) -> Iterator["LocalFleet"]:
    """A `LocalFleet` on `jazz_model`, with no worker yet. The workers that it starts run inside the test's process.

    The test fails if a tool calls `pytest.fail()`.
    """
    from jazz_workers.testing import LocalFleet

    outcomes = _OutcomesInTools()
    logger = logging.getLogger("jazz_workers")
    logger.addHandler(outcomes)
    try:
        with LocalFleet(jazz_model, tmp_path / "local") as fleet:
            yield fleet
    finally:
        logger.removeHandler(outcomes)
    if outcomes.raised:
        raise outcomes.raised[0]


@pytest.fixture
def jazz_fleet(jazz_model: "ScriptedModel", tmp_path: Path) -> Iterator["Fleet"]:
    """A `Fleet` on `jazz_model`, with Redis running and no worker yet. Its logs stay under `tmp_path`."""
    from jazz_workers.testing import Fleet

    with Fleet(jazz_model, tmp_path / "fleet") as fleet:
        yield fleet
