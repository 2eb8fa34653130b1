"""Agents, skills and MCP settings that were written for other programs, as people save them."""

import pytest

from jazz_workers import ConfigError
from jazz_workers.config.agents import load_agent
from jazz_workers.config.mcp_formats import as_our_table, servers_in
from jazz_workers.config.settings import load_settings
from jazz_workers.config.skills import find_skills, skills_for_the_model

SAVED_AS = pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
REVIEWER = """---
name: reviewer
description: Use it for: reviews. <example>
Context: a café
user: "Look"
</example>
tools: Read, Grep, Bash(git diff:*), Edit, mcp__My_Desk__rows
disallowedTools: Edit
model: Sonnet
maxTurns: 7
color: #FF0000
permissionMode: bypassPermissions
memory: project
---
You review.
"""


@pytest.fixture
def put(tmp_path):
    def write(name, text, encoding="utf-8", newline="\n"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
        return tmp_path / name

    return write


def settings_in(home):
    return load_settings({"JAZZ_HOME": str(home)})


@SAVED_AS
def test_an_agent_of_claude_codes_gets_our_tools_and_no_more_rights(tmp_path, put, caplog, encoding, newline):
    put("agents/reviewer.md", REVIEWER, encoding, newline)
    options = load_agent(settings_in(tmp_path), tmp_path, "reviewer").options
    assert options.tools == ("read_file", "grep", "execute_command", "mcp_my-desk_rows")
    assert (options.model, options.max_iterations, options.approval_policy, options.memory) == (None, 7, None, None)
    assert options.description == 'Use it for: reviews. <example> Context: a café user: "Look" </example>'
    assert "permissionMode, memory, the rule in Bash(git diff:*)" in caplog.text
    put("jazz.toml", '[models.sonnet]\nmodel = "openai/x"\n')
    assert load_agent(settings_in(tmp_path), tmp_path, "reviewer").options.model.lower() == "sonnet"


@pytest.mark.parametrize("keys", ["color: red\nsandbx: true", "description: For: this\nsandbx: true"])
def test_a_slip_in_one_of_our_keys_is_still_an_error(tmp_path, put, keys):
    put("agents/a.md", f"---\n{keys}\n---\nWork.")
    with pytest.raises(ConfigError, match=r"line 3.*sandbx"):
        load_agent(settings_in(tmp_path), tmp_path, "a")


def test_denied_tools_are_withheld_from_an_agent_that_lists_none(tmp_path, put):
    put("agents/a.md", "---\ndisallowedTools: Write, Edit, Bash\n---\nWork.")
    tools = set(load_agent(settings_in(tmp_path), tmp_path, "a").options.tools)
    assert "read_file" in tools and not tools & {"write_file", "edit_file", "execute_command"}


@SAVED_AS
def test_no_skill_vanishes_in_a_category_or_behind_its_twin(tmp_path, put, encoding, newline):
    names = {"office/tax/bills": "Re\u0301sume\u0301 Help", "mail-setup": "setup", "setup": "setup", ".curated/x": "x"}
    for folder, name in names.items():
        put(f"home/skills/{folder}/skill.MD", f"---\nname: {name}\ndescription: For: it\n---\nDo.", encoding, newline)
    put(
        "home/skills/ship/SKILL.md",
        '---\ndescription: "Ship" it: now\nargument-hint: [a] [b]\nDisable-Model-Invocation: True\n---\nPush.',
    )
    settings = settings_in(tmp_path / "home")
    found, [warning] = find_skills(settings, tmp_path)
    assert found.keys() >= {"résumé-help", "setup", "mail-setup", "x", "ship"} and "is called mail-setup" in warning
    assert found.keys() - skills_for_the_model(settings, tmp_path).keys() == {"ship"}


@SAVED_AS
@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"n": {"command": "go", "args": ["${A}"]}}}',
        '// Mine\n{"mcp": {"inputs": [], "servers": {"n": {"command": "go", "args": ["${env:A}"],},},}}',
        '{"context_servers": {"n": {"command": {"path": "go", "args": ["${A}"]}}}}',
        '{"mcp": {"n": {"type": "local", "command": ["go", "{env:A}"], "enabled": true}}}',
        '```json\n"n": {"Command": "go", "Args": ["${A}"]}\n```',
        '[mcp_servers.n]\ncommand = "go"\nargs = ["${A}"]',
    ],
)
def test_each_editors_form_gives_the_same_server(put, text, encoding, newline):
    servers, _ = servers_in(put("s.toml" if text.startswith("[") else "s.json", text, encoding, newline))
    assert [as_our_table(server) for server in servers.values()] == [({"command": "go", "args": ["${A}"]}, [])]


def test_a_key_that_has_no_place_is_named():
    server = {"url": "u", "requestInit": {"headers": {"A": "b"}, "cache": "no"}, "excludeTools": ["rm"]}
    assert as_our_table(server) == ({"url": "u", "headers": {"A": "b"}}, ["requestInit.cache", "excludeTools"])


def test_other_ways_to_name_a_variable_become_ours():
    server = {"url": "u", "bearer_token_env_var": "TOK", "http_headers": {"A": "$KEY", "B": "pa$SWORD"}}
    assert as_our_table(server)[0]["headers"] == {"A": "${KEY}", "B": "pa$SWORD", "Authorization": "Bearer ${TOK}"}
