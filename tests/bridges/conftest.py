"""The bridges' tests run the real SDKs against the strict loopback services of `support.chats`."""

import contextlib
import gc
import importlib
import ssl
import subprocess
import sys
from functools import cache

import pytest

from jazz_bridges import retries
from jazz_workers.client import mailbox

from support import ROOT
from support.bridges import ProcessRig, ThreadRig, obey
from support.chats.transcriber import Transcriber


@contextlib.contextmanager
def running(kind, fleet, model, *more):
    model.script = obey
    with contextlib.ExitStack() as stack:
        rig = kind(fleet, model, stack, *more)
        rig.workers = fleet.start_workers()
        yield rig
        assert rig.telegram.flaws == rig.slack.flaws == model.flaws == []
    rig.cancel_unfinished_runs()  # Only then does the fixture `fleet` look for keys that would never expire.


@pytest.fixture
def rig(fleet, model, monkeypatch):
    """Bridges run inside this process, and try again at once after a failure."""
    monkeypatch.setattr(mailbox, "MAX_PAUSE_S", 0.02)
    monkeypatch.setattr(retries, "FIRST_PAUSE_S", 0.02)
    monkeypatch.setattr(retries, "MAX_PAUSE_S", 0.02)
    with running(ThreadRig, fleet, model) as rig:
        yield rig


@pytest.fixture
def process_rig(fleet, model, nursery):
    """Bridges are processes, which a test can kill or see exit. Such a test belongs in the slow tier."""
    with running(ProcessRig, fleet, model, nursery) as rig:
        yield rig


@pytest.fixture(scope="session")
def nursery():
    command = [sys.executable, ROOT / "tests" / "support" / "bridge_nursery.py"]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


cached_ssl_context = cache(ssl.create_default_context)


@pytest.fixture(scope="session")
def aiogram():
    """It takes seconds to import, so that is left to the first test that needs it and never done during collection."""
    gc.disable()  # Its models are a great many lasting objects, which every collection would visit in vain.
    try:
        return importlib.import_module("aiogram")
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture
def paced_tg(aiogram, rig, monkeypatch):
    """The loopback Telegram, with bridges that rest between messages as they do in production."""

    async def close_at_once(session):
        if session._session:
            await session._session.close()

    # These tests use no TLS, for whose sake aiogram reads every root certificate at a start and sleeps at a stop.
    monkeypatch.setattr(ssl, "create_default_context", cached_ssl_context)
    monkeypatch.setattr(aiogram.client.session.aiohttp.AiohttpSession, "close", close_at_once)
    return rig.telegram


@pytest.fixture
def tg(paced_tg, monkeypatch):
    """The loopback Telegram, with bridges that do not rest between messages."""
    monkeypatch.setattr("jazz_bridges.telegram.adapter.TelegramAdapter.rest_s", lambda self, chat: 0)
    monkeypatch.setattr("jazz_bridges.telegram.adapter.MAX_CALLS_PER_SECOND", 1000)
    return paced_tg


@pytest.fixture
def slack(rig, monkeypatch):
    """The loopback Slack, with bridges that do not rest between messages."""
    monkeypatch.setattr("jazz_bridges.slack.adapter.SlackAdapter.rest_s", lambda self, chat: 0)
    return rig.slack


@pytest.fixture
def transcriber():
    with Transcriber() as service:
        yield service
        assert service.flaws == []
