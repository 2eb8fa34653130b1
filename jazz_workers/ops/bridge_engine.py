"""What the built-in bridges need of the engine beyond its public names. `jazz_bridges.engine` declares it."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from jazz_bridges.engine import Decision, Scheduled
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.connection import connection_of
from jazz_workers.client.session import Session
from jazz_workers.client.validation import check_text
from jazz_workers.core.api_models import Approval
from jazz_workers.core.chats import address_for_routines
from jazz_workers.core.schedule.reminder_requests import read_request
from jazz_workers.errors import JazzError
from jazz_workers.ops.transcription import transcribe
from jazz_workers.store.schedules.routines import Routine, Routines, routines_in
from jazz_workers.store.schedules.timers import Timers, reminder_run

MAX_CLOCK_SKEW_S = 60


class BridgeEngine:
    def __init__(self, client: AsyncClient) -> None:
        self._connection = connection_of(client)
        self._settings = self._connection.settings

    async def decide(self, approval_id: str, decision: Decision, principal: str, groups: Sequence[str]) -> Approval:
        text = check_text(self._settings, "text", decision.text) if decision.text else None
        session = await self._connection.session()
        return await session.approvals.decide(
            approval_id, decision.status, principal, text, always=decision.always, wider=decision.wider, groups=groups
        )

    async def give_way(self, run_id: str, principal: str, groups: Sequence[str], *, may_approve: bool) -> list[str]:
        session = await self._connection.session()
        return await session.approvals.give_way(run_id, principal, groups, may_approve=may_approve)

    async def remind(self, request: str, chat: str, principal: str, key: str, sent_at: float) -> Scheduled:
        session, router = await self._connection.open()
        timers = _timers(session, principal)
        now = await timers.now()
        if now.timestamp() - sent_at > MAX_CLOCK_SKEW_S:  # No bridge ran when it was sent.
            now = datetime.fromtimestamp(sent_at, now.tzinfo)
        when, text = read_request(check_text(self._settings, "reminder", request), now)
        queue = await router.any_shared_queue()
        if isinstance(when, str):
            run = reminder_run(principal, text, address_for_routines(chat), queue)
            return _recurring(await _routines(session, principal).add(when, await timers.zone(), text, run, key))
        made = await timers.remind(when, text, chat, queue, key)
        return Scheduled(made.run_id, principal, "reminder", made.text, made.when)

    async def scheduled(self, chat: str, conversation: str, principal: str) -> list[Scheduled]:
        session = await self._connection.session()
        timers = _timers(session, principal)
        reminders = await timers.reminders(chat, whole_channel=True)
        wake_triggers = await timers.wake_triggers(conversation, chat)
        return [
            *(Scheduled(each.run_id, principal, "reminder", each.text, each.when) for each in reminders),
            *map(_recurring, await routines_in(session.db, chat)),
            *(Scheduled(each.run_id, principal, "wake trigger", each.text, each.when) for each in wake_triggers),
        ]

    async def cancel_routine(self, routine_id: str, principal: str) -> None:
        await _routines(await self._connection.session(), principal).cancel(routine_id)

    async def has_own_zone(self, principal: str) -> bool:
        return bool(await _timers(await self._connection.session(), principal).own_zone())

    async def transcribe(self, model: str, name: str, audio: bytes, seconds: float, principal: str) -> str:
        db = (await self._connection.session()).db
        return await transcribe(db, self._settings, model, name=name, audio=audio, seconds=seconds, principal=principal)

    async def model_of(self, agent: str | None, workspace: Path) -> str | None:
        with contextlib.suppress(JazzError):
            folder = workspace if workspace.is_dir() else None
            created, _ = await self._connection.build("?", {"agent": agent, "workspace": folder})
            return created.agent.model or self._settings.default_model()[0]
        return None


def _timers(session: Session, principal: str) -> Timers:
    return Timers(session.db, session.runs, session.journals, session.settings, principal)


def _routines(session: Session, principal: str) -> Routines:
    return Routines(session.db, session.settings, principal)


def _recurring(routine: Routine) -> Scheduled:
    return Scheduled(
        routine.id,
        routine.principal,
        "reminder" if routine.is_reminder else "routine",
        routine.text,
        routine.next,
        routine.when,
        routine.last_run_id,
    )
