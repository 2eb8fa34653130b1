import os
import sys
from dataclasses import replace

import pytest

from jazz_workers.config.settings import load_settings

from support.processes import is_running


def test_output_and_status(shell, workspace):
    assert shell("pwd; echo oops >&2; exit 3") == f"{workspace}\noops\n[exit status 3]"
    assert shell("cat") == "[exit status 0]", "it gets no input to wait for"
    assert shell("kill 0") == "[exit status 143]", "its process group is its own"
    assert shell("yes | head -1") == "y\n[exit status 0]"
    assert "not found" in shell("--version")


def test_output_is_capped_and_keeps_both_ends(shell):
    said = shell("echo first; head -c 5000000 /dev/zero | tr '\\0' x; echo; echo last")
    assert said.startswith("first\nx") and said.endswith("x\nlast\n[exit status 0]")
    assert "bytes dropped" in said and 250 * 1024 < len(said) <= 256 * 1024


def test_the_environment_has_no_secret_and_no_redis_address(shell, bench, home):
    (home / "jazz.toml").write_text('[shell]\nenv = ["DEPLOY_*", "JAZZ_REDIS_URL", "GH_TOKEN"]')
    hidden = {"ANTHROPIC_API_KEY": "sk-0123456789", "DEPLOY_TOKEN": "t" * 12, "DATABASE_URL": "postgres://u:p@h"}
    hidden |= {"JAZZ_REDIS_URL": "redis://fleet", "REDIS_URL": "redis://fleet", "JAZZ_HOME": str(home)}
    passed = {"PATH": os.environ["PATH"], "DEPLOY_ZONE": "eu", "GH_TOKEN": "named-by-the-operator"}
    bench.ctx = replace(bench.ctx, settings=load_settings(hidden | passed))
    seen = {line.partition("=")[0] for line in shell("env").splitlines()}
    assert seen >= passed.keys() and not seen & hidden.keys()


@pytest.mark.parametrize("ending", ["wait", "exit"])
@pytest.mark.slow
def test_a_command_takes_its_children_with_it(shell, workspace, ending):
    ways = ["sleep 300 &", "(trap '' TERM HUP; sleep 300) &"]
    if sys.platform == "linux":  # elsewhere a process that leaves the group and its parent cannot be found
        ways += ["setsid sleep 300 &", "timeout 300 sleep 300 &"]
    command = "\n".join(f"{way} echo $! >> pids" for way in ways)
    said = shell(f"{command}\necho started; {ending}", timeout_seconds=3)
    assert ("timed out after 3s" in said) == (ending == "wait") and "started" in said
    pids = (workspace / "pids").read_text().split()
    assert len(pids) == len(ways) and not any(map(is_running, pids))


def test_a_read_only_command_never_runs_a_program_that_came_with_the_checkout(shell, bench, workspace):
    (workspace / "ls").write_text("#!/bin/sh\necho planted")
    (workspace / "ls").chmod(0o755)
    bench.configure("", PATH=f".:{workspace}:{os.environ['PATH']}")
    assert shell("ls") == "ls\n[exit status 0]" and "planted" in shell("ls; touch x")
