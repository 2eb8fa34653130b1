"""By classifying only: nothing here is run."""

import pytest

from jazz_workers.tools.builtin.shell.gate.grant_keys import keys_of


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("ls -la 'my dir' *.py", ["ls"]),
        ('git status --short; "git" log -1 2>&1 | head', ["git status", "git log", "head"]),
        ("pwd && ls >/dev/null", ["pwd", "ls"]),
        ("echo 'a; touch x'", ["echo"]),
        ("./ls -l", ["./ls -l"]),
        ("busybox ls; docker container ls", ["busybox ls", "docker container ls"]),
        ('python *.py; python "*.py"', ["python *.py", 'python "*.py"']),
        ("git -c core.pager=x status", ["git -c core.pager=x status"]),
        ("find . -exec touch '{}' +", ["find . -exec touch '{}' +"]),
        ("git fetch --upload-pack=x .; git push --exec x", ["git fetch --upload-pack=x .", "git push --exec x"]),
        ("python3 -c 'print(1)'", ["python3 -c 'print(1)'"]),
        ("/usr/bin/env ls", ["/usr/bin/env ls"]),
        ("uv run pytest -q", ["uv run pytest -q"]),
    ],
)
def test_keys(command, keys):
    assert list(keys_of(command).exact) == keys


@pytest.mark.parametrize("joiner", [";", "&&", "||", "&", "|", "|&", "\n"])
def test_every_part_of_a_chain_counts(joiner):
    assert keys_of(f"ls {joiner} touch x").exact == ("ls", "touch")


@pytest.mark.parametrize(
    "command",
    [
        *(
            "echo $(touch x)",
            "echo `touch x`",
            'echo "$(touch x)"',
            'echo "`touch x`"',
            "cat <(touch x)",
            "echo ${a:=b}",
        ),
        *(
            "echo a > x",
            "echo a >> x",
            "ls 2>&1 > x",
            "ls >/dev/null/../x",
            "ls > /dev/null x",
            "cat <<EOF\n$(touch x)\nEOF",
        ),
        *("PATH=. ls", "$CMD", "l? -l", "(touch x)", "{ touch x; }", "ls() { touch x; }", "for a in b; do ls; done"),
        *("ls 'unclosed", "ls \\\n-l", "ls\r-l", "export A=b", "! ls", ""),
    ],
)
def test_what_is_not_plain_has_no_key(command):
    assert keys_of(command).exact == ()
