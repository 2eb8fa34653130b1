"""One connection pool, one namespace, and one rule for outages.

A command whose reply was lost is sent again, so every script must make a resend harmless.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from pydantic_core import from_json, to_json
from redis import exceptions
from redis.asyncio import Redis

from jazz_workers.config.redis_address import Address
from jazz_workers.errors import ConfigError, RedisFull, RedisUnavailable
from jazz_workers.store.redis.auto_pipeline import AutoPipeline
from jazz_workers.store.redis.error_advice import with_cure
from jazz_workers.store.redis.keys import Key, full_key
from jazz_workers.store.redis.pools import MAX_CONNECTIONS, store_pool
from jazz_workers.store.redis.script import Blob, ReplyT, Script, Source, source_of

log = logging.getLogger(__name__)

RETRY_EVERY_S = 0.1
SYNC_TIMEOUT_MS = 3000
REPLICATION_TIMEOUT_MS = 1000
MAX_LARGE_READS = 8
LARGE_READ_TIMEOUT_S = 60
_UNREACHABLE = (exceptions.ConnectionError, exceptions.TimeoutError, OSError)
_NOT_SERVING = (exceptions.ReadOnlyError, exceptions.MasterDownError, exceptions.NoPermissionError)
_NOT_SERVING_WORDS = (
    "MISCONF",
    "NOREPLICAS",
    "BUSY ",
    "READONLY",
    "UNBLOCKED",
    "WAIT cannot be used with replica",
    "WAITAOF cannot be used with replica",
    "DB index",
    "AUTH",
)
_WRITE_SOMETHING = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], 1, 'EX', 60)"


class _NotSynced(exceptions.RedisError):
    pass


class Hint(NamedTuple):
    """A run is ready. The script has recorded that, and a Celery message should now say so."""

    run_id: str
    queue: str
    urgent: bool
    parent_id: str | None = None
    root_id: str | None = None


SendHints = Callable[[Sequence[Hint]], Awaitable[None]]


@contextlib.contextmanager
def cancellable() -> Iterator[None]:
    """Put this around every use of redis-py.

    It sends under `asyncio.wait_for`, which in Python 3.11 drops a cancellation that comes just as the send ends.
    A loop would then never stop, and a timeout never fire.
    """
    task = asyncio.current_task()
    before = task.cancelling() if task else 0
    try:
        yield
    finally:
        if task and task.cancelling() > before:
            raise asyncio.CancelledError


class Database:
    """A connection to one namespace, which belongs to one event loop.

    It rides out an outage for `patience_s`, and then raises `RedisUnavailable`.
    """

    def __init__(self, address: Address, namespace: str, send_hints: SendHints, *, strict: bool = False) -> None:
        self._strict = strict
        self._can_be_strict = False
        self.address = address
        self.namespace = namespace
        self.patience_s: float = 0
        self.redis = Redis.from_pool(store_pool(address))
        self._send_hints = send_hints
        self._connections = asyncio.Semaphore(MAX_CONNECTIONS)  # The pool raises where we would rather wait.
        self._pipeline = AutoPipeline(self.redis.connection_pool)
        self._for_large_reads = Redis.from_pool(store_pool(address, LARGE_READ_TIMEOUT_S))
        self._large_reads = asyncio.Semaphore(MAX_LARGE_READS)
        self._down = False

    def key(self, key: Key, *parts: str) -> str:
        return full_key(self.namespace, key, *parts)

    async def script(self, call: Script[ReplyT], *, needs_room: bool = False) -> ReplyT:
        """Run a script, and send the hints that it asks for. With `needs_room`, a full Redis refuses it."""
        return await self._run(call, self._evaluate, needs_room=needs_room)

    async def durable_script(self, call: Script[ReplyT], *, needs_room: bool = False) -> ReplyT:
        """Run a script whose write is about to be acknowledged or acted on.

        With `durability = "strict"`, this returns only once the write is on the disks of the primary and a replica.
        """
        await self.check_strict()
        evaluate = self._evaluate_and_sync if self._strict else self._evaluate
        return await self._run(call, evaluate, needs_room=needs_room)

    async def large_read(self, call: Script[ReplyT]) -> ReplyT:
        """Run a script whose reply may be large, on a connection where it holds up nothing else and may take long."""
        return await self._run(call, self._evaluate_apart, needs_room=False)

    async def _run(
        self, call: Script[ReplyT], evaluate: Callable[[Source, Sequence[bytes]], Awaitable[Any]], *, needs_room: bool
    ) -> ReplyT:
        source = source_of(call.file, needs_room=needs_room)
        payload = _payload({"ns": self.namespace, **call.arguments})
        try:
            answer = await self._retry_during_outage(lambda: evaluate(source, payload))
        except exceptions.ResponseError as error:
            error.args = (source.with_real_lines(str(error)),)
            raise
        reply = from_json(answer[0]) | {"blob": answer[1]} if isinstance(answer, list) else from_json(answer)
        if reply["hints"]:
            await self._send_hints([Hint(*hint) for hint in reply["hints"]])
        return cast(ReplyT, reply)

    async def check_strict(self) -> None:
        """Raise `ConfigError` if strict durability is wanted, and this server cannot give it."""
        if not self._strict or self._can_be_strict:
            return
        if lack := await self._why_not_strict():
            needs = "Redis 7.2 or later, or Valkey, with `appendonly yes` on the primary and on a replica"
            raise ConfigError(
                f'durability = "strict" cannot be had from Redis at {self.address}, since {lack}. It needs {needs}'
            )
        self._can_be_strict = True

    async def _why_not_strict(self) -> str | None:
        try:
            await self.ask(lambda redis: redis.waitaof(1, 0, 1))
            _, _, replicas, *_ = await self.ask(lambda redis: redis.role())
        except exceptions.ResponseError as error:
            return "it has no AOF" if "appendonly" in str(error) else f"it refuses WAITAOF or ROLE ({str(error)[:60]})"
        return None if replicas else "it has no replica"

    async def _evaluate(self, source: Source, payload: Sequence[bytes]) -> Any:
        try:
            return await self._pipeline.send(b"EVALSHA", source.sha, 0, *payload)
        except exceptions.NoScriptError:
            await self._pipeline.send(b"SCRIPT", b"LOAD", source.text)
            return await self._evaluate(source, payload)

    async def _evaluate_apart(self, source: Source, payload: Sequence[bytes]) -> Any:
        async with self._large_reads:
            with cancellable():
                return await self._for_large_reads.register_script(source.text)(args=payload)

    async def _evaluate_and_sync(self, source: Source, payload: Sequence[bytes]) -> Any:
        """Run a script, and wait until its write is on the disks.

        WAITAOF waits only for its own connection's writes. A resent script writes nothing, so we add a write to wait
        for.
        """
        pipeline = self.redis.pipeline(transaction=False)
        await self.redis.register_script(source.text)(args=payload, client=pipeline)
        pipeline.eval(_WRITE_SOMETHING, 1, self.key(Key.synced))
        # A replica answers WAITAOF's question before it has synced, and then reports only once a second. After WAIT,
        # one with `appendfsync always` has synced by the time it is asked.
        pipeline.wait(1, REPLICATION_TIMEOUT_MS)
        pipeline.waitaof(1, 1, SYNC_TIMEOUT_MS)
        async with self._connections:
            with cancellable():
                replies = [_raise_if_error(reply) for reply in await pipeline.execute(raise_on_error=False)]
        on_disk, on_replicas = replies[-1]
        if not (on_disk and on_replicas):
            raise _NotSynced("the write has not reached both its disk and a replica's, so it may or may not last")
        return replies[0]

    async def write(self, *command: str | bytes | int) -> Any:
        """Send one command that does no harm if it is sent twice. Its reply is not parsed."""
        return await self.read(*command)

    async def read(self, *command: str | bytes | int) -> Any:
        """Send a read that every run makes, on the shared pipeline. It must not block, and its reply is not parsed."""
        return await self._retry_during_outage(lambda: self._pipeline.send(*command))

    async def hashes(self, keys: Sequence[str]) -> list[dict[str, str]]:
        """Read several hashes at once. One that does not exist comes back empty."""
        found = await self._retry_during_outage(
            lambda: asyncio.gather(*(self._pipeline.send("HGETALL", key) for key in keys))
        )
        return [dict(zip(map(bytes.decode, flat[::2]), map(bytes.decode, flat[1::2]), strict=True)) for flat in found]

    async def ask(self, command: Callable[[Redis], Awaitable[Any]]) -> Any:
        """Run redis-py commands on a connection from the pool. They are run again if Redis was away."""

        async def on_a_connection() -> Any:
            async with self._connections:
                with cancellable():
                    return await command(self.redis)

        return await self._retry_during_outage(on_a_connection)

    async def _retry_during_outage(self, attempt: Callable[[], Awaitable[Any]]) -> Any:
        """Repeat an attempt for as long as Redis is away and our patience lasts."""
        give_up_at = time.monotonic() + self.patience_s
        while True:
            try:
                answer = await attempt()
            except (exceptions.RedisError, OSError) as error:
                problem = self.explain(error)
                if isinstance(problem, RedisFull) or time.monotonic() >= give_up_at:
                    raise problem from error
                await self._note_outage(problem)
            else:
                if self._down:
                    self._down = False
                    log.warning("Redis at %s is back", self.address)
                return answer

    def explain(self, error: Exception) -> RedisUnavailable:
        """Turn an outage into an error for the operator. Any other error is our own fault, and is raised as it is."""
        where = f"Redis at {self.address}"
        if isinstance(error, exceptions.OutOfMemoryError):
            fix = "raise its maxmemory, or wait for finished runs to expire"
            return RedisFull(f"{where} is full, so it takes no new runs: {fix}. Runs it has accepted are safe")
        if isinstance(error, exceptions.AuthenticationError):
            return RedisUnavailable(f"{where} refused us: check the user and password in JAZZ_REDIS_URL")
        if isinstance(error, (*_UNREACHABLE, exceptions.InvalidResponse)):
            return RedisUnavailable(f"cannot reach {where}: {with_cure(error, self.address)}")
        if "#" in str(error) and "compiling script" in str(error):
            return RedisUnavailable(f"{where} is too old: Jazz Workers needs Redis 7.0 or later, or Valkey")
        if isinstance(error, (*_NOT_SERVING, _NotSynced)) or str(error).startswith(_NOT_SERVING_WORDS):
            return RedisUnavailable(f"{where} will not serve us: {with_cure(error, self.address)}")
        raise error

    async def close(self) -> None:
        await self._pipeline.close()
        await self.redis.aclose()
        await self._for_large_reads.aclose()

    async def _note_outage(self, problem: RedisUnavailable) -> None:
        if not self._down:
            self._down = True
            log.warning("%s; trying again", problem)
        # After a failover, idle connections still lead to the old primary.
        for client in (self.redis, self._for_large_reads):
            await client.connection_pool.disconnect(inuse_connections=False)
        await asyncio.sleep(RETRY_EVERY_S)


def _payload(arguments: dict[str, object]) -> list[bytes]:
    """Return a script's `ARGV`: its arguments as JSON, and then each blob."""
    blobs: list[bytes] = []

    def index_of(blob: Blob) -> int:
        blobs.append(blob.data)
        return len(blobs) + 1

    return [to_json(arguments, fallback=index_of), *blobs]


def _raise_if_error(reply: Any) -> Any:
    """Raise an error reply unchanged. A pipeline would add the command, and so a prompt, to its message."""
    if isinstance(reply, Exception):
        raise reply
    return reply
