"""Commands are only classified here. The one test that runs any can do no more harm than `touch`."""

import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jazz_workers.config.jazz_toml_tools import ShellSection
from jazz_workers.tools.builtin.shell.gate.classify import classify
from jazz_workers.tools.builtin.shell.gate.grant_keys import keys_of
from jazz_workers.tools.builtin.shell.gate.paths import MAX_MATCHES
from jazz_workers.tools.builtin.shell.gate.verdict import KINDS
from jazz_workers.tools.workspace import Workspace

CASES = tomllib.loads(Path(__file__).with_name("gate_cases.toml").read_text())
RULES = ShellSection(
    read_only=["mytool status"], consequential=["./release"], confirm=["mytool wipe"], block=["mytool dest*"]
)
SEPARATORS = [";", "&&", "||", "&", "|", "|&", "\n", " \n ", ";\t", "\n\n", "\n\\\n", " &\n"]
WRITERS = [
    "touch x",
    "tee x",
    "cat > x",
    "sed -i s/a/b/ x",
    "sort -o x",
    "cp a x",
    "ls >> x",
    "> x",
    "find . -fprint x",
]
WRAPPINGS = [
    *("{}", "( {} )", "{{ {}; }}", "echo $({})", "echo `{}`", 'echo "$({})"', "cat <({})", "ls >({})", "bash -c '{}'"),
    *("timeout 1 {}", "env {}", "command {}", "! {}", "time {}", "A=$({}) ls", "echo ${{a:-$({})}}", "eval '{}'"),
    *("if {}; then ls; fi", "f() {{ {}; }}; f", "cat <<E\n$({})\nE\n", "cat <<< $({})", "ls < <({})", "xargs {}"),
]
READERS = st.lists(
    st.sampled_from([reader for reader in CASES["read-only"] if "#" not in reader]), min_size=1, max_size=2
)
READERS_KEYS = {key for reader in CASES["read-only"] for key in keys_of(reader).exact}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("gate") / "work"
    config = '[core]\n\tbare = false\n[remote "origin"]\n\turl = x\n[branch "filter-pager"]\n'
    files = {
        ".git/HEAD": "",
        ".git/config": config,
        "configured/.git/HEAD": "",
        "bare/HEAD": "",
        "bare/config": "[pager]",
    }
    files |= {
        "configured/.git/config": "[core]\n\tFSMonitor = x",
        "src/a.py": "",
        "notes.txt": "",
        ".env": "",
        "prod.env": "",
        "flags/-o": "",
        "spaced/a ../b.txt": "",
        "../x": "",
    }
    files |= {f"many/{n}": "" for n in range(MAX_MATCHES + 1)}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["git", "init", "-q", root / "nested"], check=True)
    subprocess.run(
        ["git", "-C", root / "nested", "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},in"], check=True
    )
    (root / "link-out").symlink_to(root.parent)
    (root / "link-env").symlink_to(".env")
    return root


def verdict(root, command):
    return classify(command, Workspace(root, ()), RULES)


@pytest.mark.parametrize("kind", KINDS)
def test_verdicts(root, kind):
    found = {command: verdict(root, command) for command in CASES[kind]}
    assert {command: wrong for command, wrong in found.items() if wrong.kind != kind} == {}


@pytest.mark.parametrize("examples", [200, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_writing_command_can_be_joined_to_a_read_only_one(root, examples):
    @settings(max_examples=examples)
    @given(st.data())
    def check(data):
        writer = data.draw(st.sampled_from(WRITERS))
        for wrapping in data.draw(st.lists(st.sampled_from(WRAPPINGS), max_size=2)):
            assume("'" not in writer or "'" not in wrapping)
            writer = wrapping.format(writer)
        first, *rest = data.draw(st.permutations([writer, *data.draw(READERS)]))
        command = first + "".join(data.draw(st.sampled_from(SEPARATORS)) + part for part in rest)
        assert verdict(root, command).kind != "read-only"
        keys = set(keys_of(command).exact)
        assert not keys or keys - READERS_KEYS

    check()


@pytest.mark.parametrize("examples", [200, pytest.param(600, marks=pytest.mark.slow)])
def test_bash_agrees_that_what_is_read_only_writes_nothing(root, examples):
    @settings(max_examples=examples)
    @given(
        st.lists(
            st.sampled_from(
                [*" \t\n\r;&|\\'\"#$`(){}<>=*!-,", " ", "\n", "ls", "echo", "touch x", "a", "2", "/dev/null"]
            ),
            max_size=7,
        )
    )
    def check(pieces):
        folder = root / "src"
        if verdict(folder, command := f"echo {''.join(pieces)} touch x").kind == "read-only":
            subprocess.run(
                ["bash", "-c", command], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
            )
        assert [path.name for path in folder.iterdir()] == ["a.py"]

    check()


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("(" * 20_000, id="brackets"),
        pytest.param("ls " + "{a,b}" * 5000, id="braces"),
        # Each of these takes seconds to reach one of the gate's limits.
        pytest.param("a|" * 6000 + "a", id="pipes", marks=pytest.mark.slow),
        pytest.param("eval " * 10_000 + "ls", id="evals", marks=pytest.mark.slow),
        pytest.param("$(" * 3000 + ")" * 3000, id="substitutions", marks=pytest.mark.slow),
    ],
)
def test_a_monstrous_command_gets_a_verdict(root, command):
    assert verdict(root, command).kind in ("ordinary", "confirm")


def test_only_protected_paths_need_a_person_where_there_is_none(root):
    assert [verdict(root, command).needs_person for command in ("sudo ls; cat .env", "sudo ls")] == [True, False]
