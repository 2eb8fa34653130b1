import bdb
import inspect
import json
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import pytest

from jazz_workers import InputError, tool
from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import LocalFleet, Reply, call, wait_until

from support import ROOT
from support.scripts import then_report, types
from support.store_view import StoreView

PRICES = {"tea": 3}


@tool(risk="read-only")
def price_of(item: str) -> str:
    """This module is the plugin of its own tests."""
    print("a tool prints this")
    logging.getLogger("jazz_workers.tests").warning("a tool logs this")
    price = PRICES[item]
    if os.environ.get("STOP_IN_TOOL"):
        breakpoint()
    return str(price)


@pytest.fixture
def shop(jazz_local, jazz_model):
    jazz_model.script = then_report(call("price_of", item="tea"))
    jazz_local.configure(plugins=[__name__])
    return jazz_local


def answer_of(fleet):
    return fleet.client.submit("go", workspace=fleet.workspace).result(60).answer


def test_monkeypatch_reaches_a_tool(shop, monkeypatch):
    shop.start_workers()
    monkeypatch.setitem(PRICES, "tea", 99)
    assert answer_of(shop) == "99"


def test_a_debugger_stops_in_a_tool_for_longer_than_the_lease(shop, monkeypatch):
    seen, stopped, go_on = {}, threading.Event(), threading.Event()

    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            seen.update(frame.f_locals)
            stopped.set()
            go_on.wait(60)
            self.set_continue()

    monkeypatch.setenv("STOP_IN_TOOL", "1")
    monkeypatch.setattr(sys, "breakpointhook", lambda: Debugger().set_trace(sys._getframe(1)))
    shop.configure(plugins=[__name__], worker={"lease": "1s"})
    shop.start_workers()
    run = shop.client.submit("go", workspace=shop.workspace)
    assert stopped.wait(60) and seen == {"item": "tea", "price": 3}
    store = StoreView(shop.env)
    [(_, lease_ends_ms)] = store[Key.workers].zrange(0, -1, withscores=True)
    assert lease_ends_ms / 1000 - store.server.time()[0] > 3600
    go_on.set()
    assert (run.result(60).answer, run.info().recoveries) == ("3", 0)


def test_fleets_share_a_server_and_nothing_in_it(shop, jazz_model):
    with LocalFleet(jazz_model) as other:
        assert other.redis is shop.redis
        other.client.submit("elsewhere", workspace=other.workspace)
        store = StoreView(other.env)
        assert store.all_keys() and shop.client.runs() == []
    assert store.all_keys() == [] and shop.redis.alive


def test_a_killed_worker_records_nothing_more_and_another_takes_over(fleet, model):
    model.script = then_report(call("charge", label="card", hold=True))
    [first] = fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("card")
    first.kill()
    fleet.release("card")
    fleet.await_mark("card", "end")
    assert (first.alive, first.wait(), types(run)[-1]) == (False, -signal.SIGKILL, "tool_started")
    fleet.start_workers()
    assert "outcome unknown" in run.result(60).answer
    assert (run.info().recoveries, fleet.labels()) == (1, ["card"])


def test_sigterm_lets_the_running_step_finish(fleet, model):
    model.script = then_report(call("charge", label="card", hold=True))
    [first] = fleet.start_workers()
    run = fleet.submit()
    fleet.await_mark("card")
    first.signal(signal.SIGTERM)
    wait_until(lambda: "draining" in first.log, "the drain")
    fleet.release("card")
    assert first.wait() == 0 and types(run)[-2:] == ["tool_finished", "released"]


def test_a_thread_cannot_be_frozen(jazz_local):
    [worker] = jazz_local.start_workers()
    with pytest.raises(InputError, match="cannot take SIGSTOP: use a Fleet"):
        worker.signal(signal.SIGSTOP)


def test_a_worker_has_only_as_many_runs_as_slots(fleet, model):
    model.script = lambda request: then_report(call("peek", label=request.prompt, hold=True))(request)
    fleet.start_workers(concurrency=1)
    first = fleet.submit("first")
    fleet.await_mark("first")
    later, urgent = fleet.submit("later"), fleet.submit("urgent", urgent=True)
    assert (later.summary().status, urgent.summary().status) == ("queued", "queued")
    fleet.release("everything")
    assert all(run.result(60).ok for run in (first, later, urgent))
    assert fleet.labels() == ["first", "urgent", "later"]


def test_each_worker_has_its_own_log(shop):
    busy, idle = *shop.start_workers("busy"), *shop.start_workers("idle", queues=["other"])
    answer_of(shop)
    assert "a tool logs this" in busy.log and "idle is ready" not in busy.log
    assert "idle is ready" in idle.log and "a tool logs this" not in idle.log


