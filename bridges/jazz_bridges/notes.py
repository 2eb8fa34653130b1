"""Where a handler notes how far it has got: in its letter, or apart from the several letters that share them."""

from typing import Any, Protocol, Self

from jazz_workers import Mailbox


class Notes(Protocol):
    @property
    def notes(self) -> dict[str, Any]: ...

    async def save(self, **notes: Any) -> None: ...


class SharedNotes:
    """Notes for several letters of one chat. Those are handled one at a time, so no two write at once."""

    def __init__(self, box: Mailbox, name: str, notes: dict[str, Any]) -> None:
        self._box = box
        self._name = name
        self.notes = notes

    @classmethod
    async def load(cls, box: Mailbox, name: str) -> Self:
        return cls(box, name, await box.recall(name) or {})

    async def save(self, **notes: Any) -> None:
        self.notes.update(notes)
        await self._box.remember(self._name, self.notes)
