"""The console words waits and money as the other surfaces do."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import playwright

from jazz_workers.core import labels
from jazz_workers.core.journal.entries import WaitingFor
from jazz_workers.web.app import CONSOLE

NODE = Path(playwright.__file__).with_name("driver") / "node"
AMOUNTS = [0, 1e-9, 0.00009, 0.0001, 0.00123, 0.5, 0.99996, 1, 1.005, 12.346, 123456.789]


def test_every_wait_has_a_label():
    assert tuple(labels.WAIT_LABELS) == get_args(WaitingFor)


def test_the_console_formats_money_as_python_does():
    cases = [(usd, known, estimated) for usd in AMOUNTS for known in (True, False) for estimated in (True, False)]
    program = f"""{(CONSOLE / "money.js").read_text()}
        const cases = {json.dumps(cases)};
        const runs = cases.map(([costUSD, costKnown, costEstimated]) => ({{ costUSD, costKnown, costEstimated }}));
        console.log(JSON.stringify(runs.map(cost)));"""
    shown = subprocess.check_output([NODE, "--input-type=module", "--eval", program])
    runs = [SimpleNamespace(cost_usd=usd, cost_known=known, cost_estimated=guess) for usd, known, guess in cases]
    assert json.loads(shown) == [labels.cost_of(run) for run in runs]
