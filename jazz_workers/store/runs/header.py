"""A run's hash: what lists and scripts know of it without reading its journal."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jazz_workers.core.api_models import UNFINISHED, Delivery, Items, RunSummary, TokenUsage, moment
from jazz_workers.core.billing.money import to_usd
from jazz_workers.core.journal.entries import FORMAT
from jazz_workers.core.run.needs import Need
from jazz_workers.core.tenants import tenant_of, unqualified

#: A hash takes a third of the memory while none of its values is longer than this.
MAX_COMPACT_BYTES = 64
_IN_PIECES = ("title", "workspace")


def in_short_pieces(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Spread each field that is often a little too long over `NAME`, `NAME+`, `NAME++` and so on."""
    spread = dict(fields)
    for name in _IN_PIECES:
        rest = str(fields[name])
        while rest and len(name) < MAX_COMPACT_BYTES:
            piece = rest.encode()[:MAX_COMPACT_BYTES].decode(errors="ignore")
            spread[name] = piece
            rest = rest[len(piece) :]
            name += "+"
        if rest:
            spread[name] = rest
    return spread


@dataclass(frozen=True)
class Header:
    """A run's hash. Its fields keep their meaning in every format."""

    run_id: str
    fields: dict[str, str]
    is_archived: bool = False  # It was read from the archive, since Redis does not have it.

    def text(self, name: str) -> str:
        """Return a field that may be stored in pieces."""
        return self.fields[name] + self.text(f"{name}+") if name in self.fields else ""

    def number(self, name: str) -> int:
        return int(self.fields.get(name, 0))

    @property
    def position(self) -> int:
        return self.number("position")

    @property
    def queue(self) -> str:
        return self.fields["queue"]

    @property
    def finished(self) -> bool:
        return self.fields["status"] not in UNFINISHED

    @property
    def owned(self) -> bool:
        return "owner" in self.fields

    @property
    def last_worker(self) -> str | None:
        """The name of the worker that has the run, or that had it last."""
        return self.fields.get("worker")

    @property
    def conversation(self) -> str | None:
        """The conversation in which the run is a turn."""
        return None if "parent_id" in self.fields else self.fields.get("conversation_id")

    @property
    def tenant(self) -> str | None:
        return tenant_of(self.fields["principal"])

    @property
    def is_flow(self) -> bool:
        return "is_flow" in self.fields

    @property
    def is_newer(self) -> bool:
        """Whether its journal has a format that this release cannot read."""
        return self.number("format") > FORMAT

    @property
    def attempt_position(self) -> int | None:
        """The journal position at which the model call that is under way began."""
        position: int | None = json.loads(self.fields.get("attempt", "{}")).get("position")
        return position

    @property
    def needs(self) -> list[Need]:
        """The code without which a worker cannot take the run."""
        return [Need(*need) for need in json.loads(self.fields.get("needs", "[]"))]

    @property
    def refusal(self) -> str | None:
        """Why a worker has left the run to others, as long as no other has taken it."""
        is_refused = self.fields["status"] == "queued" and "refused_since" in self.fields
        return self.fields.get("refusal") if is_refused else None

    def was_refused_by(self, worker_name: str) -> bool:
        return f"refused by {worker_name}" in self.fields

    def summary(self) -> RunSummary:
        return RunSummary.model_validate(self.summary_fields())

    def summary_fields(self) -> dict[str, Any]:
        prompt = self.number("prompt_tokens")
        completion = self.number("completion_tokens")
        total = self.number("items")
        as_stored = (
            "status",
            "waiting_for",
            "agent",
            "error",
            "error_code",
            "parent_id",
            "name",
            "conversation_id",
            "queue",
        )
        return {name: self.fields.get(name) for name in as_stored} | {
            "ok": self.fields["status"] not in ("failed", "cancelled"),
            "run_id": self.run_id,
            "principal": unqualified(self.fields["principal"]),
            "tenant": self.tenant,
            "title": self.text("title"),
            "metadata": json.loads(self.fields.get("metadata", "{}")),
            "iterations": self.number("iterations"),
            "recoveries": self.number("recoveries"),
            "cost_usd": to_usd(self.number("cost_nanousd")),
            "own_cost_usd": to_usd(self.number("own_cost_nanousd")),
            "cost_known": not self.number("unpriced"),
            "cost_estimated": bool(self.number("estimated")),
            "token_usage": TokenUsage(
                prompt_tokens=prompt,
                completion_tokens=completion,
                total_tokens=prompt + completion,
                cached_tokens=self.number("cached_tokens"),
            ),
            "is_flow": self.is_flow,
            "items": Items(ended=self.number("items_ended"), total=total) if total else None,
            "refusal": self.refusal,
            "delivery": self._delivery(),
            "starts_at": moment(self.number("starts_at")) if "starts_at" in self.fields else None,
            "created_at": moment(self.number("created_at")),
            "updated_at": moment(self.number("updated_at")),
        }

    def _delivery(self) -> Delivery | None:
        if "deliver" not in self.fields or "parent_id" in self.fields:
            return None
        chat = self.fields["deliver"]
        error = self.fields.get("delivery_error")
        if not self.finished or self.number("undelivered"):
            return Delivery(to=chat, status="pending", error=error)
        return Delivery(to=chat, status="failed" if error else "delivered", error=error)
