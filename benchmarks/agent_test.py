"""How long a user's test takes that runs an agent with one tool, with the set-up and the clean-up of its fixtures."""

import statistics
import time

from jazz_workers import Agent, tool
from jazz_workers.testing import LocalFleet, Reply, ScriptedModel, call

TESTS = 21


@tool(risk="read-only")
def stock(item: str) -> int:
    return 3


def milliseconds() -> tuple[float, float]:
    """Return the time of the first test, which loads the engine and starts Redis, and the median of the others."""
    agent = Agent("clerk", tools=[stock])
    times = []
    for _ in range(TESTS):
        began = time.perf_counter()
        with ScriptedModel([Reply(calls=[call("stock", item="tea")]), "Three."]) as model, LocalFleet(model):
            assert agent.run_sync("How much tea is left?").output == "Three."
        times.append((time.perf_counter() - began) * 1000)
    return times[0], statistics.median(times[1:])
