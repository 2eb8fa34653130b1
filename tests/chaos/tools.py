"""The workers' tools, which keep a log of their own. The released commit loads this plugin too."""

import json
import os
import random
import secrets
import time
from pathlib import Path

from jazz_workers import tool

from chaos.plans import CARD

FOLDER, WORKER = Path(os.environ["PROBE_FOLDER"]), os.environ["CHAOS_WORKER"]


def act(name, label):
    def log(phase):
        line = {"phase": phase, "tool": name, "label": label, "worker": WORKER, "stamp": stamp, "at": time.time()}
        with (FOLDER / "tools.jsonl").open("a") as file:
            file.write(json.dumps(line) + "\n")

    stamp = f"<{WORKER} {secrets.token_hex(6)}>"
    log("start")
    time.sleep(random.Random(label).uniform(0.02, 0.3))
    while name != "look" and (FOLDER / f"hold-{WORKER}").exists():  # so that a fault can be aimed at a side effect
        (FOLDER / f"holding-{WORKER}").touch()
        time.sleep(0.01)
    log("end")
    return stamp


@tool(risk="read-only")
def look(label: str) -> str:
    return act("look", label) + (f" {CARD}" if label.startswith("careful") else "")


@tool(risk="low-risk")
def note(label: str) -> str:
    return act("note", label)


@tool(risk="high-risk")
def pay(label: str) -> str:
    return act("pay", label)
