"""Each fault does its harm, lets it last, and mends it. It returns False if there was nothing to harm."""

import contextlib
import itertools
import signal
import threading
import time
from collections import defaultdict
from functools import partial
from http.client import HTTPConnection

import redis

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import wait_until

from chaos.people import insist
from chaos.world import Wire
from support import PROGRAM

_DOUBLE = """local n = 0
for _, list in ipairs(KEYS) do
  for _, message in ipairs(redis.call('LRANGE', list, 0, -1)) do n = redis.call('LPUSH', list, message) end
end
return n"""
#: A worker that has stood still for three leases, which is 9 s here, exits as it wakes, and its supervisor replaces it.
MAX_SURVIVED_FREEZE_S = 8


def soon(check, seconds=5):
    with contextlib.suppress(TimeoutError):
        return wait_until(lambda: while_up(check), "", seconds)


def while_up(ask):
    with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
        return ask()


class Host:
    """One worker, bridge or server at a time, behind a wire of its own. Each start has a new name."""

    _starting, _numbers = threading.Lock(), itertools.count(1)

    def __init__(self, fleet, model, command, program=PROGRAM):
        self._fleet, self._command, self.program, self.wire = fleet, command, program, Wire(model, fleet._socket)
        self.start()

    def start(self):
        self.name, fleet = f"{self._command[0]}-{next(self._numbers)}", self._fleet
        env = {"JAZZ_REDIS_URL": self.wire.url, "CHAOS_WORKER": self.name, "SCRIPTED_API_KEY": f"key-of-{self.name}"}
        named = ["--name", self.name] * (self._command[0] == "worker")
        with self._starting:
            fleet.env, before = fleet.env | env, fleet.env
            self.process, fleet.env = fleet._start(self.name, [*self.program, *self._command, *named]), before

    def await_ready(self):
        """One that starts while Redis is down exits, and its supervisor would start it again."""
        wait_until(lambda: self._is_listed() or not self.process.alive, self.name, 120)
        if not self.process.alive:
            assert "Redis at" in self.process.log, self.process.log
            self.restart()

    def _is_listed(self):
        if self._command[0] == "serve":  # It takes its port before it has reached Redis.
            with (
                contextlib.suppress(OSError),
                contextlib.closing(HTTPConnection("127.0.0.1", int(self._command[-1]))) as http,
            ):
                http.request("GET", "/")
                return bool(http.getresponse())
            return False
        store = self._fleet.store
        bridges = while_up(lambda: [store[Key.bridge, id_].hget("name") for id_ in store[Key.bridges].zrange(0, -1)])
        return " is ready" in self.process.log or any(
            str(name).endswith(f"-{self.process.pid}") for name in bridges or ()
        )

    def restart(self):
        self.start()
        self.await_ready()

    def drain_and_restart(self):
        self.process.signal(signal.SIGTERM)
        self.process.wait()
        self.restart()


