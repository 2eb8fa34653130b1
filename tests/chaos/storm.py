"""Keeps a fleet busy while the faults strike, lets it settle, and gathers the evidence."""

import contextlib
import json
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jazz_workers import Client
from jazz_workers.store.redis.keys import Key

from chaos import checker
from chaos.faults import Faults, Host, soon, while_up
from chaos.people import FIRST_USER, MAX_USERS, TENANT_CAPS, People
from chaos.plans import MODEL_LIMIT, PAY_LIMIT, THRIFTY_USD
from chaos.world import Model, Wire
from support.chats import Telegram
from support.fleets import ProbedFleet

WORKERS, SLOTS, BRIDGES = 3, 6, 2
IN_FLIGHT = 40  # more than there are slots, so that the broker has messages to lose
GIVE_UP_AFTER_S = 60  # in which no run has finished


class ChaosFleet(ProbedFleet):
    def start_redis(self):
        """The promises hold while Redis keeps its writes."""
        super().start_redis("--appendfsync", "always")


def storm(folder, seed, runs, faults, without=None, only=None, chats=True):
    """`only` names the kinds of fault, which then come in that order."""
    with contextlib.ExitStack() as stack:
        model, telegram = stack.enter_context(Model(seed)), stack.enter_context(Telegram())
        model.api_key = "key-of-no-worker"
        fleet = stack.enter_context(ChaosFleet(model, folder))
        _configure(fleet, telegram, without)
        workers = [Host(fleet, model, ["worker", "--concurrency", str(SLOTS)]) for _ in range(WORKERS)]
        bridges = [Host(fleet, model, ["bridge", "telegram"]) for _ in range(BRIDGES * chats)]
        wires = [clients_wire := Wire(model, fleet._socket), *(host.wire for host in workers + bridges)]
        for host in workers + bridges:
            host.await_ready()
        client = stack.enter_context(Client(clients_wire.url, env=fleet.env))
        for tenant, cap in TENANT_CAPS.items():
            client.tenant(tenant).set_budget(runs_at_once=cap, usd_per_month=1000)
        people = People(seed, client, chats and telegram, fleet.workspace)
        harm = Faults(fleet, model, clients_wire, workers, bridges)

        given_up = threading.Event()
        with ThreadPoolExecutor() as pool:
            striking = pool.submit(_strike, harm, seed, faults, only, given_up)
            try:
                sightings = _keep_busy(
                    fleet.store, people, lambda: len(people.asked) < runs or not striking.done(), without
                )
            finally:
                given_up.set()
        soon(lambda: not fleet.store[Key.lanes, "telegram"].exists(), 60)
        harm.count_scans()
        for tenant in TENANT_CAPS:
            fleet.store[Key.tenant_budget, tenant].delete()
        evidence = checker.Evidence(
            asked=people.asked,
            decided=people.decided,
            runs=checker.read_runs(fleet.store),
            ledger_nanousd=checker.read_ledger(fleet.store),
            bill=model.bill,
            tool_log=[json.loads(line) for line in (folder / "tools.jsonl").read_text().splitlines()],
            chats=[(shown.chat, shown.text) for shown in list(telegram.messages.values())],
            faults=striking.result(),
            sightings=sightings,
            scans=harm.scans,
            exited=[host.name for host in workers + bridges if not host.process.alive],
            keys_left=_keys_left_in_the_end(fleet.store, workers + bridges),
        )
        for wire in wires:
            wire.close()
        return evidence


def _configure(fleet, telegram, without):
    fleet.env |= {"TELEGRAM_BOT_TOKEN": Telegram.TOKEN, "CHAOS_WITHOUT": without or ""}
    fleet.configure(
        plugins=["chaos.tools"],
        models={"main": {"concurrency": MODEL_LIMIT, "max_output_tokens": 200, "retries": 100}},
        limits={"pay": PAY_LIMIT},
        budgets={"agents": {"thrifty": THRIFTY_USD}},
        worker={"lease": "3s"},
        telegram={"allow": [*range(FIRST_USER, FIRST_USER + MAX_USERS)], "api_base": telegram.url, "agent": "clerk"},
    )
    tools = ["look", "note", "pay", "sleep", "spawn_subagent"]
    for name in ("clerk", "thrifty"):
        fleet.add_agent(name, "Do the job.", tools=tools, approval_policy="low-risk")


def _strike(harm, seed, wanted, only, given_up):
    """Faults overlap, though never on one target. One that found nothing to harm is not counted, and comes again."""

    def inflict(kind, target, chance):
        with busy.setdefault(target, threading.Lock()):
            while not (given_up.is_set() or harm.kinds[kind][2](target, chance)):
                time.sleep(0.1)
        return kind

    chance, busy, struck = random.Random(seed), {}, []
    with ThreadPoolExecutor(4) as pool:
        for number in range(wanted):
            weights = [weight for weight, *_ in harm.kinds.values()]
            kind = only[number % len(only)] if only else chance.choices(list(harm.kinds), weights)[0]
            if given_up.wait(chance.uniform(0.3, 2.5)):
                break
            struck.append(
                pool.submit(inflict, kind, chance.choice(harm.kinds[kind][1]), random.Random(chance.random()))
            )
    return Counter(fault.result() for fault in struck)


def _keep_busy(store, people, goes_on, is_sabotaged):
    """Returns what the checker saw of the runs on the way."""
    sightings, finished, progress_at = [], 0, time.monotonic()
    while goes_on() or finished < len(people.asked):
        if time.monotonic() - progress_at > (5 if is_sabotaged and not goes_on() else GIVE_UP_AFTER_S):
            break
        while len(people.asked) - finished < IN_FLIGHT and goes_on():
            people.ask()
        people.answer()
        sightings += while_up(lambda: checker.look_at_unfinished(store)) or []
        now = while_up(
            lambda: sum(store[Key.runs_by_status, end].zcard() for end in ("succeeded", "failed", "cancelled"))
        )
        if now and now > finished:
            finished, progress_at = now, time.monotonic()
        time.sleep(0.1)
    return sightings


def _keys_left_in_the_end(store, hosts):
    """As if every time to keep something had passed: what expires is gone, and the janitors do the rest."""
    soon(partial(_expire_all, store[Key.kept]), 60)
    for host in hosts:
        host.process.signal(signal.SIGTERM)
    for host in hosts:
        host.process.wait()
    # The whole server is searched, because a key outside the namespace is left behind too.
    left = (name for name in store.server.scan_iter(count=1000) if store.server.ttl(name) == -1)
    return sorted(name.removeprefix(f"{store.namespace}:") for name in left)


def _expire_all(index):
    """Make every member of an index due. Returns True once the janitors have emptied it."""
    members = index.zrange(0, -1)
    if members:
        index.zadd(dict.fromkeys(members, 0), xx=True)
    return not members
