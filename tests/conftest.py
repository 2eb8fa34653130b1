import asyncio
import compileall
import gc
import os
import random
import shutil
import signal

import pytest
from hypothesis import settings as hypothesis_settings

from jazz_workers.config.proxies import PROXY_VARIABLES
from jazz_workers.config.settings import DEFAULT_MODELS, load_settings
from jazz_workers.runtime.journal_writer import JournalWriter

from support import ROOT
from support.fleets import ProbedFleet, ProbedLocalFleet
from support.http_proxy import HttpProxy
from support.postgres import Postgres

#: These libraries take seconds to import, so the fast tests that need one all run in the same process.
HEAVY_IMPORTS = {"models": "litellm", "tools/mcp": "mcp"}

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.register_profile("random", derandomize=False, deadline=None, database=None, print_blob=True)
hypothesis_settings.load_profile("seeded")  # `--hypothesis-profile random` overrides this.


def pytest_configure(config):
    _seed_hypothesis(config.option)
    gc.set_threshold(50_000)  # The libraries under test hold a million objects, which each full collection walks.
    # A shell's background job ignores SIGINT, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tests start hundreds of processes, each of which would compile the package if it may not cache it.
    if not hasattr(config, "workerinput"):
        for folder in ("jazz_workers", "bridges"):
            compileall.compile_dir(ROOT / folder, quiet=2)


def _seed_hypothesis(options):
    """Give a random run one seed, which xdist's workers inherit, so that `--hypothesis-seed` can repeat the run."""
    if options.hypothesis_profile == "random" and options.hypothesis_seed is None:
        options.hypothesis_seed = os.environ.setdefault("RANDOM_PROFILE_SEED", str(random.getrandbits(32)))
    if options.hypothesis_seed is not None:
        hypothesis_settings.load_profile("random")  # The usual profile would ignore the seed.


def pytest_terminal_summary(terminalreporter, config):
    if config.option.hypothesis_seed is not None:
        terminalreporter.write_line(f"To repeat these examples: --hypothesis-seed {config.option.hypothesis_seed}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        needs_aiogram = item.path.is_relative_to(ROOT / "tests/bridges/telegram")  # It takes ten seconds to load.
        if item.get_closest_marker("processes") or "solo" in item.fixturenames or needs_aiogram:
            item.add_marker(pytest.mark.slow)
        if "archive" in item.fixturenames and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.xdist_group("sqlalchemy"))
            continue
        for folder, library in HEAVY_IMPORTS.items():
            if item.path.is_relative_to(ROOT / "tests" / folder) and not item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.xdist_group(library))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """No test may reach the developer's own fleet or spend their money."""
    for name in list(os.environ):
        if (
            name.startswith(("JAZZ_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "TELEGRAM_", "SLACK_"))
            or name in DEFAULT_MODELS
            or name in PROXY_VARIABLES
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JAZZ_OFFLINE", "1")


@pytest.fixture
def proxy():
    with HttpProxy() as proxy:
        yield proxy


@pytest.fixture
def model(jazz_model):
    return jazz_model


@pytest.fixture
def fleet(model, tmp_path, request):
    """A fleet inside this process, or one of real processes for a test that is marked `processes`."""
    kind = ProbedFleet if request.node.get_closest_marker("processes") else ProbedLocalFleet
    with kind(model, tmp_path / "fleet") as fleet:
        yield fleet
        if fleet.redis.alive:
            assert fleet.store.leaked_keys() == []


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def archive(fleet, request):
    """Gives the fleet an archive, once of each kind."""
    from support.archives import ArchiveView

    if request.param == "sqlite":
        return ArchiveView(fleet, f"sqlite:///{fleet.root}/archive.db")
    return ArchiveView(fleet, request.getfixturevalue("postgres").new_database())


@pytest.fixture
def solo(model, tmp_path):
    """One user's machine: no `JAZZ_REDIS_URL`, and so the embedded Redis."""
    with ProbedFleet(model, tmp_path / "solo") as machine:
        machine.redis.kill()
        del machine.env["JAZZ_REDIS_URL"]
        yield machine
    shutil.rmtree(machine.home / "workers" / "redis", ignore_errors=True)  # its watchdog then stops the server


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home" / "agents").mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def settings(home):
    return load_settings({"JAZZ_HOME": str(home), "PATH": os.environ["PATH"]})


@pytest.fixture(autouse=True)
def _no_checkpoint_is_put_off(monkeypatch):
    """Fail a test in which a worker of this process lets its event loop turn while it has entries staged."""
    put_off, unsent = [], {}

    def look(journal):
        put_off.extend(unsent.get(journal, ()))

    def stage_and_look(journal, entry, stage=JournalWriter.stage, **options):
        stage(journal, entry, **options)
        unsent.setdefault(journal, []).append(entry)
        asyncio.get_running_loop().call_soon(look, journal)

    def commit_and_note(journal, *args, commit=JournalWriter._commit, **options):
        unsent.pop(journal, None)
        return commit(journal, *args, **options)

    monkeypatch.setattr(JournalWriter, "_commit", commit_and_note)
    monkeypatch.setattr(JournalWriter, "stage", stage_and_look)
    yield
    assert not put_off
