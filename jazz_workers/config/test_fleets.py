"""The test fleets that are open in this process."""

import warnings
from collections.abc import Mapping

#: Their environments, the newest last. `Agent.run` uses that one.
environments: list[Mapping[str, str]] = []


def warn_if_not_used(env: Mapping[str, str]) -> None:
    """Warn of a client that is about to reach the real Redis from a test, where its runs would have real effects."""
    if environments and env.get("JAZZ_REDIS_URL") != environments[-1].get("JAZZ_REDIS_URL"):
        cure = "use the fleet's `client`, or Client(env=fleet.env)"
        warnings.warn(
            f"this client uses your real Redis and not the test's fleet: {cure}", RuntimeWarning, stacklevel=1
        )
