"""What lies outside the fleet: a model server that keeps a bill, and the wires to Redis."""

import asyncio
import contextlib
import json
import random
import secrets
import time

from aiohttp import web
from standardwebhooks import Webhook

from jazz_workers.testing import call
from jazz_workers.testing.provider_rules import find_violation, text_of

from chaos.plans import CARD, MESSAGE, ROOT_NAME, USD_PER_MTOK, plan
from support.chats import Service
from support.receiver import Receiver

SLOW_LINK_S = 0.08  # each way


class Model(Service):
    """Each worker's key is its name, so the bill says who asked."""

    def __init__(self, seed):
        self.seed, self.bill, self.failing, self.failures = seed, [], None, 0
        #: For a run that is to get a message while its model is writing: the turn, until then, and then None.
        self.awaits_message = {}
        super().__init__()

    async def _handle(self, request):
        body, worker = await request.json(), request.headers["Authorization"].removeprefix("Bearer key-of-")
        name = text_of(body["messages"][1]).partition("\n")[0]  # A chat adds who wrote it.
        turn = sum(m["role"] == "assistant" for m in body["messages"])
        stamp, steps, failing = f"<{worker} {secrets.token_hex(6)}>", plan(self.seed, name), self.failing
        line = {
            "name": name,
            "turn": turn,
            "stamp": stamp,
            "flaw": find_violation(body),
            "roots": set(ROOT_NAME.findall(text := json.dumps(body["messages"]))),
            "is_limited": body["model"] != "unlimited",
            "has_card": CARD in text,
            "has_message": MESSAGE in text,
            "from": time.time(),
            "nanousd": 0,
        }
        self.bill.append(line)
        self.failures += bool(failing)
        if line["flaw"] or failing in (429, 500, 503):
            refusal = {"error": {"message": line["flaw"] or "not now"}}
            return web.json_response(refusal, status=400 if line["flaw"] else failing, headers={"Retry-After": "1"})

        calls = [call(tool, **arguments) for tool, arguments in steps[turn]] if turn < len(steps) else None
        message = {"role": "assistant", "content": f"{'working on' if calls else 'finished'} {name} {stamp}"}
        sent = len(json.dumps([body["messages"], body["tools"]])) // 4
        used = {"prompt": sent, "completion": min(len(json.dumps(calls)) // 4 + 10, body["max_tokens"])}
        line["nanousd"] = sum(1000 * USD_PER_MTOK[kind] * count for kind, count in used.items())  # even if no one hears
        await asyncio.sleep(random.Random(name).uniform(0.02, 0.3))
        if self.awaits_message.get(name) == turn:
            self.awaits_message[name] = None
            await self._until_message_is_sent(name)
        line["until"] = time.time()
        if failing == "hang up":
            request.transport.abort()
        choice = {"message": message | {"tool_calls": calls}, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {f"{kind}_tokens": count for kind, count in used.items()}
        return web.Response(text="<html>" if failing == "garble" else json.dumps({"choices": [choice], "usage": usage}))

    async def _until_message_is_sent(self, name):
        for _ in range(100):
            if name in self.awaits_message:
                await asyncio.sleep(0.02)


class Wire:
    """A loopback proxy to Redis. While `trouble` is set, it refuses, stalls, is slow, or loses replies."""

    def __init__(self, service, redis_socket):
        self.trouble, self._service, self._target, self._ends = None, service, redis_socket, set()
        self._server = service.do(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    @contextlib.contextmanager
    def troubled(self, trouble):
        self.trouble = trouble
        if trouble == "refuse":
            self._service.do(self._cut())
        try:
            yield
        finally:
            if trouble == "lose replies":
                self._service.do(self._cut())
            self.trouble = None

    def close(self):
        self._service.loop.call_soon_threadsafe(self._server.close)
        self._service.do(self._cut())

    async def _cut(self):
        for end in list(self._ends):
            end.transport.abort()

    async def _connect(self, from_client, to_client):
        ends = {to_client}
        with contextlib.suppress(OSError):
            if self.trouble != "refuse":
                from_redis, to_redis = await asyncio.open_unix_connection(self._target)
                ends.add(to_redis)
                self._ends |= ends
                await asyncio.gather(self._pass(from_client, to_redis), self._pass(from_redis, to_client, replies=True))
        for end in ends:
            end.close()
        self._ends -= ends

    async def _pass(self, reader, writer, replies=False):
        with contextlib.closing(writer):
            while data := await reader.read(2**16):
                while self.trouble == "stall":  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                if self.trouble == "slow":
                    await asyncio.sleep(SLOW_LINK_S)
                if writer.is_closing():
                    return
                if replies and self.trouble == "lose replies":
                    await reader.read()  # TCP never skips bytes, so nothing more comes this way
                    return
                writer.write(data)


class Shop(Receiver):
    """Takes the fleet's webhooks, and notes the run and the type of each whose signature holds."""

    def __init__(self, secret):
        super().__init__()
        self.is_refusing, self.taken, self.answer, self._webhook = False, [], self._take, Webhook(secret)

    def _take(self, request):
        if self.is_refusing:
            return 503
        event = self._webhook.verify(request.body, request.headers)
        self.taken.append((event["data"]["run"]["runId"], event["type"]))
        return 200
