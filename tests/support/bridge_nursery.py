"""Forks a real bridge process for each line of JSON on its input, because importing aiogram takes seconds.

These bridges do not rest between messages. One can be told to die after its nth step of some kind.
"""

import importlib
import itertools
import json
import os
import signal
import sys

from jazz_bridges.slack.adapter import SlackAdapter
from jazz_bridges.telegram.adapter import TelegramAdapter
from jazz_workers import AsyncClient
from jazz_workers.cli import main
from jazz_workers.ops.bridge_engine import BridgeEngine
from jazz_workers.store.mailbox.mailbox_store import Mail

PRELOADED = ("jazz_bridges.slack.bridge", "jazz_bridges.telegram.bridge", "jazz_workers.dispatch")

#: For each step at which a bridge can die, the methods that perform it.
STEPS = {
    "count_once": [(Mail, "count_once")],
    "post_letter": [(Mail, "post")],
    "take_letters": [(Mail, "take")],
    "hold_letter": [(Mail, "hold")],
    "submit": [(AsyncClient, "submit")],
    "send": [(SlackAdapter, "send"), (TelegramAdapter, "send")],
    "decide": [(BridgeEngine, "decide")],
    "edit": [(SlackAdapter, "edit"), (TelegramAdapter, "edit")],
    "transcribe": [(BridgeEngine, "transcribe")],
    "upload": [(SlackAdapter, "upload"), (TelegramAdapter, "upload")],
    "finish_letter": [(Mail, "finish")],
}


def made_progress(step, args, result):
    """Looking for letters in vain, or only renewing a hold, does not count as a step."""
    if step == "take_letters":
        letters, _ = result
        return bool(letters)
    if step == "hold_letter":
        _, *notes = args
        return bool(notes)
    return True


def die_after(step, number):
    counted = itertools.count(1)

    def deadly(method):
        async def call_and_perhaps_die(self, *args, **kwargs):
            result = await method(self, *args, **kwargs)
            if made_progress(step, args, result) and next(counted) == number:
                print(f"dying after {step}", file=sys.stderr, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call_and_perhaps_die

    for owner, name in STEPS[step]:
        setattr(owner, name, deadly(getattr(owner, name)))


def become_bridge(order):
    os.dup2(os.open(order["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.dup2(2, 1)
    os.environ.clear()
    os.environ.update(order["env"])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    SlackAdapter.rest_s = TelegramAdapter.rest_s = lambda self, chat: 0
    if order["die_after"]:
        die_after(*order["die_after"])
    sys.argv = ["jazz-workers", "bridge", *order["args"]]
    main()


if __name__ == "__main__":
    for module in PRELOADED:
        importlib.import_module(module)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        pid = os.fork()
        if pid == 0:
            become_bridge(json.loads(line))
        print(pid, flush=True)
