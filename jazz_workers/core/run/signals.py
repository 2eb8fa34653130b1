"""The signals that a run has been sent and has not yet taken."""

import hashlib
import json
import re
from dataclasses import dataclass, field

from jazz_workers.core.journal import entries as e
from jazz_workers.errors import InputError

NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}"


@dataclass
class Signals:
    waiting: dict[str, list[str]] = field(default_factory=dict)  # name → payloads, the oldest first
    seen: set[str] = field(default_factory=set)  # the receipts of those that had a key

    def add(self, signal: e.Signalled) -> None:
        if receipt := receipt_of(signal):
            if receipt in self.seen:  # Redis knows the receipts too, but forgets them when a run is archived.
                return
            self.seen.add(receipt)
        self.waiting.setdefault(signal.name, []).append(signal.payload)

    def oldest(self, name: str) -> str | None:
        return self.waiting[name][0] if name in self.waiting else None

    def take(self, name: str) -> str:
        payload = self.waiting[name].pop(0)
        if not self.waiting[name]:
            del self.waiting[name]
        return payload


def receipt_of(signal: e.Signalled) -> str | None:
    """Return what two signals have in common if they have the same name and the same key."""
    if signal.key is None:
        return None
    return hashlib.sha256(json.dumps([signal.name, signal.key]).encode()).hexdigest()[:24]


def check_signal_name(name: object) -> str:
    """Return a signal's name in lower case."""
    if not (isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)):
        raise InputError(f"a signal's name is 1 to 128 letters, digits or _ . : -, not {name!r:.60}")
    return name.lower()
