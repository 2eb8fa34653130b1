"""Which runs a list is to have."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jazz_workers.core.journal.entries import Metadata, Status
from jazz_workers.store.runs.run_ids import first_id_at

MAX_LABELS = 50

END_OF_TIME_MS = 2**48 - 1
AFTER_EVERY_ID = "Z"
#: An id has the time of its client's clock. One that is further than this from Redis's can hide a run from `since`.
MAX_ID_SKEW_MS = 3_600_000


@dataclass(frozen=True)
class RunFilter:
    """A field that is left as it is lets every root run pass."""

    statuses: Sequence[Status] = ()
    agent: str | None = None  # in lower case
    tenant: str | None = None
    # These two are given as they are stored.
    principal: str | None = None
    conversation: str | None = None
    id_prefix: str = ""
    since_ms: int = 0
    until_ms: int = END_OF_TIME_MS
    labels: Mapping[str, str] = field(default_factory=dict)
    text: str = ""  # as `searchable` gives it

    def id_range(self, before: str) -> tuple[str, str]:
        """Return the lowest id that a run of these times can have, and the one above the highest."""
        highest = first_id_at(self.until_ms + MAX_ID_SKEW_MS)
        lowest = first_id_at(self.since_ms - MAX_ID_SKEW_MS)
        return max(lowest, self.id_prefix), min(before, highest, f"{self.id_prefix}~")


def as_labels(metadata: Metadata) -> dict[str, str]:
    """Give each value as text, so that the number 17 is found by a command line's `order=17`."""
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in metadata.items()}


def searchable(*texts: str) -> str:
    """Return texts in the form in which they are searched: without case, and with one space for any run of them."""
    return "\n".join(" ".join(text.casefold().replace("\0", " ").split()) for text in texts)
