"""What shares a commit, and what is recorded before anyone else has a say."""

import pytest

from jazz_workers.store.runs.journal_store import JournalStore
from jazz_workers.testing import call

from support.scripts import types, use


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


@pytest.mark.parametrize(("faulty", "kept"), [("tool_started", "model_replied"), ("model_started", "tool_finished")])
def test_a_fault_in_writing_the_next_step_loses_no_reply_and_no_result(fleet, model, monkeypatch, faulty, kept):
    def commit_or_raise(self, fence, entries, commit=JournalStore.commit, **options):
        if options.get("staged") and [entry.kind for entry in entries] == [faulty]:
            raise ZeroDivisionError
        return commit(self, fence, entries, **options)

    monkeypatch.setattr(JournalStore, "commit", commit_or_raise)
    model.script = [use(call("charge", label="card")), "done"]
    fleet.start_workers()
    run = fleet.submit()
    result = run.result(60)
    assert result.error_code == "internal" and kept in types(run)
    assert not result.cost_estimated and "unknown" not in [each.outcome for each in result.tool_calls]
