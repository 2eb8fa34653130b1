"""Records a Redis with a run in each state: `python tests/stored/recording.py`, once for each new format.

A recording is never made again or edited, since it stands for what users have stored.
"""

import contextlib
import json
import re
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent))

from jazz_workers.core.journal.entries import FORMAT  # noqa: E402
from jazz_workers.store.redis.keys import Key  # noqa: E402
from jazz_workers.store.runs.pages import compress, decompress  # noqa: E402
from jazz_workers.testing import Reply, ScriptedModel, call, wait_until  # noqa: E402

from support.archives import ArchiveView  # noqa: E402
from support.fleets import ProbedFleet  # noqa: E402
from support.scripts import then_report  # noqa: E402
from support.store_view import BoundKey  # noqa: E402

RECORDED_NAMESPACE = "jazz"
COMPRESSED = "zstd: "
TOOLS = ["charge", "peek", "say", "sleep", "spawn_subagent", "ask_user_question", "manage_memory", "summarize_context"]
FIRST_CALLS = {
    "in a side effect": call("charge", label="interrupted", hold=True),
    "in a read": call("peek", label="repeated", hold=True),
    "in line": call("charge", label="patient"),
    "asks for approval": call("charge", label="approved"),
    "was approved": call("charge", label="decided"),
    "granted": call("charge", label="granted"),
    "asks a question": call("ask_user_question", question="Which one?"),
    "has a child": call("spawn_subagent", task="sleeps"),
    "sleeps": call("sleep", duration="1h"),
    "failed": call("peek", label="paid for"),
    "long result": call("say", text="long ", times=8000),
}


def script(request):
    said = [message["content"] for message in request.messages if message["role"] == "user"][-1]
    if not request.tools:
        return "A summary of the work."
    if request.prompt == "compacted" and said != "again":
        steps = [*(call("say", text=f"{n} ", times=450) for n in range(4)), call("summarize_context")]
        has_summary = "A summary of the work." in str(request.messages)
        return "compacted" if has_summary else Reply(calls=[steps[request.turn]])
    if request.prompt in FIRST_CALLS and not request.results:
        return then_report(FIRST_CALLS[request.prompt])(request)
    return request.results[-1][:80] if request.messages[-1]["role"] == "tool" else f"heard {said[:40]}"


def record(fleet, model):
    def start(prompt, waiting_for=None, **options):
        runs[prompt] = run = fleet.submit(prompt, **{"agent": "keeper", "on_approval": "wait"} | options)
        if waiting_for:
            fleet.await_parked(run, waiting_for)
        return run

    runs = {}
    model.script = lambda request: Reply(delay=3600) if request.prompt == "in a model call" else script(request)
    fleet.configure(limits={"charge": 1}, plugins=[*fleet.plugins, "support.order_flows"])
    fleet.add_agent("keeper", "Keep going.", tools=TOOLS, memory=True)
    [worker] = fleet.start_workers()
    start("granted", "approval", approval_policy="read-only", conversation="trusting")
    fleet.client.approve(fleet.pending()[0].id, always=True)
    for run in (runs["granted"], start("long result", deliver="line:1"), start("compacted", conversation="long")):
        assert run.result(60).ok
    runs["flow"] = fleet.client.start("order", workspace=fleet.workspace)
    fleet.await_parked(runs["flow"], "signal")
    start("failed", max_iterations=1).result(60)
    start("has a child", "children", max_cost_usd=1)
    start("asks a question", "answer", conversation="busy")
    start("next in turn", "conversation", conversation="busy", on_message="queue")
    start("was approved", "approval", approval_policy="read-only")
    start("asks for approval", "approval", approval_policy="read-only")
    start("in a model call", max_cost_usd=1)
    start("in a read")
    start("in a side effect")
    fleet.await_mark("interrupted")
    fleet.await_mark("repeated")
    wait_until(lambda: "in a model call" in [request.prompt for request in model.requests], "the model call")
    start("in line", "limit")
    worker.kill()
    fleet.client.approve(runs["was approved"].approvals()[0].id)
    start("queued").steer("and steered")
    start("cancelled").cancel()
    acme = fleet.client.tenant("acme")
    acme.set_budget(usd_per_day=20, runs_at_once=5)
    acme.create_token(principal="alice", expires="3000d")
    options = {"principal": "alice", "conversation": "inbox", "context": {"plan": "gold"}, "metadata": {"order": 17}}
    runs["of a tenant"] = fleet.client.get(acme.submit("of a tenant", agent="keeper", **options).id)
    runs["reminder"] = fleet.client.get(fleet.client.remind("1h stretch", deliver="line:1").run_id)
    fleet.client.timezone("Asia/Tokyo")
    (folder := fleet.home / "workflows/hourly").mkdir(parents=True)
    (folder / "WORKFLOW.md").write_text("---\nschedule: every 90m\nagent: keeper\ntimezone: UTC\n---\nscheduled\n")
    fleet.cli("workflows", "schedule", "hourly").check_returncode()
    [lease] = fleet.store[Key.workers].zrange(0, -1)
    fleet.store[Key.worker, lease].hset("host", "a-host")
    return {name: {"id": run.id, "shown": run.info().as_json()} for name, run in runs.items()}


