"""The released commit and this one share a Redis, as they do in a rolling upgrade."""

import json
import signal
import subprocess
import sys

import pytest

from jazz_workers.store.redis.keys import Key
from jazz_workers.testing import call, wait_until

from support.release import unpack_release
from support.scripts import said_by_user, spawn, use

pytestmark = pytest.mark.processes


def script(request):
    last = request.messages[-1]["content"]
    if last.startswith("family"):
        return use(*[spawn(f"child {n}") for n in range(8)], call("execute_command", command="seq 20000"))
    return " + ".join(said_by_user(request))


class Release:
    def __init__(self, fleet, folder):
        unpack_release(folder)
        self._fleet = fleet
        self._program = ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "jazz_workers"]

    def cli(self, *args):
        fleet = self._fleet
        return subprocess.run(
            [*self._program, *args], env=fleet.env, cwd=fleet.workspace, capture_output=True, text=True, timeout=120
        )

    def json(self, *args):
        done = self.cli(*args, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def start_worker(self):
        worker = self._fleet._start("old", [*self._program, "worker", "--name", "old"])
        wait_until(lambda: " is ready: " in worker.log or not worker.alive, "the old worker")
        assert worker.alive, worker.log
        return worker


@pytest.fixture
def old(fleet, model, tmp_path):
    model.script = script
    fleet.configure(plugins=[])
    return Release(fleet, tmp_path)


def test_old_and_new_workers_take_turns_at_an_old_clients_conversation(fleet, old):
    def say(prompt):
        return old.json("run", prompt, "--conversation", "telegram:1:2", "--approval-policy", "high-risk")

    for number, start in enumerate([old.start_worker, lambda: fleet.start_workers()[0], old.start_worker]):
        worker = start()
        family = say(f"family {number}")
        assert len(family["children"]) == 8 and "20000" in old.cli("runs", "export", family["runId"]).stdout
        if number == 1:
            wait_until(lambda: not fleet.store[Key.idle_conversations].exists(), "the janitor to take over")
        worker.signal(signal.SIGTERM)
        assert worker.wait() == 0 and "Traceback" not in worker.log
    fleet.start_workers()
    assert (
        fleet.submit("last", conversation="telegram:1:2").result(60).answer == "family 0 + family 1 + family 2 + last"
    )


def test_an_old_worker_leaves_new_runs_alone_and_both_kinds_finish(fleet, old):
    worker = old.start_worker()
    new_run = fleet.submit("new")
    wait_until(lambda: "the run has format 2" in worker.log, "the refusal")
    assert (
        old.json("runs", "list")[0]["status"] == "queued"
        and "newer release" in old.cli("runs", "show", new_run.id).stderr
    )
    fleet.start_workers()
    families = [fleet.submit(f"family {n}") for n in range(3)]
    old_ids = [old.cli("run", f"family {n}", "--detach").stdout.strip() for n in range(3)]
    assert all(run.result(120).ok for run in (new_run, *families))
    assert all(old.json("runs", "wait", run_id)["ok"] for run_id in old_ids)
    assert "Traceback" not in worker.log and fleet.client.erase(principal="operator").runs == 1 + 6 * 9
