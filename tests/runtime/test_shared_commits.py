"""What shares a commit, and what is recorded before anyone else has a say."""

import pytest

from jazz_workers.store.runs.journal_store import JournalStore
from jazz_workers.testing import call

from support.scripts import use


@pytest.fixture
def commits(monkeypatch):
    noted = []

    def note_and_commit(self, fence, entries, commit=JournalStore.commit, **options):
        staged = options["staged"].entries if options.get("staged") else []
        noted.append(" ".join(entry.kind for entry in (*staged, *entries)))
        return commit(self, fence, entries, **options)

    monkeypatch.setattr(JournalStore, "commit", note_and_commit)
    return noted


@pytest.mark.parametrize(
    ("options", "iteration"),
    [
        ({}, ["model_replied tool_started", "tool_finished model_started"]),
        ({"max_cost_usd": 1}, ["model_replied tool_started", "tool_finished", "model_started"]),
    ],
    ids=["plain", "with a budget"],
)
def test_an_iteration_makes_as_few_commits_as_it_can(fleet, model, commits, options, iteration):
    model.script = [use(call("peek", label="one")), use(call("peek", label="two")), "done"]
    fleet.start_workers()
    assert fleet.submit(**options).result(60).ok
    assert commits == ["claimed", "prepared", "model_started", *iteration, *iteration, "model_replied ended"]
