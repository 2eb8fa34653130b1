"""The released commit's code, from the project's history."""

import subprocess

import pytest

from support import ROOT

RELEASE = "d16b238"


def unpack_release(folder):
    source = subprocess.run(["git", "archive", RELEASE, "jazz_workers"], cwd=ROOT, capture_output=True)
    if source.returncode:
        pytest.skip("needs the project's history")
    subprocess.run(["tar", "x"], input=source.stdout, cwd=folder, check=True)
