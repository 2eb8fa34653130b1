"""Everything that is stored of a run and its sub-agents, as JSON objects."""

import json
from collections.abc import AsyncIterator
from typing import Any

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.connection import session_of
from jazz_workers.core.journal.entries import Created, ModelReplied, ToolResult
from jazz_workers.core.journal.events import event_of


async def family_of(client: AsyncClient, root: AsyncRun) -> list[AsyncRun]:
    """Return a run and its descendants, each before its own children."""
    return [root, *[await client.get(child.run_id) for child in await root.descendants()]]


async def export(client: AsyncClient, root: AsyncRun) -> AsyncIterator[dict[str, Any]]:
    """Yield a run object and then its events, for each run of a family.

    A result that was shortened is given whole, and so is a reply that followers were not shown.
    """
    session = await session_of(client)
    for run in await family_of(client, root):
        yield {"type": "run", **(await run.info()).as_json()}
        async for record in session.journals.records(run.id):
            exported = event_of(run.id, record).as_json()
            match record.entry:
                case ToolResult(call_id=call_id) if whole := await session.journals.body(run.id, call_id):
                    exported["result"] = whole
                case Created(context=str(context)):
                    exported["context"] = json.loads(context)
                case ModelReplied(text=text, reasoning=reasoning):
                    exported |= {"text": text, "reasoning": reasoning}
            yield exported
