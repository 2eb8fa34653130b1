"""Looking into a run afterwards: its requests, its typed events, and its export as a script."""

import pytest

from jazz_workers import Agent, InputError, events, tool
from jazz_workers.testing import Reply, call, replay

from support.scripts import use

SCRIPT = [use(call("price", item="tea")), Reply("And cake.", [call("price", item="cake")]), "That is 7."]


def shop(**prices):
    @tool(risk="read-only")
    def price(item: str) -> int:
        return prices[item]

    return Agent("shop", tools=[price], max_iterations=3)


@pytest.fixture
def run(fleet, model):
    model.script = SCRIPT
    run = fleet.client.submit("Tea and cake?", agent=shop(tea=3, cake=4))
    assert run.result(60).ok
    return run


def test_a_request_is_exactly_what_the_model_was_sent(fleet, model, run):
    for iteration, sent in enumerate(model.requests, 1):
        request = run.request(iteration)
        assert (request.messages, request.tools) == (sent.messages, sent.body["tools"])
    assert fleet.json("runs", "request", run.id, "--at", "2")["messages"] == model.requests[1].messages
    with pytest.raises(InputError, match="3"):
        run.request(4)


def test_events_have_typed_forms(run):
    typed = [event.typed for event in run.events()]
    assert [event.result for event in typed if isinstance(event, events.ToolFinished)] == ["3", "4"]


def test_a_replay_passes_while_the_tools_answer_as_they_did(fleet, model, run):
    model.script = replay(fleet.cli("runs", "export", run.id).stdout)
    assert shop(tea=3, cake=4).run_sync("Tea and cake?").answer == "That is 7."


def test_a_replay_names_the_first_difference(fleet, model, run):
    model.script = replay(fleet.cli("runs", "export", run.id).stdout)
    assert not shop(tea=3, cake=5).run_sync("Tea and cake?").ok
    flaw = model.flaws.pop()
    assert 'at iteration 2, price {"item": "cake"}' in flaw and "-4" in flaw and "+5" in flaw


def test_what_is_no_export_is_refused():
    with pytest.raises(InputError, match="runs export"):
        replay('{"type": "created"}')
