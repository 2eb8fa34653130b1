"""Real bridges for a test: on a thread of its own process, or as processes that it can kill."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import time
from concurrent.futures import Future

from jazz_bridges.http_listener import Listener
from jazz_workers import AsyncClient, RunConflict
from jazz_workers.config.settings import load_settings
from jazz_workers.ops.bridges import load_bridge, options_of
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import Reply, call, wait_until
from jazz_workers.threads import call_in_thread

from support.chats import Slack, Telegram
from support.processes import free_port
from support.scripts import use


def calling(tool, **arguments):
    """Return the message that makes `obey` call a tool."""
    return f"call {tool} {json.dumps(arguments)}"


def obey(request):
    """A model's script that does as the last message says: `call TOOL JSON`, `fail`, or `say TEXT`."""
    last = request.messages[-1]
    content = last["content"]
    if last["role"] == "tool":
        return f"Result: {content}"
    if not isinstance(content, str):
        return f"I see {sum(part['type'] == 'image_url' for part in content)} image."
    content = content.partition("\n\n[")[0]  # What follows is for a real model: who wrote it, and in reply to what.
    if content.startswith("call "):
        _, name, arguments = content.split(" ", 2)
        return use(call(name, arguments))
    if content == "fail":
        return Reply("no", status=401)
    return content.removeprefix("say ")


class BridgeThread:
    """Runs an async function on an event loop of its own until it is stopped."""

    def __init__(self, serve):
        started = Future()

        async def main():
            started.set_result(asyncio.current_task())
            with contextlib.suppress(asyncio.CancelledError):
                await serve()

        self._ended = call_in_thread("bridge", lambda: asyncio.run(main()))
        self._task = started.result(60)

    @property
    def alive(self):
        return not self._ended.done()

    def stop(self):
        """Cancel the bridge, as SIGTERM does to its process. If it has failed, this raises its error."""
        if self.alive:
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self._ended.result(60)


class BridgeProcess:
    """A `jazz-workers bridge` process that `bridge_nursery.py` has forked."""

    def __init__(self, pid, log):
        self.pid = pid
        self._log = log

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    @property
    def alive(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, 0)
            return True
        return False

    def stop(self, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, how)
        wait_until(lambda: not self.alive, "the bridge to exit")


class Rig:
    """A fleet, a loopback Telegram and Slack, and the people in them. Ann and Bob are allowed, and Eve is not."""

    ann, bob, eve, group = 1001, 1002, 1003, -1000
    u_ann, u_bob, u_eve, dm, channel = "U1001", "U1002", "U1003", "D1000", "C1000"
    #: A Telegram user whose daily budget does not pay for one request.
    pauper = 77

    def __init__(self, fleet, model, stack):
        self.fleet = fleet
        self.model = model
        self._stack = stack
        self.telegram = stack.enter_context(Telegram())
        self.slack = stack.enter_context(Slack())
        self.env = fleet.env | {
            "TELEGRAM_BOT_TOKEN": Telegram.TOKEN,
            "TELEGRAM_WEBHOOK_SECRET": "webhook-secret-0123",
            "SLACK_BOT_TOKEN": Slack.BOT_TOKEN,
            "SLACK_APP_TOKEN": Slack.APP_TOKEN,
            "SLACK_SIGNING_SECRET": Slack.SECRET,
        }
        self.configure()

    def configure(self, telegram=(), slack=(), *, models=(), tables=(), **both):
        self.fleet.configure(
            **dict(tables),
            models={"spare": {"model": "openai/spare"}, "blind": {"vision": False}} | dict(models),
            budgets={"users": {f"telegram:{self.pauper}": 0.000001}},
            telegram={"allow": [self.ann, self.bob], "api_base": self.telegram.url} | dict(telegram) | both,
            slack={"allow": [self.u_ann, self.u_bob], "api_base": f"{self.slack.url}/api/"} | dict(slack) | both,
        )

    def restart_workers(self):
        """A worker reads the settings when it starts."""
        for worker in self.workers:
            worker.signal(signal.SIGTERM)
            worker.wait()
        self.workers = self.fleet.start_workers()

    def runs_of(self, user):
        return [run for run in self.fleet.client.runs(limit=1000) if run.principal.endswith(f":{user}")]

    def heard(self):
        """Return the last message of the user's that the model was sent."""
        return next(m["content"] for m in reversed(self.model.requests[-1].messages) if m["role"] == "user")

    def make_due(self, schedule):
        """Bring a schedule's next time forward to now."""
        now_ms = round(time.time() * 1000)
        self.fleet.store[Key.schedule, schedule].hset("next_at", now_ms)
        self.fleet.store[Key.due, "default"].zadd({f"schedule:{schedule}": now_ms})

    def delivery_of(self, user):
        """Return how the delivery of the user's latest run stands, or None if they have no run."""
        runs = self.runs_of(user)
        return runs[0].delivery if runs else None

    def await_delivery(self, user, status="delivered"):
        wait_until(lambda: getattr(self.delivery_of(user), "status", None) == status, f"a delivery that is {status}")

    def cancel_unfinished_runs(self):
        for schedule in self.fleet.store[Key.schedules].smembers():
            self.fleet.cli("workflows", "unschedule", schedule)
        for summary in self.fleet.client.runs(("queued", "running", "waiting")):
            run = self.fleet.client.get(summary.run_id)
            with contextlib.suppress(RunConflict):  # It has just ended.
                run.cancel()
            run.result(60)

    @contextlib.contextmanager
    def full_redis(self):
        self.fleet.store.server.config_set("maxmemory", 1)
        try:
            yield
        finally:
            self.fleet.store.server.config_set("maxmemory", 0)


