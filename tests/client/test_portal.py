"""The event loop behind `Client`."""

import asyncio
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import CancelledError

import pytest

from jazz_workers.client.portal import Portal
from jazz_workers.threads import call_in_thread


@pytest.fixture
def portal():
    portal = Portal()
    yield portal
    portal.close()


async def current_thread():
    return threading.current_thread()


def main_thread_waits_for_a_result():
    calls = [frame.name for frame in traceback.extract_stack(sys._current_frames()[threading.main_thread().ident])]
    return calls[-3:] == ["wait", "result", "wait"]


def test_many_threads_share_one_daemon_thread(portal):
    calls = [call_in_thread("test", lambda: portal.wait(current_thread())) for _ in range(8)]
    [thread] = {call.result(30) for call in calls}
    assert thread.daemon
    portal.close()
    assert not thread.is_alive()


def test_ctrl_c_cancels_the_call_and_lets_it_clean_up(portal):
    cleaned_up = threading.Event()

    async def interrupted():
        try:
            while not main_thread_waits_for_a_result():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            cleaned_up.set()

    with pytest.raises(KeyboardInterrupt):
        portal.wait(interrupted())
    assert cleaned_up.wait(30)
    assert portal.wait(current_thread())


def test_closing_cancels_the_calls_of_other_threads(portal):
    began = threading.Event()

    async def forever():
        began.set()
        await asyncio.Event().wait()

    call = call_in_thread("test", lambda: portal.wait(forever()))
    assert began.wait(30)
    portal.close()
    with pytest.raises(CancelledError):
        call.result(30)


def test_a_call_after_closing_is_refused(portal):
    portal.close()
    with pytest.raises(RuntimeError, match="this Client is closed"):
        portal.wait(current_thread())


def test_python_exits_quietly_with_a_portal_that_was_never_closed():
    program = "import asyncio; from jazz_workers.client.portal import Portal; p = Portal(); p.wait(asyncio.sleep(0))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_call_after_a_fork_is_refused_instead_of_hanging(portal, monkeypatch):
    portal.wait(asyncio.sleep(0))
    with monkeypatch.context() as child:
        child.setattr("os.getpid", lambda: 0)
        with pytest.raises(RuntimeError, match="used before the process forked"):
            portal.wait(asyncio.sleep(0))
