"""The released commit, measured by its own benchmark."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.work import Figures

RELEASE = "d16b238"
_PROFILE = """
import asyncio, json
from benchmarks import ours, servers
with servers.model_server() as url:
    print(json.dumps(asyncio.run(ours.profile(url))))
"""


def profile() -> Figures:
    source = subprocess.check_output(
        ["git", "archive", RELEASE, "jazz_workers", "benchmarks"], cwd=Path(__file__).parents[1]
    )
    with tempfile.TemporaryDirectory(prefix="jazz-") as folder:
        subprocess.run(["tar", "x"], input=source, cwd=folder, check=True)
        env = os.environ | {"PYTHONPATH": folder}
        return dict(json.loads(subprocess.check_output([sys.executable, "-c", _PROFILE], cwd=folder, env=env)))
