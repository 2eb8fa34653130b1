"""The bounded processes, and each kind of work that is sent to them. A test that costs a process is slow."""

import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import psutil
import pytest

from jazz_workers import ToolContext, ToolError
from jazz_workers.testing import wait_until
from jazz_workers.tools.builtin.bounded import child, pool
from jazz_workers.tools.builtin.bounded.pool import OverLimit, run_bounded
from jazz_workers.tools.builtin.files import pdf, search, write
from jazz_workers.tools.builtin.shell import command

from support.documents import make_files, pdf_of

HOLDS_THE_GIL = partial(re.fullmatch, r"(a+)+", "a" * 99 + "!")


def run(function, ctx=None, cpu_s=60):
    return run_bounded(function, ctx or ToolContext(), cpu_s=cpu_s, what="it", cure="do less")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_process_serves_one_call_after_another():
    assert run(os.getpid) == run(os.getpid) != os.getpid()


def test_errors_come_back_and_an_unexpected_one_is_logged(tmp_path, caplog):
    with pytest.raises(FileNotFoundError):
        run((tmp_path / "none").stat)
    with pytest.raises(ToolError, match="ZeroDivisionError"):
        run(partial(divmod, 1, 0))
    assert "Traceback" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "said"),
    [
        (HOLDS_THE_GIL, "it took more than 0.5s of processor time: do less"),
        (partial(os._exit, 3), "exit status 3"),
        (partial(bytes, child.MAX_REPLY_BYTES), "more than 512 MB"),
    ],
)
def test_work_past_a_limit_is_ended_and_the_next_call_works(function, said):
    pid = run(os.getpid)
    with pytest.raises(OverLimit, match=said):
        run(function, cpu_s=0.5)
    assert is_gone(pid) and run(os.getpid) != pid


@pytest.mark.slow
def test_the_worker_keeps_the_bound_on_memory_where_the_kernel_does_not(monkeypatch):
    monkeypatch.setattr(child, "MAX_MEMORY_BYTES", 2**20)  # The process has its own copy of this.
    with pytest.raises(OverLimit, match="of memory"):
        run(HOLDS_THE_GIL)


@pytest.mark.slow
def test_a_cancel_kills_the_process():
    pid = run(os.getpid)
    ctx = ToolContext()
    threading.Timer(0.1, ctx._stop.set).start()
    with pytest.raises(ToolError, match="it was stopped"):
        run(HOLDS_THE_GIL, ctx)
    assert is_gone(pid)


@pytest.mark.slow
def test_a_process_that_died_while_idle_is_replaced():
    process = psutil.Process(run(os.getpid))
    its_watchdog = process.parent()
    process.kill()
    wait_until(lambda: is_gone(its_watchdog.pid), "its end")
    assert run(os.getpid) != process.pid


@pytest.mark.slow
def test_a_busy_process_dies_with_its_worker():
    source = """
import functools, os, re
from jazz_workers import ToolContext
from jazz_workers.tools.builtin.bounded.pool import run_bounded
run = functools.partial(run_bounded, ctx=ToolContext(), cpu_s=100, what="it", cure="")
print(run(os.getpid), flush=True)
run(functools.partial(re.fullmatch, "(a+)+", "a" * 99 + "!"))
"""
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as worker:
        process = psutil.Process(int(worker.stdout.readline()))
        before = process.cpu_times().user
        wait_until(lambda: process.cpu_times().user > before + 0.1, "the work")
        worker.kill()
    wait_until(lambda: is_gone(process.pid), "its end")


@pytest.mark.slow
def test_one_principals_long_work_holds_up_neither_quick_work_nor_other_people(monkeypatch):
    monkeypatch.setattr(pool, "MAX_LONG_CALLS_OF_A_PRINCIPAL", 1)
    monkeypatch.setattr(pool, "MAX_PROCESSES", 2)
    monkeypatch.setattr(pool, "MAX_LONG_CALLS", 2)
    greedy = ToolContext(principal="telegram:1")
    with ThreadPoolExecutor() as threads:
        calls = [threads.submit(run, partial(time.sleep, 100), greedy) for _ in range(3)]
        wait_until(lambda: pool._POOL._running, "the first call")
        time.sleep(2 * pool.START_EVERY_S)
        answers = [run(int, greedy, cpu_s=1), run(int, replace(greedy, principal="telegram:2"))]
        assert answers == [0, 0] and not any(call.done() for call in calls)
        greedy._stop.set()


@pytest.mark.slow
@pytest.mark.skipif(
    sys.platform != "linux", reason="elsewhere the pattern may fill the memory between two measurements"
)
def test_a_pattern_that_needs_gigabytes_is_refused(bench):
    assert "the search needed more than 512 MB" in bench("grep", pattern="((x{300}){300}){300}")


@pytest.mark.slow
def test_a_glob_that_backtracks_is_ended(bench, workspace, monkeypatch):
    monkeypatch.setattr(search, "MAX_SEARCH_CPU_S", 0.3)
    make_files(workspace, {"a/" * 60 + "c": ""})
    assert "took more than 0.3s" in bench("find", pattern="**/a*/" * 15 + "b")


@pytest.mark.slow
def test_a_small_pdf_that_unpacks_to_a_huge_page_is_ended(bench, workspace, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_DOCUMENT_CPU_S", 1)
    data = pdf_of("a) Tj (" * 1_000_000, compressed=True)
    make_files(workspace, {"a.pdf": data})
    assert len(data) < 20_000 and "reading that PDF took more than 1s" in bench("read_pdf", path="a.pdf")


@pytest.mark.slow
def test_a_command_that_takes_too_long_to_check_needs_a_person(bench, monkeypatch):
    monkeypatch.setattr(command, "MAX_GATE_CPU_S", 0.3)
    proposal, _ = bench.propose("execute_command", command="echo " + "{," * 20_000)
    assert (proposal.ask, proposal.grants) == ("always", ()) and "processor time" in proposal.reason


@pytest.mark.slow
def test_a_diff_that_takes_too_long_is_shown_as_one_hunk(bench, workspace, monkeypatch):
    monkeypatch.setattr(write, "MAX_DIFF_CPU_S", 0.1)
    lines = [f"{number % 110}\n" for number in range(3000)]
    make_files(workspace, {"f": "".join(lines)})
    preview = write.write_file.preview({"path": "f", "content": "new\n".join(lines), "encoding": None}, bench.ctx)
    assert preview.splitlines()[2] == "@@ -2,2998 +2,5997 @@"
