"""A state machine over the real driver and the real scripts on a real Redis.

Hypothesis chooses when a hint arrives, what the model says, when a tool returns, and when someone decides, cancels,
writes or crashes. After each move the drivers run until they all wait, and the promises are checked.
"""

import asyncio
import contextlib
import itertools
import json
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from jazz_workers import AsyncClient, RunConflict, ToolContext, tool
from jazz_workers.config.settings import load_settings
from jazz_workers.core.billing.money import Usage
from jazz_workers.core.run.tool_calls import RawCall
from jazz_workers.models.interface import Completion
from jazz_workers.runtime.claims import Claims
from jazz_workers.runtime.services import Services
from jazz_workers.store.admission.permits import Admission
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.stores import Stores
from jazz_workers.store.workers.leases import Identity, Leases
from jazz_workers.testing.provider_rules import find_violation
from jazz_workers.tools.builtin.subagents import spawn_subagent
from jazz_workers.tools.toolbox import Toolbox

from support.tiers import park_at_once

ANY = st.integers(0, 7)
CALLS = st.lists(st.sampled_from(["charge", "charge", "peek", "spawn_subagent"]), max_size=3)
BUDGET_USD = 0.004
FINISHED = ("succeeded", "failed", "cancelled")
READ_RUNS = """
local runs = {}
for _, id in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  local flat, fields = redis.call('HGETALL', string.format(ARGV[1], id)), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  runs[#runs + 1] = cjson.encode({ id, fields })
end
return runs
"""
#: The keys that exist only while some run is unfinished.
KEYS_OF_WORK = (
    Key.limits,
    Key.permits,
    Key.line,
    Key.reserved,
    Key.budget_line,
    Key.offers,
    Key.approvals,
    Key.ready,
    Key.due,
    Key.places,
    Key.pending,
)


class Inline(ThreadPoolExecutor):
    def submit(self, function, *args):
        (future := Future()).set_running_or_notify_cancel()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


