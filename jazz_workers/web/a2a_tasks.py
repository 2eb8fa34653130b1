"""The methods of A2A, in which a task is a run and a context is a conversation."""

import contextlib
import logging
import re
from collections.abc import AsyncGenerator
from datetime import UTC
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.utils import errors

from jazz_workers.client.admin import peer_questions
from jazz_workers.client.admin.receipts import digest_of
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.core.api_models import RunSummary
from jazz_workers.errors import InputError, JazzError, RunConflict, WaitTimeout
from jazz_workers.tools.builtin.peers.ask_peer import MAX_QUESTION_CHARS

log = logging.getLogger(__name__)

MAX_WAIT_S = 300
MAX_ID_CHARS = 200
DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 100
_PAGE_TOKEN = re.compile(r"\d{15}-[0-9A-Z]{26}")
_STATES = {
    "queued": types.TaskState.TASK_STATE_SUBMITTED,
    "running": types.TaskState.TASK_STATE_WORKING,
    "waiting": types.TaskState.TASK_STATE_WORKING,
    "succeeded": types.TaskState.TASK_STATE_COMPLETED,
    "failed": types.TaskState.TASK_STATE_FAILED,
    "cancelled": types.TaskState.TASK_STATE_CANCELED,
}


class GuestHandler(RequestHandler):
    """Answers one guest's requests. A guest learns only the code of an error, since messages name paths and models."""

    def __init__(self, guest: peer_questions.GuestQuestions) -> None:
        self._guest = guest

    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        message = params.message
        question = _question_in(message)
        if message.task_id:
            await self._own_run(message.task_id)
            raise errors.UnsupportedOperationError("each question is a task of its own: send its contextId alone")
        # One that we make is derived from the message, so that a repeat of the message has the same.
        context_id = message.context_id or digest_of(self._guest.name, message.message_id)[:32]
        if refusal := await self._guest.refusal(question, message.message_id):
            return _rejected(message, context_id, refusal)
        try:
            run = await self._guest.ask(question, message.message_id, context_id)
        except InputError as error:
            raise errors.InvalidParamsError(error.code) from error
        except JazzError as error:
            log.warning("cannot answer the peer %s: %s", self._guest.name, error)
            raise errors.InternalError(error.code) from error
        if not params.configuration.return_immediately:
            with contextlib.suppress(WaitTimeout):
                await run.result(MAX_WAIT_S)
        return await _task(run)

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        return await _task(await self._own_run(params.id))

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        """List among the guest's newest thousand tasks, those that changed last coming first."""
        size = params.page_size if params.HasField("page_size") else DEFAULT_PAGE_SIZE
        if not 1 <= size <= MAX_PAGE_SIZE or params.history_length < 0:
            raise errors.InvalidParamsError(f"pageSize is from 1 to {MAX_PAGE_SIZE}, and historyLength is not negative")
        if params.page_token and not _PAGE_TOKEN.fullmatch(params.page_token):
            raise errors.InvalidParamsError("that is not a nextPageToken of ours")
        try:
            runs = await self._guest.listed(params.context_id)
        except JazzError as error:
            kind = errors.InvalidParamsError if isinstance(error, InputError) else errors.InternalError
            raise kind(error.code) from error
        since = params.status_timestamp_after.ToDatetime(UTC)
        wanted = [run for run in runs if params.status in (0, _STATES[run.status]) and run.updated_at >= since]
        wanted.sort(key=_place_of, reverse=True)
        rest = [run for run in wanted if not params.page_token or _place_of(run) < params.page_token]
        handles = [await self._guest.find(run.run_id) for run in rest[:size]]
        return types.ListTasksResponse(
            tasks=[await _task(run, with_answer=params.include_artifacts) for run in handles if run],
            next_page_token=_place_of(rest[size - 1]) if len(rest) > size else "",
            page_size=size,
            total_size=len(wanted),
        )

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        run = await self._own_run(params.id)
        if (await run.summary()).finished:
            raise errors.TaskNotCancelableError
        try:
            await run.cancel(principal=self._guest.principal)
        except RunConflict:
            raise errors.TaskNotCancelableError from None
        return await _task(run)

    async def _own_run(self, task_id: str) -> AsyncRun:
        try:
            run = await self._guest.find(task_id)
        except JazzError as error:
            raise errors.InternalError(error.code) from error
        if run is None:
            raise errors.TaskNotFoundError
        return run

    async def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise errors.UnsupportedOperationError

    async def _refuse_to_stream(self, *_: Any, **__: Any) -> AsyncGenerator[Any]:
        yield await self._refuse()

    async def _refuse_to_push(self, *_: Any, **__: Any) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_get_extended_agent_card = _refuse
    on_create_task_push_notification_config = on_get_task_push_notification_config = _refuse_to_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _refuse_to_push
    on_message_send_stream = on_subscribe_to_task = _refuse_to_stream


def _question_in(message: types.Message) -> str:
    if not all(part.HasField("text") for part in message.parts):
        raise errors.ContentTypeNotSupportedError("only text is taken")
    question = "\n".join(part.text for part in message.parts)
    if not (question.strip() and len(question) <= MAX_QUESTION_CHARS and 0 < len(message.message_id) <= MAX_ID_CHARS):
        raise errors.InvalidParamsError(f"a message needs an id, and a text of up to {MAX_QUESTION_CHARS:,} characters")
    if len(message.context_id) > MAX_ID_CHARS or "\0" in message.context_id:
        raise errors.InvalidParamsError(f"a contextId may have up to {MAX_ID_CHARS} characters")
    return question


def _place_of(run: RunSummary) -> str:
    """Return a task's place in the order of a list, which is also the token for the page after it."""
    return f"{round(run.updated_at.timestamp() * 1000):015}-{run.run_id}"


async def _task(run: AsyncRun, *, with_answer: bool = True) -> types.Task:
    summary = await run.summary()
    status = types.TaskStatus(state=_STATES[summary.status])
    status.timestamp.FromDatetime(summary.updated_at)
    context_id = str(summary.metadata.get(peer_questions.CONTEXT_LABEL, run.id))
    if summary.error_code:
        status.message.CopyFrom(_status_message(run.id, context_id, summary.error_code))
    answer = (await run.info()).answer if with_answer and summary.status == "succeeded" else None
    artifacts = [types.Artifact(artifact_id="answer", parts=[types.Part(text=answer)])] if answer else []
    return types.Task(id=run.id, context_id=context_id, status=status, artifacts=artifacts)


def _rejected(message: types.Message, context_id: str, why: str) -> types.Task:
    status = types.TaskStatus(
        state=types.TaskState.TASK_STATE_REJECTED, message=_status_message(message.message_id, context_id, why)
    )
    return types.Task(id=message.message_id, context_id=context_id, status=status)


def _status_message(task_id: str, context_id: str, text: str) -> types.Message:
    return types.Message(
        message_id=f"{task_id}-status",
        task_id=task_id,
        context_id=context_id,
        role=types.Role.ROLE_AGENT,
        parts=[types.Part(text=text)],
    )