class ThreadRig(Rig):
    """Its bridges are threads of the test's process."""

    def __init__(self, fleet, model, stack):
        super().__init__(fleet, model, stack)
        self._bridges = []

    def start(self, service, *, port=None, **env):
        """Start what `jazz-workers bridge SERVICE` would, and wait until it is healthy."""
        env = self.env | env
        settings = load_settings(env)
        module = load_bridge(service)
        listener = Listener("127.0.0.1", port) if port else None
        flags = {}
        if service == "telegram":
            flags = {"webhook_url": settings.file.telegram.webhook_url, "delete_webhook": False}

        async def serve():
            async with AsyncClient(env=env, own_worker=False) as client:
                await module.serve(client, options_of(settings, service), settings.env, listener, **flags)

        bridge = BridgeThread(serve)
        self._stack.callback(bridge.stop)
        self._bridges.append(bridge)
        wait_until(self._all_are_healthy, "the bridge")
        return bridge

    def start_slack_over_http(self):
        self.slack.port = free_port()
        return self.start("slack", port=self.slack.port)

    def health(self):
        """Return what `fleet` shows of the only bridge. Bridges are named after their process, so two look alike."""
        [bridge] = self.fleet.client.fleet().bridges
        return bridge

    def _all_are_healthy(self):
        healthy = sum(bridge.healthy for bridge in self.fleet.client.fleet().bridges)
        return healthy >= sum(bridge.alive for bridge in self._bridges)


class ProcessRig(Rig):
    """Its bridges are processes, each of which runs the real command."""

    def __init__(self, fleet, model, stack, nursery):
        super().__init__(fleet, model, stack)
        self._nursery = nursery
        self._numbers = itertools.count(1)

    def start(self, *args, die_after=None, wait=True, **env):
        """Start `jazz-workers bridge ARGS`. With `wait`, return once it is healthy or has exited."""
        log = self.fleet.root / f"bridge-{next(self._numbers)}.log"
        order = {"args": args, "env": self.env | env, "log": str(log), "die_after": die_after}
        print(json.dumps(order), file=self._nursery.stdin, flush=True)
        bridge = BridgeProcess(int(self._nursery.stdout.readline()), log)
        self._stack.callback(bridge.stop)
        if wait:
            wait_until(lambda: self._is_healthy(bridge) or not bridge.alive, "the bridge")
        return bridge

    def start_slack_over_http(self, **options):
        self.slack.port = free_port()
        return self.start("slack", "--port", str(self.slack.port), **options)

    def health(self, bridge):
        listed = self.fleet.client.fleet().bridges
        return next((found for found in listed if found.name.endswith(f"-{bridge.pid}")), None)

    def let_holds_lapse(self):
        """Free the lanes and locks that a dead bridge holds, as ten seconds would."""
        store = self.fleet.store
        for service in ("telegram", "slack"):
            lanes = store[Key.lanes, service]
            for lane in lanes.zrange(0, -1):
                if store[Key.lane, service, lane].hdel("token"):
                    lanes.zadd({lane: 0})
        for lane in store.find(Key.lane):
            lane.hdel("free_at")
        for lock in store.find(Key.lock):
            lock.delete()

    def _is_healthy(self, bridge):
        health = self.health(bridge)
        return health is not None and health.healthy
