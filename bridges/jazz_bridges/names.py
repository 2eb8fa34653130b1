"""Calling people by their names, and never by their ids."""

from collections.abc import Sequence

from jazz_bridges.adapter import Adapter
from jazz_bridges.formatting.spans import Span, shorten

OWNER = "this bot's owner"
MAX_NAME_CHARS = 40
MAX_NAMED = 5


def plain_name(name: str) -> str:
    """People choose their own names, so a name is kept to one short line that cannot close a bracket."""
    printable = "".join(char if char.isprintable() and char not in "[]" else " " for char in name)
    return shorten(" ".join(printable.split()), MAX_NAME_CHARS)


async def name_of(adapter: Adapter, principal: str | None, unknown: str = "an approver") -> str:
    service, _, user = (principal or "").partition(":")
    if principal == "operator":
        return OWNER
    if service != adapter.service:
        return "someone outside this chat"
    return plain_name(await adapter.name_of(user) or "") or unknown


async def any_of(adapter: Adapter, principals: Sequence[str], *, notify: bool = False) -> list[Span]:
    """Name those of these principals who use this service, as in "Ann, Bob or Cleo"."""
    users = [each.partition(":")[2] for each in principals if each.startswith(f"{adapter.service}:")]
    named = [
        Span(await name_of(adapter, f"{adapter.service}:{user}"), mention=user if notify else None)
        for user in users[:MAX_NAMED]
    ]
    if len(users) > MAX_NAMED:
        named.append(Span("another approver"))
    *others, last = list(dict.fromkeys(named)) or [Span(OWNER)]
    with_commas = [span for other in others for span in (Span(", "), other)][1:]
    return [*with_commas, Span(" or "), last] if others else [last]
