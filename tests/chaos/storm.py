"""Keeps a fleet busy while the faults strike, lets it settle, and gathers the evidence."""

import contextlib
import itertools
import json
import random
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from jazz_workers import Client
from jazz_workers.store.redis.keys import Key

from chaos import evidence
from chaos.faults import Faults, Host, soon, while_up
from chaos.people import FIRST_USER, MAX_USERS, TENANT_CAPS, WEBHOOK_SECRET, People
from chaos.plans import MODEL_LIMIT, PAY_LIMIT, THRIFTY_USD, is_guest
from chaos.upgrade import released_python, upgrade
from chaos.world import Model, Shop, Wire
from support import PROGRAM
from support.chats import Telegram
from support.fleets import ProbedFleet
from support.postgres import Postgres
from support.processes import free_port

WORKERS, SLOTS, BRIDGES = 3, 6, 2
IN_FLIGHT = 40  # more than there are slots, so that the broker has messages to lose
GIVE_UP_AFTER_S = 60  # in which no run has finished


class ChaosFleet(ProbedFleet):
    def start_redis(self):
        """The promises hold while Redis keeps its writes."""
        super().start_redis("--appendfsync", "always")


def storm(folder, seed, runs, faults, without=None, only=None, is_whole=True):
    """`only` names the kinds of fault, which then come in that order.

    A storm that is not whole has only workers: no upgrade, chats, webhooks or archive.
    """
    with contextlib.ExitStack() as stack:
        model, telegram, shop = map(stack.enter_context, (Model(seed), Telegram(), Shop(WEBHOOK_SECRET)))
        model.api_key = "key-of-no-worker"
        fleet = stack.enter_context(ChaosFleet(model, folder))
        postgres = stack.enter_context(Postgres()) if is_whole else None
        database_url = postgres and postgres.new_database()
        configure = partial(_configure, fleet, telegram, without)
        configure(is_release=is_whole)
        python = released_python(folder) if is_whole else None
        program = [*python, "-m", "jazz_workers"] if python else PROGRAM
        workers = [Host(fleet, model, ["worker", "--concurrency", str(SLOTS)], program) for _ in range(WORKERS)]
        clients_wire, front_ends, port = Wire(model, fleet._socket), [], free_port()
        for host in workers:
            host.await_ready()
        ways = (telegram, shop.url, f"http://127.0.0.1:{port}") if is_whole else ()
        client = stack.enter_context(Client(clients_wire.url, env=fleet.env))
        people = People(seed, client, model, fleet.workspace, *ways)
        if is_whole:
            upgrade(fleet, python, people, workers, configure)
            configure(**_later_settings(database_url, shop))
            commands = [["bridge", "telegram"]] * BRIDGES + [["serve", "--port", str(port)]]
            front_ends = [Host(fleet, model, command) for command in commands]
            people.client = stack.enter_context(Client(clients_wire.url, env=fleet.env))
            for host in workers:
                host.drain_and_restart()
            for host in front_ends:
                host.await_ready()
        for tenant, cap in TENANT_CAPS.items():
            people.client.tenant(tenant).set_budget(runs_at_once=cap, usd_per_month=1000)
        hosts = [*workers, *front_ends]
        harm = Faults(fleet, people, model, clients_wire, workers, front_ends, postgres, shop)

        given_up, wanted = threading.Event(), len(people.asked) + runs
        with ThreadPoolExecutor() as pool:
            striking = pool.submit(_strike, harm, seed, faults, only, given_up)
            try:
                sightings = _keep_busy(
                    fleet.store,
                    database_url,
                    people,
                    lambda: len(people.asked) < wanted or not striking.done(),
                    without,
                )
            finally:
                given_up.set()
        for service in ("telegram", "https"):
            soon(lambda: not fleet.store[Key.lanes, service].exists(), 90)  # noqa: B023
        soon(lambda: not (is_whole and fleet.store[Key.finished].exists()), 90)
        harm.count_scans()
        for tenant in TENANT_CAPS:
            fleet.store[Key.tenant_budget, tenant].delete()
        seen = evidence.Evidence(
            asked=people.asked,
            decided=people.decided,
            glimpses=people.glimpses,
            runs=evidence.read_runs(fleet.store, database_url),
            ledger=evidence.read_ledger(fleet.store),
            bill=model.bill,
            tool_log=[json.loads(line) for line in (folder / "tools.jsonl").read_text().splitlines()],
            chats=[(shown.chat, shown.text) for shown in list(telegram.messages.values())],
            webhooks=shop.taken,
            faults=striking.result() + Counter({"upgrade from the release": int(is_whole)}),
            sightings=sightings,
            scans=harm.scans,
            exited=[host.name for host in hosts if not host.process.alive],
            guests_on_record=set(re.findall(r"guest\d+", evidence.read_everything(fleet.store, database_url))),
            keys_left=_keys_left_in_the_end(fleet.store, hosts),
        )
        for wire in (clients_wire, *(host.wire for host in hosts)):
            wire.close()
        return seen


