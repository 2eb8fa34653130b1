"""The limit on how many messages one user may send in a minute."""

from jazz_bridges.message_types import Message
from jazz_workers import Mailbox

EXTRA_STOPS = 5  # A user who has reached the limit can still stop their run.
KEEP_COUNTS_S = 3600
BURST_S = 5


async def admit(box: Mailbox, message: Message, key: str, per_minute: int, *, is_stop: bool) -> bool:
    """Count a message, and return whether it is within the limit. A user who is over it is told once a minute."""
    # The minute is the message's own, so that a backlog after an outage is not taken for a flood.
    counter = f"rate:{message.user}:{message.sent_at // 60:.0f}"
    limit = per_minute + EXTRA_STOPS if is_stop else per_minute
    # The parts of an album, of a paste or of a bundle of forwards count as one.
    member = message.album or (f"burst:{message.sent_at // BURST_S:.0f}" if message.may_continue else key)
    if await box.among_first(counter, member, limit=limit, seconds=KEEP_COUNTS_S):
        return True
    notice = f"You sent more than {per_minute} messages in a minute, so I skipped the rest. Send them again shortly."
    if not message.is_overheard:
        await box.send(message.chat, notice, key=counter)
    return False