class Faults:
    def __init__(self, fleet, people, model, clients_wire, workers, front_ends, postgres, receiver):
        self._fleet, self._people, self._workers = fleet, people, workers
        self.scans = 0
        #: Faults overlap, though never on one target.
        self.lock_of = defaultdict(threading.Lock)
        self._hint_lists = [fleet.store[key, "default"].name for key in (Key.urgent_hints, Key.normal_hints)]
        self._hosts = hosts = [*workers, *front_ends]
        #: name → its weight, its possible targets, and the fault
        self.kinds = {
            "kill a worker": (3, workers, self._kill),
            "kill a worker in a side effect": (3, workers, partial(self._aimed, self._kill)),
            "freeze a worker": (2, workers, self._freeze),
            "freeze a worker in a side effect": (2, workers, partial(self._aimed, partial(self._freeze, long=True))),
            "drain a worker": (2, workers, self._drain),
            "kill a bridge or the server": (1.5, front_ends, self._kill),
            "restart everything in turn": (0.2, ["the fleet"], self._roll),
            "submit a run that kills workers": (0.15, ["the fleet"], self._poison),
            "flood the queue": (0.2, ["the queue"], self._flood),
            "damage a key": (1, ["a key"], self._damage),
            "drop all subscriptions": (2, ["subscriptions"], self._drop_subscriptions),
            "slow a link down": (3, hosts, self._slow_down),
            "take the database away": (1.5, [postgres], self._stop_database),
            "refuse webhooks": (1, [receiver], self._refuse_webhooks),
            "kill Redis": (1, ["Redis"], self._kill_redis),
            "cut a connection": (4, hosts, lambda host, chance: self._cut(host.wire, chance)),
            "cut the client's connection": (1, [clients_wire], self._cut),
            "drop broker messages": (2, ["broker"], self._drop_hints),
            "double broker messages": (2, ["broker"], self._double_hints),
            "fail the model": (2, [model], self._fail),
        }

    def count_scans(self):
        statistics = self._fleet.store.server.info("commandstats")
        self.scans += sum(statistics.get(f"cmdstat_{name}", {"calls": 0})["calls"] for name in ("keys", "scan"))

    def _aimed(self, fault, host, chance):
        hold, holding = (self._fleet.root / f"{word}-{host.name}" for word in ("hold", "holding"))
        hold.touch()
        try:
            return soon(holding.exists) and fault(host, chance, then=hold.unlink)
        finally:
            hold.unlink(missing_ok=True)
            holding.unlink(missing_ok=True)

    def _kill(self, host, chance, then=lambda: None):
        host.process.kill()
        time.sleep(chance.uniform(0, 1.5))
        host.restart()
        return True

    def _freeze(self, host, chance, then=lambda: None, long=False):
        def is_buried():
            leases = store[Key.workers].zrange(0, -1)
            return host.name not in [store[Key.worker, lease].hget("name") for lease in leases]

        store = self._fleet.store
        host.process.signal(signal.SIGSTOP)
        frozen_at = time.monotonic()
        then()
        if long:
            soon(is_buried, 20)
        time.sleep(chance.uniform(0.2, 1 if long else 5))
        if time.monotonic() - frozen_at > MAX_SURVIVED_FREEZE_S:  # No other worker was there to bury it sooner.
            return self._kill(host, chance)
        host.process.signal(signal.SIGCONT)
        return True

    def _drain(self, host, chance):
        host.drain_and_restart()
        return True

    def _roll(self, _, chance):
        for host in self._hosts:
            with self.lock_of[host]:
                host.drain_and_restart()
        return True

    def _poison(self, _, chance):
        """Submit a run that kills each worker which drives it, and restart those as a supervisor would."""

        def has_ended():
            for host in self._workers:
                if not host.process.alive:
                    host.restart()
            return insist(run.summary).finished

        with contextlib.ExitStack() as stack:
            for host in self._workers:
                stack.enter_context(self.lock_of[host])
            run = self._people.poison()
            wait_until(has_ended, "the poison run to be given up", 300)
            has_ended()
        return True

    def _flood(self, _, chance):
        self._people.flood()
        return True

    def _damage(self, _, chance):
        """Put what no one can read into the queue and the due index, and take it away again."""
        store = self._fleet.store
        ghost, due = store[Key.run, "GHOST"], store[Key.due, "default"]
        soon(lambda: ghost.set("garbage") and due.zadd({"GHOST": 0}) and store.server.lpush(self._hint_lists[0], "{"))
        time.sleep(chance.uniform(0.5, 2))
        return soon(lambda: [due.zrem("GHOST"), ghost.delete()], 60)

    def _drop_subscriptions(self, _, chance):
        return soon(lambda: self._fleet.store.server.client_kill_filter(_type="pubsub"))

    def _slow_down(self, host, chance):
        with host.wire.troubled("slow"):
            time.sleep(chance.uniform(1, 5))
        return True

    def _stop_database(self, postgres, chance):
        postgres.stop(chance.choice([signal.SIGINT, signal.SIGQUIT]))  # The second is as a crash.
        time.sleep(chance.uniform(0, 3))
        postgres.start()
        return True

    def _refuse_webhooks(self, receiver, chance):
        receiver.is_refusing = True
        time.sleep(chance.uniform(0.5, 3))
        receiver.is_refusing = False
        return True

    def _kill_redis(self, _, chance):
        self.count_scans()
        self._fleet.redis.kill()
        time.sleep(chance.uniform(0, 2))
        self._fleet.start_redis()
        return True

    def _cut(self, wire, chance):
        with wire.troubled(chance.choice(["refuse", "stall", "lose replies"])):
            time.sleep(chance.choice([0.05, 0.5, 2, 6]))
        return True

    def _drop_hints(self, _, chance):
        return soon(lambda: self._fleet.store.server.delete(*self._hint_lists))

    def _double_hints(self, _, chance):
        return soon(lambda: self._fleet.store.server.eval(_DOUBLE, len(self._hint_lists), *self._hint_lists))

    def _fail(self, model, chance):
        before, model.failing = model.failures, chance.choice([429, 500, 503, "hang up", "garble"])
        time.sleep(chance.uniform(0.3, 1.5))
        soon(lambda: model.failures > before)
        model.failing = None
        return model.failures > before
