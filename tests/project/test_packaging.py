"""Installed outside the checkout, the program has its Lua files, its prompts and its console."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from jazz_workers.testing import call

from support import ROOT
from support.scripts import then_report

pytestmark = pytest.mark.processes


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*") if "__pycache__" not in path.parts}


@pytest.mark.skipif(not (shutil.which("uv") and shutil.which("git")), reason="needs uv and git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(solo, model, tmp_path, source):
    def do(*command):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    copy = tmp_path / "source"
    for name in ("jazz_workers", "bridges"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        do("uv", "build", "--wheel", "--out-dir", "dist", copy)
        [package] = (tmp_path / "dist").glob("*.whl")
    else:
        do("git", "init", copy)
        do("git", "-C", copy, "add", ".")
        author = ["-c", "user.name=t", "-c", "user.email=t@t", "-c", "commit.gpgsign=false"]
        do("git", "-C", copy, *author, "commit", "-m.")
        package = f"git+{copy.as_uri()}"
    do("uv", "venv", "--python", sysconfig.get_path("scripts") + "/python", "env")
    do("uv", "pip", "install", "--python", "env", "--no-deps", package)
    shutil.rmtree(copy)

    # Our dependencies by path, which saves installing them again and does not bring the checkout along.
    env = solo.env | {"PYTHONPATH": sysconfig.get_path("purelib")}
    solo.configure(plugins=[])
    (solo.workspace / "notes.txt").write_text("4711")
    model.script = then_report(call("read_file", path="notes.txt"), call("execute_command", command="echo hi"))
    command = [tmp_path / "env/bin/jazz-workers", "run", "go", "--approval-policy", "high-risk"]
    done = subprocess.run(command, env=env, cwd=solo.workspace, capture_output=True, text=True, timeout=120)
    assert done.stdout == "4711 | hi\n[exit status 0]\n", done.stderr
    where = subprocess.check_output(
        [tmp_path / "env/bin/python", "-Pc", "import jazz_bridges, jazz_workers as j; print(j.__file__)"], env=env
    )
    assert where.startswith(os.fsencode(tmp_path / "env"))
    assert files_in(Path(os.fsdecode(where.strip())).parent) == files_in(ROOT / "jazz_workers")


#: Only the commands that check for their extra load these.
OF_EXTRAS = r"\.(runtime\.tracing|testing\.fixtures|tools\.builtin\.peers\.a2a_client|web\.(?!flower|mounting|caller))"
IMPORT_THE_REST = f"""
import importlib, pkgutil, re, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import jazz_workers
for module in pkgutil.walk_packages(jazz_workers.__path__, "jazz_workers."):
    if not re.search(r"{OF_EXTRAS}|__main__|migrations.env", module.name):
        importlib.import_module(module.name)
"""


def test_a_plain_install_needs_no_extra():
    absent = [
        "a2a",
        "ag_ui",
        "aiogram",
        "fastapi",
        "mammoth",
        "markdownify",
        "psycopg",
        "python_calamine",
        "slack_bolt",
    ]
    env = os.environ | {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    done = subprocess.run([sys.executable, "-c", IMPORT_THE_REST, *absent], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