def _configure(fleet, telegram, without, is_release=False, **more):
    fleet.env |= {"TELEGRAM_BOT_TOKEN": Telegram.TOKEN, "CHAOS_WITHOUT": without or "", "SHOP_SECRET": WEBHOOK_SECRET}
    model = {"max_output_tokens": 200, "retries": 100}
    fleet.configure(
        plugins=["chaos.tools"] if is_release else ["chaos.tools", "chaos.newer_work", "chaos.sabotage"],
        models={"main": model | {"concurrency": MODEL_LIMIT}, "unlimited": model | {"model": "openai/unlimited"}},
        limits={"pay": PAY_LIMIT},
        budgets={"agents": {"thrifty": THRIFTY_USD}},
        worker={"lease": "3s"},
        telegram={"allow": [*range(FIRST_USER, FIRST_USER + MAX_USERS)], "api_base": telegram.url, "agent": "clerk"},
        **more,
    )
    tools = ["look", "note", "pay", "transfer", "poison", "sleep", "spawn_subagent"]
    for name in ("clerk", "thrifty", "forgetful"):
        fleet.add_agent(name, "Do the job.", tools=tools, approval_policy="low-risk")
    # With no limit and no budget, a result shares its commit with the start of the next attempt.
    fleet.add_agent("swift", "Do the job.", tools=tools, approval_policy="low-risk", model="unlimited")
    if not is_release:
        fleet.add_agent(
            "careful", "Do the job.", tools=tools, approval_policy="low-risk", hooks=["screen", "hide_cards"]
        )


def _later_settings(database_url, shop):
    """These are added once no process of the release is left."""
    return {
        "archive": {"url": database_url, "after": "3s"},
        "deliver": {"shop": {"url": shop.url, "secret_env": "SHOP_SECRET"}},
        "webhooks": {"go": {"secret_env": "SHOP_SECRET", "signal": "go", "run_key": "name"}},
    }


def _strike(harm, seed, wanted, only, given_up):
    """A fault that found nothing to harm is not counted, and comes again."""

    def inflict(kind, target, chance):
        with harm.lock_of[target]:
            while not (given_up.is_set() or harm.kinds[kind][2](target, chance)):
                time.sleep(0.1)
        return kind

    chance, struck = random.Random(seed), []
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


def _keep_busy(store, database_url, people, goes_on, is_sabotaged):
    """Returns what the checker saw of the runs on the way."""
    sightings, ended, finished, progress_at = [], set(), 0, time.monotonic()
    for round_number in itertools.count():
        if not (goes_on() or finished < len(people.asked) or not people.is_idle):
            break
        if time.monotonic() - progress_at > (
            5 if is_sabotaged and people.is_idle and not goes_on() else GIVE_UP_AFTER_S
        ):
            break
        while len(people.asked) - finished < IN_FLIGHT and goes_on():
            people.ask()
        people.answer()
        sightings += while_up(lambda: evidence.look_at_unfinished(store)) or []
        for status in ("succeeded", "failed", "cancelled"):
            ended.update(while_up(partial(store[Key.runs_by_status, status].zrange, 0, -1)) or ())
        if round_number % 20 == 0:
            people.pry()
            with contextlib.suppress(psycopg.Error):
                ended.update(id_ for (id_,) in evidence.query(database_url, "SELECT root_id FROM jazz_runs"))
        guests = [ask for name, ask in list(people.asked.items()) if is_guest(name)]
        now = len(ended - {ask["run"] for ask in guests}) + sum("erased" in ask for ask in guests)
        if now > finished:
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
