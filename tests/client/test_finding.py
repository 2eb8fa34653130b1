"""Filters and search, which give the same answers in Redis and in the archive."""

from datetime import UTC, datetime, timedelta

import pytest

from jazz_workers import InputError
from jazz_workers.store.redis.keys import Key
from jazz_workers.store.runs import search

FILLER = "Some words before it. " * 10


@pytest.fixture
def runs(fleet, model, archive):
    model.script = lambda request: "The ÉGRET has 100% of a_b" if "bird" in request.prompt else "nothing"
    fleet.add_agent("other", "Hi.")
    fleet.add_agent("unserved", "Hi.", queue="nobody")
    fleet.start_workers()
    made = {
        "a": fleet.submit(f'{FILLER}Which\n"bird"?', principal="ada", metadata={"order": 17, "vip": True}),
        "b": fleet.submit("b", agent="other", conversation="talk/1", metadata={"order": "18"}),
        "c": fleet.submit("c", principal="ada", conversation="talk/1", on_message="queue"),
    }
    for run in made.values():
        run.result(60)
    return made | {"d": fleet.submit("a bird to come", agent="unserved")}


def test_each_filter_finds_the_same_runs_wherever_they_lie(fleet, archive, runs):
    names = {run.id: name for name, run in runs.items()}
    last_began = runs["d"].summary().created_at
    cases = [
        ({}, "dcba"),
        ({"status": "succeeded"}, "cba"),
        ({"agent": "OTHER"}, "b"),
        ({"principal": "ada"}, "ca"),
        ({"conversation": "talk/1"}, "cb"),
        ({"conversation": "talk/1", "principal": "ada"}, "c"),
        ({"metadata": {"order": "17"}}, "a"),
        ({"metadata": {"order": 18}}, "b"),
        ({"metadata": {"order": 17, "vip": False}}, ""),
        ({"since": last_began}, "d"),
        ({"until": last_began, "since": "1h"}, "cba"),
        ({"until": timedelta(hours=1)}, ""),
        ({"since": (datetime.now(UTC) + timedelta(days=2)).date().isoformat()}, ""),
        ({"search": "bird"}, "da"),
        ({"search": 'which "BIRD'}, "a"),
        ({"search": "égret"}, "a"),
        ({"search": "0%"}, "a"),
        ({"search": "a_b"}, "a"),
        ({"search": "h_s"}, ""),
        ({"search": runs["b"].id}, "b"),
        ({"unattended": True}, "d"),
        ({"limit": 2, "before": runs["d"].id}, "cb"),
    ]

    def found():
        return [(given, "".join(names[run.run_id] for run in fleet.client.runs(**given))) for given, _ in cases]

    assert found() == cases
    archive.move_all()
    assert found() == cases
    [listed] = fleet.json(
        "runs", "list", "--metadata", "vip=true", "--since", "2h", "--search", "egret".replace("e", "é", 1)
    )
    assert listed["metadata"] == {"order": 17, "vip": True}


def test_conversations_are_listed_and_read_whole(fleet, archive, runs):
    archive.move_all()
    fleet.submit("later", conversation="new").result(60)
    first, second = fleet.client.conversations()
    assert (first.id, second.id, second.principal, second.title) == ("new", "talk/1", "ada", "c")
    assert fleet.client.conversations(until=first.updated_at) == [second]
    said = [(each["principal"], each["text"]) for each in fleet.json("conversations", "show", "talk/1")]
    assert said == [("operator", "b"), (None, "nothing"), ("ada", "c"), (None, "nothing")]
    assert (
        "talk/1" in fleet.cli("conversations", "list").stdout
        and fleet.cli("conversations", "show", "x").returncode == 1
    )


@pytest.mark.parametrize("limit", [1, 2, 5])
@pytest.mark.slow
def test_pages_of_conversations_skip_none_that_were_used_in_the_same_millisecond(fleet, archive, limit):
    for number in range(8):
        fleet.submit(conversation=f"c{number}").cancel()
        fleet.store[Key.recent_conversations].zadd({f"c{number}": 1000 + number // 3})
        if number == 3:
            archive.move_all()
    found = []
    while page := fleet.client.conversations(limit=limit, until=found[-1].updated_at if found else None):
        found += page
    assert sorted(each.id for each in found) == [f"c{number}" for number in range(8)]


def test_a_search_that_gives_up_says_so_and_where_to_go_on(fleet, monkeypatch, caplog):
    monkeypatch.setattr(search, "MAX_READ", 2)
    wanted = fleet.submit("the heron")
    for _ in range(5):
        fleet.submit("other")
    pages = [fleet.client.runs(search="heron", limit=2)]
    assert pages[0] == [] and pages[0].next_before in pages[0].partial and pages[0].partial in caplog.text
    while pages[-1].next_before:
        pages.append(fleet.client.runs(search="heron", limit=2, before=pages[-1].next_before))
    assert [run.run_id for page in pages for run in page] == [wanted.id] and pages[-1].partial is None


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"since": "last week"}, "how long ago"),
        ({"search": "x" * 501}, "500 characters"),
        ({"metadata": ["a"]}, "mapping"),
    ],
)
def test_a_bad_filter_is_named(fleet, given, said):
    with pytest.raises(InputError, match=said):
        fleet.client.runs(**given)


@pytest.mark.parametrize("metadata", [{"a b": 1}, {"a": [1]}, {"a": float("nan")}, {"a": "x" * 501}, "a=b"])
def test_bad_metadata_is_refused(fleet, metadata):
    with pytest.raises(InputError, match="metadata"):
        fleet.submit(metadata=metadata)


def test_the_command_line_labels_a_run(fleet):
    assert "given two" in fleet.cli("runs", "list", "--metadata", "a=1", "--metadata", "a=2").stderr
    run_id = fleet.cli("run", "go", "--detach", "--metadata", "order=17", "--metadata", "note=a=b").stdout.strip()
    assert fleet.client.get(run_id).summary().metadata == {"order": "17", "note": "a=b"}
    assert "NAME=VALUE" in fleet.cli("run", "go", "--metadata", "order").stderr
