"""One connection that carries every script of a process, and its most frequent reads.

A command leaves at once if the connection is free. Those that come while it is busy leave together afterwards, so a
busy worker makes few system calls, and none pays for a pool's checks or for a timer of its own.
"""

import asyncio
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import ConnectionPool

from jazz_workers.store.redis.pools import SOCKET_TIMEOUT_S

MAX_AT_ONCE = 32


@dataclass
class _Request:
    command: tuple[str | bytes | int, ...]
    reply: asyncio.Future[Any]
    was_held_up: bool = False  # by another's reply that timed out


class AutoPipeline:
    def __init__(self, pool: ConnectionPool) -> None:
        self._connection = pool.make_connection()  # type: ignore[no-untyped-call]
        self._connection.socket_timeout = None
        self._unanswered: deque[_Request] = deque()
        self._sender: asyncio.Task[None] | None = None

    def send(self, *command: str | bytes | int) -> asyncio.Future[Any]:
        """Queue a command. The future gets its reply, or the error that redis-py would raise.

        The command may be sent twice, and it is sent even if the future is cancelled.
        """
        reply = asyncio.get_running_loop().create_future()
        self._unanswered.append(_Request(command, reply))
        self._sender = self._sender or asyncio.create_task(self._send_all())
        return reply

    async def close(self) -> None:
        if sender := self._sender:
            sender.cancel()
            await asyncio.wait([sender])
        self._sender = None
        self._fail_all(exceptions.ConnectionError("the connection was closed"))
        await self._connection.disconnect(nowait=True)

    async def _send_all(self) -> None:
        while self._unanswered:
            was_connected = self._connection.is_connected
            try:
                async with asyncio.timeout(SOCKET_TIMEOUT_S) as timeout:
                    await self._exchange(timeout)
            except Exception as error:
                await self._connection.disconnect(nowait=True)  # A late reply would pass for the next command's.
                # An idle connection may have been closed long ago, which says nothing about Redis now.
                was_stale = was_connected and isinstance(error, exceptions.ConnectionError)
                if isinstance(error, TimeoutError) and self._unanswered:
                    self._fail_slowest(error)
                elif not was_stale:
                    self._fail_all(error)
        self._sender = None

    async def _exchange(self, timeout: asyncio.Timeout) -> None:
        connection = self._connection
        was_demoted = False
        if not connection.is_connected:
            await connection.connect()
        commands: list[Any] = [request.command for request in islice(self._unanswered, MAX_AT_ONCE)]
        await connection.send_packed_command(b"".join(map(hiredis.pack_command, commands)))
        for number in range(len(commands)):
            if number:  # Replies can be large, so each gets the whole timeout.
                timeout.reschedule(asyncio.get_running_loop().time() + SOCKET_TIMEOUT_S)
            try:
                answer = await connection.read_response()
            except exceptions.ResponseError as refusal:
                answer = refusal
                was_demoted |= isinstance(refusal, exceptions.ReadOnlyError)
            _settle(self._unanswered.popleft().reply, answer)
        if was_demoted:  # The same address may lead to the new primary by now.
            await connection.disconnect(nowait=True)

    def _fail_slowest(self, error: Exception) -> None:
        """Fail the command whose reply was awaited. Those behind it get one more try, since it alone may be slow."""
        slowest, *behind = self._unanswered
        _settle(slowest.reply, error)
        self._unanswered.clear()
        for request in behind:
            if request.was_held_up:
                _settle(request.reply, error)
            else:
                request.was_held_up = True
                self._unanswered.append(request)

    def _fail_all(self, error: Exception) -> None:
        while self._unanswered:
            _settle(self._unanswered.popleft().reply, error)


def _settle(reply: asyncio.Future[Any], answer: object) -> None:
    if reply.cancelled():
        return
    if isinstance(answer, Exception):
        reply.set_exception(answer)
    else:
        reply.set_result(answer)