def test_a_command_gets_its_own_streams_and_leaves_the_process_as_it_was(shop):
    shop.start_workers()
    before = (dict(os.environ), Path.cwd(), sys.stdout, sys.stderr, sys.stdin)
    done = shop.cli("run", "--json", stdin="go")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout).items() >= {"answer": "3", "workspace": str(shop.workspace)}.items()
    assert before == (dict(os.environ), Path.cwd(), sys.stdout, sys.stderr, sys.stdin)


def test_a_command_keeps_its_output_when_pytest_pauses_its_capture(shop, jazz_model, capsys):
    def script(request):
        with capsys.disabled():  # The debugger and --log-cli-level pause it in the same way.
            return "hello"

    jazz_model.script = script
    shop.start_workers()
    assert shop.cli("run", "go").stdout == "hello\n"
    assert type(sys) is ModuleType


def test_a_script_that_calls_pytest_fail_is_a_flaw(shop, jazz_model):
    jazz_model.script = lambda request: pytest.fail("no request was expected")
    shop.start_workers()
    assert shop.client.submit("go", workspace=shop.workspace).result(60).error_code == "model_rejected"
    assert "no request was expected" in jazz_model.flaws.pop()


ENDS_IN_A_TOOL = """
import pytest
from jazz_workers import tool
from jazz_workers.testing import Reply, call

@tool(risk="read-only")
def end(how: str) -> str:
    {"fail": pytest.fail, "exit": pytest.exit, "raise": int}[how](f"the tool chose to {how}")

@pytest.mark.parametrize("how", ["raise", "fail", "exit", "raise"])
def test_it(jazz_model, jazz_local, how):
    jazz_model.script = [Reply(calls=[call("end", how=how)]), "done"]
    jazz_local.configure(plugins=[__name__])
    jazz_local.start_workers()
    assert jazz_local.client.submit("go", workspace=jazz_local.workspace).result(60).ok
"""


@pytest.mark.slow
def test_pytest_hears_of_its_own_exceptions_in_a_tool(tmp_path):
    """`pytest.exit()` is what quitting the debugger calls."""
    (tmp_path / "test_ends.py").write_text(ENDS_IN_A_TOOL)
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert "ERROR test_ends.py::test_it[fail]" in done.stdout
    assert "Exit: the tool chose to exit" in done.stdout and "3 passed, 1 error" in done.stdout


def test_the_manuals_example_of_an_approval_passes(request, monkeypatch):
    source = re.findall("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[3]
    module = ModuleType("manual_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, vars(module))
    example = module.test_a_sub_agents_refund_waits_for_approval
    example(*map(request.getfixturevalue, inspect.signature(example).parameters))
    assert len(request.getfixturevalue("jazz_model").requests) == 4


def test_one_command_can_answer_another(fleet, model):
    model.script = [Reply(calls=[call("charge", label="card")]), "paid"]
    fleet.start_workers()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(fleet.cli, "run", "pay", "--on-approval", "wait")
        [approval] = fleet.pending()
        assert fleet.json("approvals", "approve", approval.id)["status"] == "approved"
        assert waiting.result(60).stdout == "paid\n"


def test_a_plugin_in_the_home_is_imported_afresh_by_each_fleet(jazz_model):
    jazz_model.script = then_report(call("version"))
    for version in ("one", "two"):
        with LocalFleet(jazz_model) as fleet:
            (fleet.home / "plugins").mkdir()
            source = f"from jazz_workers import tool\n@tool(risk='read-only')\ndef version(): return {version!r}\n"
            (fleet.home / "plugins" / "versioned.py").write_text(source)
            fleet.configure(plugins=["versioned"])
            fleet.start_workers()
            assert answer_of(fleet) == version


def test_a_worker_that_cannot_start_says_why(jazz_local):
    jazz_local.configure(plugins=["absent"])
    with pytest.raises(RuntimeError, match="cannot find the plugin"):
        jazz_local.start_workers()


def test_runs_outlive_a_restart_of_redis(shop):
    shop.start_workers()
    assert answer_of(shop) == "3"
    shop.redis.kill()
    shop.start_redis()
    assert answer_of(shop) == "3" and len(shop.client.runs()) == 2


def test_the_key_leak_check_sees_what_a_conversation_leaves(fleet):
    fleet.start_workers()
    run = fleet.submit(conversation="talk")
    run.result(60)
    stray = fleet.store[Key.past, "gone"]
    stray.rpush("left behind")
    assert fleet.store.leaked_keys() == ["past:gone"]
    stray.delete()