class Machine(RuleBasedStateMachine):
    def __init__(self, fleet, reached):
        super().__init__()
        self.store = fleet.store
        self.workspace = fleet.workspace
        self.reached = reached
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(Inline())
        self.client = AsyncClient(env=fleet.env)
        self.settings = load_settings(fleet.env)
        self.db = fleet.store.database()
        self.commands_sent = self.commands_open = 0
        self.db._retry_during_outage = self.counted(self.db._retry_during_outage)
        self.asked, self.acting, self.faults = [], [], []
        self.starts, self.approved, self.final, self.messages = Counter(), Counter(), {}, []
        self.numbers = itertools.count()
        self.workers = [self.do(self.new_worker()) for _ in range(2)]

    # The model and the tools wait until a rule lets them go on.

    async def get(self, section, *, brings_key):
        return self

    async def complete(self, request, on_delta):
        self.faults += filter(None, [find_violation({"messages": request.messages})])
        calls = await self.wait_in(self.asked, None)
        raw = [
            RawCall(name, json.dumps({"task" if "spawn" in name else "label": str(next(self.numbers))}))
            for name in calls
        ]
        return Completion(
            "" if calls else "done",
            calls=raw,
            usage=Usage(prompt=len(json.dumps([request.messages, request.tools])) // 5, completion=9),
        )

    def tools(self):
        @tool(risk="high-risk")
        async def charge(label: str, ctx: ToolContext):
            self.starts[label] += 1
            await self.wait_in(self.acting, "charge")

        @tool(risk="read-only")
        async def peek(label: str):
            await self.wait_in(self.acting, "peek")

        return {"charge": charge, "peek": peek, "spawn_subagent": spawn_subagent}

    async def wait_in(self, line, name):
        line.append(waiter := (name, self.loop.create_future()))
        try:
            return await waiter[1]
        finally:
            line.remove(waiter)

    # Workers without Celery or threads.

    async def new_worker(self):
        lease = f"w{next(self.numbers)}"
        await Leases(self.db).join(lease, Identity(lease, "", 0, ("default",), 9), 10**7, presence=False)
        admission = Admission(self.db, self.settings.file.budgets)
        return (
            lease,
            Claims(
                Services(
                    lease,
                    self.settings,
                    Stores(self.db, self.settings.file),
                    admission,
                    self,
                    Toolbox(self.settings, self.db, self.tools()),
                ),
                ["default"],
                lambda _: contextlib.nullcontext(),
            ),
            [],
        )

    def counted(self, ask):
        async def counting(command):
            self.commands_sent += 1
            self.commands_open += 1
            try:
                return await ask(command)
            finally:
                self.commands_open -= 1

        return counting

    def do(self, work):
        return self.loop.run_until_complete(work)

    async def settle(self):
        while True:
            before = self.state()
            for _, claims, _ in self.workers:
                claims.notify()
            quiet = 0
            while quiet < 30:
                sent = self.commands_sent
                await asyncio.sleep(0)
                quiet = quiet + 1 if not self.commands_open and sent == self.commands_sent else 0
            if self.state() == before:
                return

    def runs(self):
        """Return the hash of every run by its id. One script reads them, because this is asked thousands of times."""
        found = self.store.server.eval(READ_RUNS, 1, self.store[Key.runs].name, self.store[Key.run, "%s"].name)
        return dict(json.loads(run) for run in found)

    def state(self):
        return [(run["position"], run.get("commit")) for run in self.runs().values()]

    def ready(self):
        return self.store[Key.ready, "default"].zrange(0, -1)

    def stands_in_a_line(self, run_id, root_id):
        return self.store[Key.places, run_id].exists() or self.store[Key.budget_line, f"run:{root_id}"].exists()

    def pick(self, number, among):
        return [among[number % len(among)]] if among else []

    # The moves. None has a precondition, so that Hypothesis draws the same whatever the timing.

    @initialize(conversation=st.sampled_from([None, "c"]), budget=st.booleans())
    def begin(self, conversation, budget):
        self.submit(conversation, "steer", budget)
        self.hint(0, 0)
        self.reply(0, ["charge", "spawn_subagent", "spawn_subagent"])
        self.hint(1, 1)

    @rule(
        conversation=st.sampled_from([None, "c"]),
        on_message=st.sampled_from(["steer", "queue", "interrupt"]),
        budget=st.booleans(),
    )
    def submit(self, conversation, on_message, budget):
        text = f"message {next(self.numbers)}."
        options = {
            "conversation": conversation,
            "on_message": on_message,
            "max_cost_usd": BUDGET_USD if budget else None,
        }
        self.messages.append((text, self.do(self.client.submit(text, workspace=self.workspace, **options))))

    @rule(number=ANY, worker=ANY)
    def hint(self, number, worker):
        lease, claims, tasks = self.workers[worker % 2]
        for run_id in self.ready() if number % 2 else self.pick(number // 2, self.ready()):
            tasks.append(self.loop.create_task(claims.advance(run_id, lease)))
        self.do(self.settle())

    @rule(number=ANY, calls=CALLS)
    def reply(self, number, calls):
        for _, future in self.pick(number, self.asked):
            future.set_result(calls)
        self.do(self.settle())

    @rule(number=ANY)
    def finish(self, number):
        for _, future in self.pick(number, self.acting):
            future.set_result(None)
        self.do(self.settle())

    @rule(number=ANY, approve=st.sampled_from([True, True, False]))
    def decide(self, number, approve):
        for approval in self.pick(number, self.do(self.client.approvals())):
            self.do((self.client.approve if approve else self.client.deny)(approval.id))
            self.approved[approval.arguments["label"]] += approve
        self.do(self.settle())

    @rule(number=ANY, calls=CALLS)
    def move_everything_on(self, number, calls):
        """Without this, few runs would get deep enough to be worth upsetting."""
        self.decide(number, True)
        self.hint(1, number)
        self.reply(number, calls)
        self.finish(number)

    @rule(number=ANY)
    def cancel(self, number):
        for run_id in self.pick(
            number, [id_ for id_, run in self.runs().items() if "waiting_for" in run or "owner" in run]
        ):
            with suppress(RunConflict):
                self.do(self.do(self.client.get(run_id)).cancel())
        self.do(self.settle())

    @rule(worker=ANY)
    def crash(self, worker):
        lease, _, tasks = self.workers[worker % 2]
        for task in tasks:
            task.cancel()
        self.do(self.settle())
        self.do(Leases(self.db).retire(lease))
        self.workers[worker % 2] = self.do(self.new_worker())
        self.do(self.settle())

    # The promises.

    @invariant()
    def no_side_effect_twice_or_without_consent_and_no_limit_passed(self):
        assert not self.faults
        assert all(times == 1 == self.approved[label] for label, times in self.starts.items())
        assert [name for name, _ in self.acting].count("charge") <= 1 and len(self.asked) <= 2

    @invariant()
    def nothing_is_stranded_and_waiting_is_free(self):
        runs = self.runs()
        active = [id_ for id_, run in runs.items() if "conversation_id" in run and "parent_id" not in run]
        active = [
            id_
            for id_ in active
            if runs[id_]["status"] not in FINISHED and runs[id_].get("waiting_for") != "conversation"
        ]
        assert len(active) <= 1
        for id_, run in runs.items():
            self.reached[run.get("waiting_for") or run.get("error_code") or run["status"]] += 1
            assert run.get("error_code") != "internal", run["error"]
            assert ("owner" in run) == (run["status"] == "running")
            if run["status"] == "queued":
                assert id_ in self.ready() or self.store[Key.due, "default"].zscore(id_)
            elif run["status"] == "waiting":
                causes = {
                    "approval": self.store[Key.pending, id_].zcard(),
                    "children": any(r.get("parent_id") == id_ and r["status"] not in FINISHED for r in runs.values()),
                    "limit": self.stands_in_a_line(id_, run["root_id"]),
                    "conversation": active,
                }
                assert causes[run["waiting_for"]]
                assert run["waiting_for"] == "conversation" or not self.store[Key.inbox, id_].exists()

    @invariant()
    def money_adds_up_and_a_finished_run_does_not_change(self):
        runs = self.runs()
        for id_, run in runs.items():
            children = [child for child in runs.values() if child.get("parent_id") == id_]
            cost = int(run.get("cost_nanousd", 0))
            assert cost == int(run.get("own_cost_nanousd", 0)) + sum(int(c.get("cost_nanousd", 0)) for c in children)
            assert cost <= int(run.get("max_cost_nanousd", cost))
            if run["status"] in FINISHED:
                assert all(child["status"] in FINISHED for child in children)
                assert self.final.setdefault(id_, (cost, run["position"])) == (cost, run["position"])

    def teardown(self):
        try:
            self.everything_can_finish()
        finally:
            for task in asyncio.all_tasks(self.loop):
                task.cancel()
            for closing in (self.client.close(), self.db.close()):
                self.do(closing)
            self.loop.close()
            for key in self.store.all_keys():  # The next example begins with nothing.
                key.delete()

    def everything_can_finish(self):
        for _ in range(200):
            if all(run["status"] in FINISHED for run in self.runs().values()):
                break
            due = self.store[Key.due, "default"]
            for id_ in due.zrange(0, -1):  # Time passes for deferred suspects.
                due.zadd({id_: 0})
            self.do(Leases(self.db).sweep(["default"]))
            self.hint(1, 0)
            self.decide(0, True)
            self.finish(0)
            self.reply(0, [])
        assert {run["status"] for run in self.runs().values()} <= set(FINISHED)
        self.no_side_effect_twice_or_without_consent_and_no_limit_passed()
        self.money_adds_up_and_a_finished_run_does_not_change()
        for text, run in self.messages:
            assert text in str(self.store.journal(run.id)), "no message is lost"
        assert [key.name for kind in KEYS_OF_WORK for key in self.store.find(kind)] == []
        assert self.store.leaked_keys() == []


@pytest.fixture
def explore(fleet, monkeypatch, caplog):
    """Return a function that runs so many examples, and counts the states that their runs were seen in."""

    def run_examples(count, moves):
        reached = Counter()
        options = settings(max_examples=count, stateful_step_count=moves, suppress_health_check=list(HealthCheck))
        run_state_machine_as_test(lambda: Machine(fleet, reached), settings=options)
        return reached

    caplog.set_level("ERROR")
    park_at_once(monkeypatch)
    fleet.configure(plugins=[], limits={"charge": 1}, models={"main": {"concurrency": 2, "max_output_tokens": 300}})
    return run_examples


def test_a_few_interleavings_break_no_promise(explore):
    assert explore(3, moves=15)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_no_interleaving_breaks_a_promise(explore):
    reached = explore(30, moves=40)
    assert reached.keys() >= {"approval", "children", "limit", "conversation", "cancelled", "succeeded"}, reached
