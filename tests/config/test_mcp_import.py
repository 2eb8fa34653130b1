import json
import tomllib

import pytest

from jazz_workers.config.mcp_import import import_into_settings
from jazz_workers.config.settings import load_settings

MINE = """\
# My own notes.
model = "main"   # and a remark

[mcp.mine]
command = 'serve'

[worker]
grace = "1m"
"""


@pytest.fixture
def imported(home):
    def run(servers):
        (home / "jazz.toml").write_text(MINE)
        (home / "servers.json").write_text(json.dumps({"mcpServers": servers}))
        added, notices = import_into_settings(load_settings({"JAZZ_HOME": str(home)}), home / "servers.json")
        return added, notices, (home / "jazz.toml").read_text(encoding="utf-8")

    return run


def test_servers_are_appended_below_the_users_own_text(imported):
    env = {"N": 1, "ON": True, "a.b c": 'q"\\\r\n🐦', "HOME": "${env:HOME}"}
    servers = {"My Desk": {"command": "x", "args": ["-p", 80], "env": env}, "web": {"serverUrl": "http://a.example"}}
    added, notices, text = imported(servers)
    assert (added, notices) == (["my-desk", "web"], [])
    assert text.startswith(MINE)
    assert tomllib.loads(text)["mcp"] == {
        "mine": {"command": "serve"},
        "my-desk": {"command": "x", "args": ["-p", "80"], "env": env | {"N": "1", "ON": "true", "HOME": "${HOME}"}},
        "web": {"url": "http://a.example"},
    }


@pytest.mark.parametrize(
    ("name", "server", "reason"),
    [
        ("Mine", {"command": "x"}, "the settings already have a server of that name"),
        ("empty", {}, "mcp.empty: give either command or url"),
        ("two", {"url": "http://a.example", "httpUrl": "http://b.example"}, "it gives its url twice"),
    ],
)
def test_a_server_that_is_left_out_changes_nothing(imported, name, server, reason):
    added, [notice], text = imported({name: server})
    assert (added, text) == ([], MINE)
    assert notice.startswith(f"{name} is left out: {reason}")
