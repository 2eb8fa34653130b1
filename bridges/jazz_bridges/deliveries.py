"""What has reached a chat from outside its conversation, such as a briefing. The model gets it with the next message.

Only the ids of those runs are kept here, so deleting a run leaves none of its text.
"""

import contextlib
import time

from jazz_bridges.context import BridgeContext
from jazz_bridges.message_types import Quote
from jazz_workers import Mailbox, RunNotFound

MAX_REMEMBERED = 3
MAX_AGE_S = 2 * 86_400


async def note(box: Mailbox, chat: str, run_id: str) -> None:
    earlier = [each for each in await latest(box, chat) if each != run_id]
    await box.remember(f"delivered:{chat}", [*earlier, run_id][-MAX_REMEMBERED:])


async def latest(box: Mailbox, chat: str) -> list[str]:
    return await box.recall(f"delivered:{chat}") or []


async def as_quotes(bridge: BridgeContext, run_ids: list[str]) -> list[Quote]:
    quotes = []
    for run_id in run_ids:
        with contextlib.suppress(RunNotFound):
            run = await bridge.client.get(run_id)
            ended = await run.info()
            if ended.answer and time.time() - ended.updated_at.timestamp() < MAX_AGE_S:
                quotes.append(Quote(kind="delivered", author="", text=ended.answer))
    return quotes
