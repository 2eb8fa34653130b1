"""Each fault does its harm, lets it last, and mends it. It returns False if there was nothing to harm."""

import contextlib
import itertools
import signal
import threading
import time
from functools import partial

import redis

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import wait_until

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
    """One worker or bridge at a time, behind a wire of its own. Each start has a new name."""

    _starting, _numbers = threading.Lock(), itertools.count(1)

    def __init__(self, fleet, model, command):
        self._fleet, self._command, self.wire = fleet, command, Wire(model, fleet._socket)
        self.start()

    def start(self):
        self.name, fleet = f"{self._command[0]}-{next(self._numbers)}", self._fleet
        env = {"JAZZ_REDIS_URL": self.wire.url, "CHAOS_WORKER": self.name, "SCRIPTED_API_KEY": f"key-of-{self.name}"}
        named = ["--name", self.name] * (self._command[0] == "worker")
        with self._starting:
            fleet.env, before = fleet.env | env, fleet.env
            self.process, fleet.env = fleet._start(self.name, [*PROGRAM, *self._command, *named]), before

    def await_ready(self):
        """One that starts while Redis is down exits, and its supervisor would start it again."""
        wait_until(lambda: self._is_listed() or not self.process.alive, self.name, 120)
        if not self.process.alive:
            assert "Redis at" in self.process.log, self.process.log
            self.restart()

    def _is_listed(self):
        store = self._fleet.store
        bridges = while_up(lambda: [store[Key.bridge, id_].hget("name") for id_ in store[Key.bridges].zrange(0, -1)])
        return " is ready" in self.process.log or any(
            str(name).endswith(f"-{self.process.pid}") for name in bridges or ()
        )

    def restart(self):
        self.start()
        self.await_ready()


class Faults:
    def __init__(self, fleet, model, clients_wire, workers, bridges):
        self._fleet, self._model, self._workers = fleet, model, workers
        self.scans = 0
        self._hint_lists = [fleet.store[key, "default"].name for key in (Key.urgent_hints, Key.normal_hints)]
        hosts = [*workers, *bridges]
        #: name → its weight, its possible targets, and the fault
        self.kinds = {
            "kill a worker": (3, workers, self._kill),
            "kill a worker in a side effect": (3, workers, partial(self._aimed, self._kill)),
            "freeze a worker": (2, workers, self._freeze),
            "freeze a worker in a side effect": (2, workers, partial(self._aimed, partial(self._freeze, long=True))),
            "drain a worker": (2, workers, self._drain),
            "kill a bridge": (1, bridges, self._kill),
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
        host.process.signal(signal.SIGTERM)
        host.process.wait()
        host.restart()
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