def record_archive(fleet, model):
    """Return a SQLite archive with a conversation and a tenant's run. None names a path of this machine."""
    model.script = script
    archive = ArchiveView(fleet, f"sqlite:///{fleet.root / 'archive.db'}")
    fleet.add_agent("keeper", "Keep going.", tools=["say"])
    archive.configure(tenants={"workspaces": "/srv/tenants"})
    fleet.start_workers()
    options = {"agent": "keeper", "workspace": "/"}
    for prompt in ("long result", "again"):
        assert fleet.client.submit(prompt, conversation="old", key=prompt, **options).result(60).ok
    assert fleet.client.tenant("acme").submit("hello", agent="keeper", metadata={"order": 17}).result(60).ok
    archive.move_all()
    with contextlib.closing(sqlite3.connect(fleet.root / "archive.db")) as database:
        database.execute("VACUUM INTO ?", [str(fleet.root / "whole.db")])
    return compress((fleet.root / "whole.db").read_bytes())


def dump(store):
    """Return every key with its type, lifetime and value. The output of DUMP would differ from server to server."""
    raw = store.raw
    readers = {
        "string": lambda name: _as_text(raw.get(name)),
        "hash": lambda name: {field.decode(): _as_text(value) for field, value in raw.hgetall(name).items()},
        "list": lambda name: list(map(_as_text, raw.lrange(name, 0, -1))),
        "set": lambda name: sorted(store.server.smembers(name)),
        "zset": lambda name: {
            member: int(score) for member, score in store.server.zrange(name, 0, -1, withscores=True)
        },
        "stream": store.server.xrange,
    }
    return {key.name: [key.type(), key.pttl(), readers[key.type()](key.name)] for key in store.all_keys()}


def _as_text(value):
    """What is compressed is recorded as its text, in which paths and times can be replaced."""
    return value.decode() if decompress(value) is value else COMPRESSED + decompress(value).decode()


def _as_stored(text):
    return compress(text.removeprefix(COMPRESSED).encode()) if text.startswith(COMPRESSED) else text


def restore(fleet, path, age_ms):
    """Load a recording as if this fleet had made it `age_ms` ago, in its folders and namespace. Returns its runs."""
    text = path.read_text().replace("{root}", str(fleet.root))
    text = text.replace(f'"{RECORDED_NAMESPACE}:', f'"{fleet.store.namespace}:')  # Some values are names of keys too.
    then_ms = json.loads(text)["at_ms"]
    shift_ms = int(time.time() * 1000) - age_ms - then_ms

    def shifted(number):
        return str(int(number[0]) + shift_ms) if abs(int(number[0]) - then_ms) < 10**11 else number[0]

    recording = json.loads(re.sub(r"(?:\b|(?<=\\n))\d{13}\b", shifted, text))
    writers = {
        "string": lambda key, value: key.set(_as_stored(value)),
        "hash": lambda key, fields: key.hset(mapping={name: _as_stored(value) for name, value in fields.items()}),
        "list": lambda key, items: key.rpush(*map(_as_stored, items)),
        "set": lambda key, members: key.sadd(*members),
        "zset": lambda key, scores: key.zadd(scores),
        "stream": lambda key, rows: [key.xadd(row, id_) for id_, row in rows],
    }
    for name, (kind, ttl_ms, value) in recording["keys"].items():
        key = BoundKey(fleet.store.server, name)
        writers[kind](key, value)
        if ttl_ms >= 0:
            key.pexpire(ttl_ms - age_ms)
    return recording["runs"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, ScriptedModel() as model, ProbedFleet(model, Path(root)) as fleet:
        made = {"runs": record(fleet, model), "at_ms": int(time.time() * 1000), "keys": dump(fleet.store)}
        with (HERE / f"format-{FORMAT}.json").open("x") as file:
            print(json.dumps(made, indent=1).replace(str(fleet.root), "{root}"), file=file)
    with (
        tempfile.TemporaryDirectory() as root,
        ScriptedModel() as model,
        ProbedFleet(model, Path(root)) as fleet,
        (HERE / f"format-{FORMAT}.db.zst").open("xb") as file,
    ):
        file.write(record_archive(fleet, model))
