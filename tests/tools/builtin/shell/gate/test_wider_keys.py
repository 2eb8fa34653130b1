import pytest

from jazz_workers.tools.builtin.shell.gate.grant_keys import keys_of


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("python check.py --all", ("python",)),
        ("python -m pytest tests/test_a.py", ("python -m pytest",)),
        ("cd app && CI=1 uv run pytest -k cart", ("uv run pytest",)),
        ("timeout 60 ./tests/runtests.py admin", ("timeout 60 ./tests/runtests.py",)),
        ("npm run lint && make test", ("npm run", "make")),
        ("git checkout main", ("git checkout",)),
        ("git -c core.pager=x log", ()),
        ("mkdir a", ()),
        ("bash -c 'python a.py'", ()),
        ("xargs python", ()),
        ("python a.py > out", ()),
    ],
)
def test_a_wider_key_is_how_a_command_begins(command, keys):
    assert keys_of(command).wider == keys
